"""Rooms with their answers, prepared once and kept on disk."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple
from zlib import crc32

import numpy as np

from pruneground.base.errors import InputError, VlmError
from pruneground.base.models import Models
from pruneground.base.output import replacing
from pruneground.formats import read_scan
from pruneground.formats.reading import naming, read_bytes
from pruneground.geometry.arrays import Ints
from pruneground.geometry.box import Box
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel
from pruneground.language.parser import Parser
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.evaluation.shapes import even_out, paint
from pruneground.research.training.grounder.recipes import Recipe
from pruneground.research.training.rooms.stock import owners_from_boxes
from pruneground.research.training.sentences.generator import generate
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions
from pruneground.stages.spatiallm.categories import scannet_name
from pruneground.stages.spatiallm.layouts import Entity, parse_layout
from pruneground.stages.spatiallm.prompts import class_name, wording_of

_TRIES = 120  # at making up a sentence, in each room


class Request(NamedTuple):
    """What the model reads, the row of the entity meant, and the x, y corners of its region."""

    wording: str
    target: int
    region: list[list[float]] | None = None


@dataclass(frozen=True, eq=False)
class TrainingRoom:
    """Points, each one's row among the `entities` or -1, and the sentences about them."""

    scan: Scan
    owners: Ints
    entities: list[Entity]
    requests: list[Request]

    def save(self, path: Path) -> None:
        entities = [[e.id, e.kind, e.text, e.values.tolist()] for e in self.entities]
        answers = np.frombuffer(json.dumps([entities, self.requests]).encode(), np.uint8)
        rgb = np.zeros((len(self.scan), 3), np.uint8) if self.scan.rgb is None else self.scan.rgb
        with replacing(path) as file:
            np.savez(
                file,
                xyz=self.scan.xyz.astype(np.float32),
                rgb=rgb,
                owners=self.owners.astype(np.int16),
                answers=answers,
            )

    @classmethod
    def load(cls, path: Path) -> TrainingRoom:
        with np.load(path) as arrays:
            entities, requests = json.loads(arrays["answers"].tobytes())
            return cls(
                Scan(arrays["xyz"], arrays["rgb"]),
                arrays["owners"],
                [
                    Entity(name, kind, text, np.array(values))
                    for name, kind, text, values in entities
                ],
                [Request(*request) for request in requests],
            )


class Sources:
    """The rooms of a data folder's train split, or of a folder with `pcd/` and `layout/`."""

    def __init__(self, folder: Path, recipe: Recipe, options: SceneOptions) -> None:
        self._folder, self._recipe, self._options = folder, recipe, options
        self._data = None if (folder / "layout").is_dir() else Dataset(folder)
        if self._data is not None:
            self.paths = self._data.scans("train", "shapes") | self._data.scans("train")
        elif recipe.task == "detection":
            layouts = sorted((folder / "layout").glob("*.txt"))
            self.paths = {path.stem: folder / "pcd" / f"{path.stem}.ply" for path in layouts}
        else:
            raise InputError(
                f"{folder} holds layouts and no sentences, so it can only teach detection"
            )

    def fingerprint(self) -> str:
        """Return text that changes when the data does."""
        if self._data is not None:
            return self._data.fingerprint("train")
        files = sorted(self._folder.glob("*/*.*"))
        return str(crc32(str([(path.name, path.stat().st_size) for path in files]).encode()))

    def prepare(self, name: str, thinning: float | None) -> TrainingRoom:
        """Read a room, prune and rewrite its sentences, and thin it as the model wants."""
        path = self.paths[name]
        if self._data is None:
            layout = read_bytes(self._folder / "layout" / f"{name}.txt").decode(
                "utf-8-sig", "replace"
            )
            scan = (scan := read_scan(path)).select(scan.finite())
            entities = parse_layout(layout)
            if self._recipe.scannet_classes:
                entities = [
                    replace(e, text=class_name(scannet_name(e.text))) if e.kind == "Bbox" else e
                    for e in entities
                ]
            return TrainingRoom(*_thinned(scan, np.full(len(scan), -1), thinning), entities, [])

        objects, random = self._data.objects[name], np.random.default_rng(crc32(name.encode()))
        scan, instances = read_labelled(path)
        instances = owners_from_boxes(scan.xyz, objects) if instances is None else instances
        if path.suffix == ".npz":
            scan, instances = even_out(scan, instances, random)
        if self._recipe.from_scratch:  # no stage will look at it, so painting can be cheap
            (scan, instances), thinning = _thinned(scan, instances, thinning), None
        if path.suffix == ".npz":
            scan = paint(scan, instances, objects, random)

        things = [o for o in objects if o.label not in STRUCTURE and (instances == o.id).any()]
        owners = np.full(len(scan), -1)
        for row, item in enumerate(things):
            owners[instances == item.id] = row
        entities = [
            Entity("", "Bbox", class_name(o.label or ""), np.r_[o.box.center, 0, 2 * o.box.reach])
            for o in things
        ]
        requests: Iterable[Request] = []
        if self._recipe.task == "grounding":
            requests = (
                self._parsed(name, things)
                if self._recipe.from_scratch
                else self._pruned(name, scan, things)
            )
        return TrainingRoom(*_thinned(scan, owners, thinning), entities, list(requests))

    def _pruned(self, name: str, scan: Scan, things: list[SceneObject]) -> Iterator[Request]:
        """Yield real sentences with the regions and rewrites that the chosen stages give them."""
        if not (sentences := list(_about(things, self._sentences[name]))):
            return
        with naming(self.paths[name]):
            options = self._options | {"grounder": "builtin", "second_look": False}
            scene = Scene.from_points(scan.xyz, scan.rgb, up="z", unit="m", **options)
        for text, row in sentences:
            try:
                result = scene.ground(text)
            except VlmError:
                raise
            except InputError:  # such as a sentence without words
                continue
            region: Box = result.region
            target = things[row].box
            # A target outside its crop teaches the model to make one up, but the paper allows that.
            is_outside = not result.region.covers(target.center[None]).all()
            if is_outside and self._options.get("safeguards", True):
                region = Box.around(np.vstack([region.corners(), target.corners()]))
            wording = text if self._recipe.raw_sentences else wording_of(result.description)
            yield Request(wording, row, [region.low[:2].tolist(), region.high[:2].tolist()])

    def _parsed(self, name: str, things: list[SceneObject]) -> Iterator[Request]:
        """Yield real and made-up sentences, as the parser restates them."""
        assert self._data is not None
        objects, random = self._data.objects[name], Random(name)
        texts = [*self._sentences[name], *((f"the {item.label}", item.id) for item in things)]
        layout = Layout.of(objects)
        for made in filter(None, (generate(layout, {}, random) for _ in range(_TRIES))):
            is_repainted = not np.array_equal(made.layout.rgb, layout.rgb, equal_nan=True)
            if not (made.wants_all or made.viewpoint or is_repainted):
                texts.append((" ".join(w.text for w in made.words), objects[made.answers[0]].id))
        parser = Parser.of(Models.at(self._options.get("models")))
        for text, row in dict.fromkeys(_about(things, texts)):
            try:
                yield Request(
                    text
                    if self._recipe.raw_sentences
                    else wording_of(parser.parse(text).describe()),
                    row,
                )
            except InputError:
                continue

    @cached_property
    def _sentences(self) -> dict[str, list[tuple[str, int | str]]]:
        assert self._data is not None
        wanted = self._recipe.datasets
        by_scene: dict[str, list[tuple[str, int | str]]] = defaultdict(list)
        for sentence in self._data.sentences("train"):
            if not wanted or sentence.dataset in wanted:
                by_scene[sentence.scene].append((sentence.text, sentence.target))
        if self._recipe.from_scratch:
            for scene, target, phrases in self._data.phrases():
                by_scene[scene] += [(phrase, target) for phrase in phrases]
        return by_scene


def _thinned(scan: Scan, labels: Ints, voxel: float | None) -> tuple[Scan, Ints]:
    rows = one_per_voxel(scan.xyz, voxel) if voxel else np.arange(len(scan))
    return Scan(scan.xyz, scan.rgb).select(rows), labels[rows]


def _about(
    things: list[SceneObject], texts: list[tuple[str, int | str]]
) -> Iterator[tuple[str, int]]:
    """Yield the texts whose targets are among the things, with those things' rows."""
    rows = {item.id: row for row, item in enumerate(things)}
    return ((text, rows[target]) for text, target in texts if target in rows)
