"""The real rooms of the train split, and their objects, to furnish other rooms with."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.voxels import one_per_voxel
from pruneground.language.lexicon import usual_name
from pruneground.language.words import noun_key
from pruneground.perception.alignment.walls import floor_height
from pruneground.research.evaluation.dataset import Dataset, has_labels, read_labelled
from pruneground.research.evaluation.shapes import even_out
from pruneground.research.training.labels import OTHER
from pruneground.research.training.rooms.things import SPACING, Thing, within

_SYMMETRIES = np.array(
    [
        np.eye(3)[list(order)] * [x, y, 1]
        for order, x, y in product([(0, 1, 2), (1, 0, 2)], (1, -1), (1, -1))
    ]
)
_FEWEST_POINTS = 20
_LOOSENESS = 0.22  # how much worse than the best fit a drawn piece may be


def kind_of(label: str | None) -> str:
    return usual_name(noun_key(label or OTHER))


def labelled_files(data: Dataset) -> dict[str, Path]:
    """Return the train split's files that say which object each point belongs to."""
    scans = {scene: path for scene, path in data.scans("train").items() if has_labels(path)}
    return data.scans("train", "shapes") | scans


def real_rooms(data: Dataset) -> dict[str, list[Thing]]:
    """Return each training room that has points, by scene."""
    files = data.scans("train", "shapes") | data.scans("train") | labelled_files(data)
    jobs = [(path, data.objects[s], data.palettes.get(s, {})) for s, path in files.items()]
    return dict(zip(files, in_parallel(lambda job: _things(*job), jobs), strict=True))


def _things(path: Path, objects: list[SceneObject], palettes: dict[int, Floats]) -> list[Thing]:
    scan, owners = read_labelled(path)
    owners = owners_from_boxes(scan.xyz, objects) if owners is None else owners
    if path.suffix == ".npz":
        scan, owners = even_out(scan, owners, np.random.default_rng(0))
    rows = one_per_voxel(scan.xyz, SPACING * 0.8)
    rgb = None if scan.rgb is None else scan.rgb / np.float32(255)
    whole, owners = Thing("", scan.xyz.astype(np.float32), rgb).select(rows), owners[rows]
    floor = whole.xyz[np.isin(owners, [o.id for o in objects if o.label == "floor"]), :2]
    things = [whole.select(~np.isin(owners, [item.id for item in objects]))]
    for item in objects:
        low, high = item.box.low[:2], item.box.high[:2]
        is_bare = within(floor, low, high).sum() * SPACING**2 < 0.35 * (high - low).prod()
        palette = palette_of(item, palettes)
        own = whole.select(owners == item.id)
        things.append(replace(own, label=item.label or OTHER, palette=palette, hides=bool(is_bare)))
    return [thing for thing in things if len(thing.xyz)]


def palette_of(item: SceneObject, palettes: dict[int, Floats]) -> Floats | None:
    """Return an object's main colours, or else its mean one."""
    mean = None if item.rgb is None else np.r_[item.rgb / 255, 1][None]
    return palettes.get(item.id, mean)  # type: ignore[arg-type]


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


class Stock:
    """Real objects, to be drawn by kind and size."""

    def __init__(self, things: Iterable[Thing]) -> None:
        self.pieces = [own for own in things if own.label and len(own.xyz) >= _FEWEST_POINTS]
        self._kinds = np.array([kind_of(piece.label) for piece in self.pieces], str)
        self._rows = {kind: np.flatnonzero(self._kinds == kind) for kind in {*self._kinds}}
        self._lifts = np.array([piece.corners[0, 2] for piece in self.pieces])
        sizes = np.array([piece.size for piece in self.pieces]).reshape(-1, 3)
        leans = np.array([own.xyz.mean(axis=0) - own.center for own in self.pieces])
        self._sizes = np.log(sizes @ np.abs(_SYMMETRIES) + 0.1)
        self._leans = leans.reshape(-1, 3) / sizes @ _SYMMETRIES
        self.small = [
            own
            for own, size in zip(self.pieces, sizes, strict=True)
            if size.max() < 0.55 and own.label not in STRUCTURE
        ]

    def like(
        self, label: str, box: Box, lean: Floats | None, random: np.random.Generator
    ) -> Thing | None:
        """Draw a piece of a kind, turned so that it fills and leans as the box does."""
        if (rows := self._rows.get(kind_of(label))) is None:
            return None
        costs = np.abs(self._sizes[:, rows] - np.log(box.size + 0.1)).sum(axis=2) * 2
        costs += np.abs(self._lifts[rows] - box.low[2])
        if lean is not None:
            costs += np.abs(self._leans[:, rows] - lean).sum(axis=2) * 4
        costs -= random.gumbel(0, _LOOSENESS, costs.shape)
        symmetry, place = np.unravel_index(costs.argmin(), costs.shape)
        piece = self.pieces[rows[place]].moved(_SYMMETRIES[symmetry])
        return replace(piece.fitted(box.center, box.size), label=label)
