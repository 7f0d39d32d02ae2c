"""Labelled rooms as graphs of patches, varied so that a few hundred rooms go a long way."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pruneground.base.errors import InputError
from pruneground.base.output import replacing
from pruneground.geometry.arrays import Floats, Ints, bounds
from pruneground.geometry.box import turn_about_z
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL, thin
from pruneground.language.words import noun_key
from pruneground.perception.alignment.walls import floor_height
from pruneground.perception.detection.patches import Patches, describe_patches
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.evaluation.shapes import even_out, paint
from pruneground.research.synthetic.floor_plans import random_room
from pruneground.research.synthetic.furniture import KINDS
from pruneground.research.training.run import Run
from pruneground.research.training.stock import Stock, labelled_files

OTHER = "object"
_LEAST_EXAMPLES = 15
_GENERATED_ROOMS = 80


class LabelledRoom(NamedTuple):
    """Patches with their truth. Object 0 stands for the points that have no label.

    Attributes:
        patches: The graph.
        counts: (P, I) how many voxels of each patch belong to each object.
        corners: (I, 2, 3) the low and high corner of each object.
        labels: (I,) each object's place in the list of labels.
    """

    patches: Patches
    counts: Floats
    corners: Floats
    labels: Ints


def common_labels(data: Dataset) -> list[str]:
    """Return the labels with enough training examples to learn. The first stands for all others."""
    counts = Counter(
        noun_key(item.label or OTHER)
        for scene in data.scenes("train")
        for item in data.objects[scene]
    )
    least = _LEAST_EXAMPLES if counts.total() > 5000 else 1
    common = {label for label, count in counts.items() if count >= least}
    return [OTHER, *sorted((common | set(KINDS) | {"wall", "floor"}) - {OTHER})]


def label_numbers(objects: list[SceneObject], labels: list[str]) -> Ints:
    """Return each object's place in `labels`. A rare "pizza box" counts as a "box"."""
    places = {label: place for place, label in enumerate(labels)}
    keys = (noun_key(item.label or OTHER) for item in objects)
    return np.array([places.get(key, places.get(key.split(" ")[-1], 0)) for key in keys])


class Rooms:
    """Every training room, in several variations. Each is made once, and kept in the run's folder.

    Rooms are generated, or read from scans and shape files, or furnished from a scene's boxes.
    """

    def __init__(self, data: Dataset, run: Run) -> None:
        self._data, self._folder, self.labels = data, run.work, common_labels(data)
        scans, shapes = data.scans("train"), data.scans("train", "shapes")
        if not scans and not shapes:
            raise InputError(f"{data.root} has no scans in scans/train or shapes/train")
        self._sources: list[Path | str | None] = [None] * run.scaled(_GENERATED_ROOMS)
        self._scene_of = {path: scene for own in (scans, shapes) for scene, path in own.items()}
        labelled = labelled_files(data).values()
        for path in scans.values():
            self._sources += [path] * run.scaled(6 if path in labelled else 3)
        self._sources += [*shapes.values()] * run.scaled(3)
        if labelled:
            self._sources += data.scenes("train")[: run.scaled(len(data.scenes("train")))]

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, number: int) -> LabelledRoom:
        path = self._folder / f"room-{number}.npz"
        if not path.exists():
            random = np.random.default_rng(number)
            _save(_cut(*self._points(number, random), self.labels, random), path)
        with np.load(path) as arrays:
            patches = Patches._make(arrays[name] for name in Patches._fields)
            return LabelledRoom(patches, arrays["counts"], arrays["corners"], arrays["labels"])

    @cached_property
    def _stock(self) -> Stock:
        return Stock(self._data)

    def _points(
        self, number: int, random: np.random.Generator
    ) -> tuple[Scan, Ints, list[SceneObject]]:
        source = self._sources[number]
        if source is None:
            spacing = random.uniform(0.018, 0.03)
            scan, instances, objects = random_room(number).scan(spacing=spacing, seed=number)
            unpainted = random.random() < 0.4
        elif isinstance(source, str):
            objects, unpainted = self._data.objects[source], True
            scan, instances = self._stock.assemble(source, random)
        else:
            objects, unpainted = self._data.objects[self._scene_of[source]], source.suffix == ".npz"
            scan, known = read_labelled(source)
            instances = owners_from_boxes(scan.xyz, objects) if known is None else known
            if unpainted:
                scan, instances = even_out(scan, instances, random)
        return paint(scan, instances, objects, random) if unpainted else scan, instances, objects


def _cut(
    scan: Scan,
    instances: Ints,
    objects: list[SceneObject],
    labels: list[str],
    random: np.random.Generator,
) -> LabelledRoom:
    """Thin, turn and shake a room's points, and cut them into patches."""
    rows = np.flatnonzero(random.random(len(scan)) < random.choice([1, 1, 70_000 / len(scan)]))
    turn = random.uniform(-0.8, 0.8) if random.random() < 0.15 else random.normal(0, 0.02)
    xyz = scan.xyz[rows] @ turn_about_z(turn) + random.normal(
        0, random.uniform(0, 0.003), (len(rows), 3)
    )
    xyz -= [*np.median(xyz[:, :2], axis=0), floor_height(xyz[:, 2])]
    surface = thin(
        Scan(xyz, None if scan.rgb is None else scan.rgb[rows]), VOXEL * random.uniform(0.95, 1.1)
    )
    if random.random() < 0.15:
        surface = replace(surface, rgb=surface.rgb * 0, has_colour=False)
    patches, patch_of = describe_patches(surface)

    present = set(np.unique(instances[rows]).tolist())
    objects = [item for item in objects if item.id in present]
    owners = np.zeros(len(rows), np.int64)
    corners = np.zeros((len(objects) + 1, 2, 3), np.float32)
    for number, item in enumerate(objects, 1):
        mine = instances[rows] == item.id
        owners[mine], corners[number] = number, bounds(xyz[mine])
    owner_of_voxel = np.zeros(len(patch_of), np.int64)
    owner_of_voxel[surface.voxel_of_point] = owners
    counts = np.zeros((len(patches.centers), len(corners)), np.float32)
    np.add.at(counts, (patch_of, owner_of_voxel), 1)
    return LabelledRoom(patches, counts, corners, np.r_[0, label_numbers(objects, labels)])


def owners_from_boxes(xyz: Floats, objects: list[SceneObject]) -> Ints:
    """Give each point to the smallest box around it, and the lowest ones to the floor."""
    owners = np.full(len(xyz), -1)
    for item in sorted(objects, key=lambda item: -item.box.size.prod()):
        owners[item.box.contains(xyz, 0.001)] = item.id
    for item in objects:
        if item.label == "floor":
            low = xyz[:, 2] < floor_height(xyz[:, 2]) + 0.035
            owners[low & item.box.contains(xyz)] = item.id
    return owners


def _save(room: LabelledRoom, path: Path) -> None:
    arrays: dict[str, Any] = room.patches._asdict() | {
        "nearby": room.patches.nearby.astype(np.uint16)
    }
    with replacing(path) as file:
        np.savez(file, **arrays, counts=room.counts, corners=room.corners, labels=room.labels)


def vary(room: LabelledRoom, random: np.random.Generator) -> LabelledRoom:
    """Mirror, swap and stretch the axes, and change the light."""
    swap = np.eye(3)[[1, 0, 2]] if random.random() < 0.5 else np.eye(3)
    turn = (swap * [*random.choice([-1, 1], 2), 1]).astype(np.float32)
    stretch = random.uniform([0.88, 0.88, 0.94], [1.12, 1.12, 1.06])
    matrix = (turn * stretch).astype(np.float32)
    lift = np.array([0, 0, random.normal(0, 0.015)], np.float32)

    def moved(corners: Floats) -> Floats:
        return np.sort(corners @ matrix + lift, axis=-2)

    patches = room.patches
    corners = moved(np.stack([patches.low, patches.high], axis=1))
    colours, seams = patches.colours.copy(), patches.seams.copy()
    light = np.exp(random.normal(0, 0.15) + random.normal(0, 0.04, 3))
    # An exact mean colour would let the network recognise the object instead of its kind.
    count = len(room.labels)
    tints = np.exp(random.normal(0, 0.1, (count, 1)) + random.normal(0, 0.025, (count, 3)))
    colours[:, :3] = np.minimum(colours[:, :3] * light * tints[room.counts.argmax(axis=1)], 1)
    contrast = np.exp(random.normal(0, 0.2))
    colours[:, 3] *= contrast
    seams[..., 3] *= contrast
    if random.random() < 0.1:
        colours[:], seams[..., 3] = 0, 0
    patches = patches._replace(
        centers=patches.centers @ matrix + lift,
        low=corners[:, 0],
        high=corners[:, 1],
        spreads=matrix.T @ patches.spreads @ matrix,
        facings=turn.T @ patches.facings @ turn,
        areas=patches.areas * np.float32(random.uniform(0.8, 1.25)),
        colours=colours,
        seams=seams,
    )
    return room._replace(patches=patches, corners=moved(room.corners))
