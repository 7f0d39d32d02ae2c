"""The training rooms as the scorer will meet them: as lists of boxes, or as perceived."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.output import replacing
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import iou
from pruneground.geometry.layout import Layout
from pruneground.geometry.scan import Scan
from pruneground.perception import cache
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.judging import GIVEN, Reading
from pruneground.perception.detection.naming import agreed, guess
from pruneground.perception.detection.uncertainty import as_guesses
from pruneground.perception.preparing import prepare_scan
from pruneground.research.evaluation.dataset import Dataset, fold_of
from pruneground.research.evaluation.outcomes import LOOSE
from pruneground.research.training import disturbances
from pruneground.research.training.labels import label_numbers
from pruneground.research.training.rooms.drawing import Rooms
from pruneground.research.training.rooms.stock import labelled_files
from pruneground.research.training.run import Run

_PERCEIVED_ROOMS = 640
_COLOURLESS_SHARE = 0.12
_MOST_PERCEIVED = 120  # objects in a room; a briefly trained detector finds thousands
_LISTS = {"labelled": 0.58, "unlabelled": 0.1, "scanned": 0.17, "detected": 0.15}


class Observation(NamedTuple):
    """A layout, and for each of its rows the true object that it shows; -1 for none."""

    layout: Layout
    shows: Ints


class Observations:
    """Every guess about a room comes from the namer that never saw that room."""

    def __init__(self, data: Dataset, models: Models, run: Run) -> None:
        self._data, self._models = data, models
        self._labels = tuple(models.network("namer").metadata["labels"])
        self._true: dict[str, list[Layout]] = {}
        self._guesses: dict[str, Floats] = {}
        for scene in data.scenes("train"):
            layout = Layout.of(data.objects[scene])
            for leans in (disturbances.leans_of(data, scene), None):
                chances, facings = guess(layout, models, leans, fold_of(scene))
                self._true.setdefault(scene, []).append(replace(layout, facings=facings))
            self._guesses[scene] = chances

        spoken_of = Counter(s.scene for s in data.sentences("train") if not s.relation)
        scenes = [scene for scene, _ in spoken_of.most_common() if scene in self._true]
        scenes = scenes[: run.scaled(_PERCEIVED_ROOMS)] if labelled_files(data) else []
        self._perceived: dict[str, Observation] = {}
        self._looks: dict[str, Floats] = {}
        rooms, begun = lru_cache(1)(lambda: Rooms(data, run)), Lock()

        def perceive(scene: str) -> None:
            if not (path := run.work / f"perceived-{scene}.msgpack").exists():
                with begun:
                    source = rooms()
                self._perceive(scene, source, path)
            self._looks[scene] = np.load(path.with_suffix(".npy"))
            self._perceived[scene] = self._observation(scene, path)
            run.progress("Perceiving rooms", len(self._perceived) / len(scenes))

        in_parallel(perceive, scenes)

    def true(self, scene: str, random: np.random.Generator) -> Layout:
        """Return the true boxes and labels, with fronts as guessed with points or without."""
        return self._true[scene][int(random.random() < 0.7)]

    def perceived(self, scene: str, true: Layout, needed: Ints) -> Observation | None:
        """Return what the built-in detector saw, in its own frame, if it saw the `needed` rows."""
        observation = self._perceived.get(scene)
        if observation is None or not np.isin(needed, observation.shows).all():
            return None
        return observation._replace(layout=_with_looks(*observation, true))

    def listed(
        self, scene: str, true: Layout, needed: Ints, gone: Ints, random: np.random.Generator
    ) -> Observation:
        """Return a list of boxes such as a user gives, with the `needed` rows and none `gone`."""
        way = random.choice(list(_LISTS), p=list(_LISTS.values()))
        kept = random.random(len(true)) < (0.88 if way == "detected" else 1)
        if random.random() < (0.7 if way == "detected" else 0.15):
            kept &= ~disturbances.is_structure(true)
        kept[gone] = False
        kept[needed if len(needed) else np.setdiff1d(np.arange(len(kept)), gone)[0]] = True
        if way == "detected":
            return self._detected(scene, true, kept, random)
        rows = np.flatnonzero(kept)
        layout = disturbances.jitter(true.select(rows), random, 0.01)
        if way == "labelled":
            return Observation(layout, rows)
        names, chances = self._labels, self._guesses[scene][rows]
        if way == "scanned" and scene in self._looks:
            names = tuple(self._models.network("judge").metadata["labels"])
            chances = agreed(self._looks[scene][rows], chances, self._models)
        return Observation(replace(layout, names=names, label_probabilities=chances), rows)

    def _detected(
        self, scene: str, true: Layout, kept: Mask, random: np.random.Generator
    ) -> Observation:
        """Give each box one label, not always right, and add weaker repeats and fragments."""
        whole = np.flatnonzero(kept)
        rows = np.r_[whole, random.choice(whole, len(whole))]
        extra = np.arange(len(rows)) >= len(whole)
        scores = np.where(extra, random.beta(2, 4, len(rows)), random.beta(3.5, 1, len(rows)))
        looseness = 0.015 + 0.25 * (1 - scores[:, None]) ** 2
        layout = disturbances.jitter(true.select(rows), random, looseness)
        moved = extra & (random.random(len(rows)) < 0.4)
        shift = random.normal(0, 0.5, layout.low.shape) * moved[:, None] * [1, 1, 0.2]
        layout = disturbances.with_corners(layout, layout.low + shift, layout.high + shift)

        guesses = self._guesses[scene][rows]
        slips = (np.log(guesses) + random.gumbel(size=guesses.shape)).argmax(axis=1)
        right = label_numbers(self._data.objects[scene], list(self._labels))[rows]
        labels = np.where(random.random(len(rows)) < scores * 0.8, right, slips)
        stated = np.eye(len(self._labels))[labels]
        layout = replace(layout, names=self._labels, label_probabilities=stated, scores=scores)
        return Observation(as_guesses(layout, guesses, self._labels), np.where(extra, -1, rows))

    def _perceive(self, scene: str, rooms: Rooms, path: Path) -> None:
        """Furnish the room anew. Save what the detector finds, and how the true boxes look."""
        room = rooms.refurnished(scene, random := np.random.default_rng(list(scene.encode())))
        rgb = room.rgb.clip(0, 1) if random.random() > _COLOURLESS_SHARE else None
        scan, true = Scan.from_arrays(room.xyz, rgb), self._true[scene][0]
        hints = np.full(len(true), GIVEN)
        looks = Reading(scan, self._models).of_boxes(np.c_[true.low, true.high], hints).labels
        with replacing(path.with_suffix(".npy")) as file:
            np.save(file, looks)
        detector = BuiltinDetector(self._models, fold=fold_of(scene))
        building = prepare_scan(
            scan, self._models, detector=detector, up="z", unit="m", one_room=True
        )
        with replacing(path) as file:
            file.write(cache.packed(building))

    def _observation(self, scene: str, path: Path) -> Observation:
        if (building := cache.unpacked(path.read_bytes(), lambda *_: None)) is None:
            raise InputError(f"{path} is damaged; delete it")
        (prepared,) = building.rooms
        true, boxes = (
            self._true[scene][0],
            [o.file_box or o.box for o in prepared.objects[:_MOST_PERCEIVED]],
        )
        overlaps = np.array([iou(box.low, box.high, true.low, true.high) for box in boxes])
        shows, seen = np.full(len(boxes), -1), overlaps.max(axis=0) >= LOOSE
        shows[overlaps.argmax(axis=0)[seen]] = np.flatnonzero(seen)
        return Observation(prepared.layout.select(np.arange(len(boxes))), shows)


def _with_looks(layout: Layout, shows: Ints, true: Layout) -> Layout:
    """Take over the colours and outlines that a generated sentence may have given the objects."""
    outlined = (shows >= 0) & ~np.isnan(true.squareness[shows])
    return replace(
        layout,
        rgb=np.where(shows[:, None] >= 0, true.rgb[shows], layout.rgb),
        squareness=np.where(outlined, true.squareness[shows], layout.squareness),
    )
