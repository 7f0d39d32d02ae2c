"""The ways in which a data set's rooms can be given to the pipeline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from pruneground.api import load
from pruneground.base.models import Models
from pruneground.formats.objects_json import ObjectList
from pruneground.geometry.objects import SceneObject
from pruneground.research.evaluation.dataset import Dataset, is_scannets, read_labelled
from pruneground.research.evaluation.shapes import even_out
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

INPUTS = (
    "scans",
    "colourless",
    "shapes",
    "detections",
    "boxes",
    "unlabelled",
    "boxed-scans",
    "outside",
)


@dataclass(frozen=True)
class Source:
    """One kind of input.

    Attributes:
        name: One of `INPUTS`, or a detector's name.
        openers: A way to open each scene.
        files: Each scene's points, if it has any.
        has_true_boxes: Whether an answer is judged by its id, with no need for IoU.
    """

    name: str
    openers: Mapping[str, Callable[[], Scene]]
    files: Mapping[str, Path] = field(default_factory=dict)
    has_true_boxes: bool = False


def sources(
    data: Dataset, inputs: Sequence[str], split: str, options: SceneOptions
) -> Iterator[Source]:
    """Yield a source for each of these inputs, and for "detections" one for each detector."""
    readers: dict[str, tuple[str, Callable[..., Scene]]] = {
        "scans": ("scans", _as_scanned),
        "colourless": ("scans", _without_colour),
        "shapes": ("shapes", _from_shapes),
    }
    for name, (folder, read) in readers.items():
        if name in inputs:
            files = {scene: path.absolute() for scene, path in data.scans(split, folder).items()}
            yield Source(name, {s: partial(read, p, **options) for s, p in files.items()}, files)
    if "detections" in inputs:
        for name, lists in data.detections().items():
            yield Source(name, _listed(Scene.from_objects, lists, options))
    for name, make in (("boxes", Scene.from_objects), ("unlabelled", _without_labels)):
        if name in inputs:
            yield Source(name, _listed(make, _truth(data, split), options), has_true_boxes=True)
    if "boxed-scans" in inputs:
        truth = _truth(data, split)
        files = {s: path.absolute() for s, path in data.scans(split).items() if s in truth}
        openers = {s: partial(_boxed, path, truth[s], **options) for s, path in files.items()}
        yield Source("boxed-scans", openers, files, has_true_boxes=True)


def _truth(data: Dataset, split: str) -> dict[str, list[SceneObject]]:
    scenes = {sentence.scene for sentence in data.sentences(split)}
    return {s: own for s in {*scenes, *data.scenes(split)} if (own := data.objects.get(s))}


def _listed(
    make: Callable[..., Scene], lists: Mapping[str, list[SceneObject]], options: SceneOptions
) -> dict[str, Callable[[], Scene]]:
    return {scene: partial(make, objects, **options) for scene, objects in lists.items()}


def _without_labels(objects: list[SceneObject], **options: Unpack[SceneOptions]) -> Scene:
    return Scene.from_objects([replace(item, label=None) for item in objects], **options)


def _as_scanned(path: Path, **options: Unpack[SceneOptions]) -> Scene:
    return load(read_labelled(path)[0] if is_scannets(path) else path, **options)


def _boxed(path: Path, objects: list[SceneObject], **options: Unpack[SceneOptions]) -> Scene:
    from pruneground.perception.preparing import prepare_scan

    scan, models = read_labelled(path)[0], Models.at(options.get("models"))
    unnamed = [replace(item, label=None) for item in objects]
    building = prepare_scan(
        scan, models, listed=ObjectList(unnamed), up="z", unit="m", one_room=True
    )
    return Scene(building, **options)


def _without_colour(path: Path, **options: Unpack[SceneOptions]) -> Scene:
    scan, _ = read_labelled(path)
    return Scene.from_points(scan.xyz, faces=scan.faces, **options)


def _from_shapes(path: Path, **options: Unpack[SceneOptions]) -> Scene:
    scan, instances = read_labelled(path)
    if instances is not None:
        scan, _ = even_out(scan, instances, np.random.default_rng(0))
    return Scene.from_points(scan.xyz, **options)
