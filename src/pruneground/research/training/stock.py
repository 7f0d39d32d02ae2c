"""Fill a room that has only boxes with the points of real objects from other rooms."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.box import Box
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel
from pruneground.language.lexicon import usual_name
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset, has_labels, read_labelled
from pruneground.research.evaluation.shapes import even_out

_SYMMETRIES = np.array(
    [
        np.eye(3)[list(order)] * [x, y, 1]
        for order, x, y in product([(0, 1, 2), (1, 0, 2)], (1, -1), (1, -1))
    ]
)
_SPACING = 0.022  # metres
_OFF_THE_FLOOR = 0.2  # metres
_HOLES = 12
_CLUTTER = 6


class _Piece(NamedTuple):
    """An object's points in a unit box around 0. It `hides` the floor if none was seen under it."""

    points: Floats
    size: Floats
    lift: float
    kind: str
    hides: bool


class Stock:
    """The labelled objects of the train split."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._pieces = list(_pieces(data))
        self._kinds = np.array([piece.kind for piece in self._pieces])
        self._lifts = np.array([piece.lift for piece in self._pieces])
        sizes = np.array([piece.size for piece in self._pieces]).reshape(-1, 3)
        leans = np.array([piece.points.mean(axis=0) for piece in self._pieces]).reshape(-1, 3)
        self._sizes, self._leans = sizes @ np.abs(_SYMMETRIES), leans @ _SYMMETRIES
        self._small = np.flatnonzero(sizes.max(axis=1) < 0.45)

    def assemble(self, scene: str, random: np.random.Generator) -> tuple[Scan, Ints]:
        """Return points for the scene's boxes, and each point's object id; -1 for clutter."""
        objects = self._data.objects[scene]
        parts, hiding = [], []
        for item in objects:
            centroid = self._data.poses[scene][item.id].centroid
            # Another room's floor or wall has its holes in the wrong places.
            if item.label in STRUCTURE and item.box.size.min() < 0.35 and random.random() < 0.6:
                parts.append(_sheet(item.box, centroid, random))
                continue
            piece, symmetry = self._likest(item, centroid, random)
            parts.append(piece.points @ symmetry * item.box.size + item.box.center)
            if item.label not in STRUCTURE and (piece.hides or item.box.low[2] > _OFF_THE_FLOOR):
                hiding.append(item)
        parts = [xyz[~_hidden(xyz, o, hiding)] for xyz, o in zip(parts, objects, strict=True)]
        ids = [item.id for item in objects]

        tops = [o.box for o in objects if o.box.high[2] < 1.1 and o.box.size[:2].min() > 0.4]
        for _ in range(random.integers(_CLUTTER) if tops and len(self._small) else 0):
            piece, top = self._pieces[random.choice(self._small)], tops[random.integers(len(tops))]
            spot = top.center + top.size * [*random.uniform(-0.4, 0.4, 2), 0.45]
            parts.append((piece.points + np.array([0, 0, 0.5])) * piece.size + spot)
            ids.append(-1)

        xyz, instances = np.concatenate(parts), np.repeat(ids, [len(part) for part in parts])
        rows = random.permutation(len(xyz))
        rows = rows[one_per_voxel(xyz[rows], _SPACING)]
        xyz, instances = xyz[rows], instances[rows]
        seen = np.ones(len(xyz), bool)
        for hole in xyz[random.integers(len(xyz), size=random.integers(_HOLES))]:
            seen &= np.square(xyz - hole) @ np.ones(3) > random.uniform(0.05, 0.25) ** 2
        return Scan(xyz[seen]), instances[seen]

    def _likest(
        self, item: SceneObject, centroid: Floats | None, random: np.random.Generator
    ) -> tuple[_Piece, Floats]:
        """Draw a piece of the object's kind, turned so that it fills and leans as the box does."""
        rows = np.flatnonzero(self._kinds == _kind(item))
        if not len(rows):
            rows = np.flatnonzero(~np.isin(self._kinds, list(STRUCTURE)))
        box = item.box
        costs = np.abs(np.log((self._sizes[:, rows] + 0.1) / (box.size + 0.1))).sum(axis=2) * 2
        costs += np.abs(self._lifts[rows] - box.low[2])
        if centroid is not None:
            costs += np.abs(self._leans[:, rows] - box.lean(centroid)).sum(axis=2) * 4
        costs -= random.gumbel(0, 0.15, costs.shape)
        symmetry, place = np.unravel_index(costs.argmin(), costs.shape)
        return self._pieces[rows[place]], _SYMMETRIES[symmetry]


def _kind(item: SceneObject) -> str:
    return usual_name(noun_key(item.label or ""))


def labelled_files(data: Dataset) -> dict[str, Path]:
    """Return the train split's files that say which object each point belongs to."""
    scans = {scene: path for scene, path in data.scans("train").items() if has_labels(path)}
    return data.scans("train", "shapes") | scans


def _pieces(data: Dataset) -> Iterator[_Piece]:
    for scene, path in labelled_files(data).items():
        scan, instances = read_labelled(path)
        assert instances is not None
        scan, instances = even_out(scan, instances, np.random.default_rng(0))
        objects = data.objects[scene]
        floor = scan.xyz[np.isin(instances, [o.id for o in objects if o.label == "floor"])]
        for item in objects:
            if len(xyz := scan.xyz[instances == item.id]) < 20:
                continue
            low, high = bounds(xyz)
            size = high - low + 1e-3
            below = _within(floor[:, :2], low[:2], high[:2]).sum() * _SPACING**2 / size[:2].prod()
            points = ((xyz - (low + high) / 2) / size).astype(np.float32)
            yield _Piece(points, size, low[2], _kind(item), bool(below < 0.35))


def _sheet(box: Box, centroid: Floats | None, random: np.random.Generator) -> Floats:
    """Return a slightly warped plane across a flat box, with a ragged outline."""
    thin = box.size.argmin()
    count = int(np.delete(box.size, thin).prod() / _SPACING**2 * 1.3) + 1
    xyz = random.uniform(box.low, box.high, (count, 3))
    waves = np.sin(xyz @ random.normal(0, 1.5, (3, 8)) + random.uniform(0, 7, 8))
    level = (box.center if centroid is None else centroid)[thin]
    xyz[:, thin] = level + 0.006 * waves[:, :4].sum(axis=1)
    shade = waves[:, 4:].sum(axis=1)
    return xyz[shade <= np.quantile(shade, random.uniform(0.65, 1))]


def _hidden(xyz: Floats, owner: SceneObject, hiding: list[SceneObject]) -> Mask:
    """Mark the points that a scanner would not have seen, under or behind a smaller thing."""
    reach = {"wall": [0.15, 0.15, 0], "floor": [0, 0, 0.15]}.get(owner.label or "", [0, 0, 0])
    hidden = np.zeros(len(xyz), bool)
    for item in hiding:
        box = item.box
        low, high = box.low - reach, box.high + reach
        is_carried = box.low[2] > _OFF_THE_FLOOR and box.size.prod() < owner.box.size.prod() / 4
        if (any(reach) or is_carried) and (low < owner.box.high).all():
            hidden |= _within(xyz, low, high)
    return hidden


def _within(points: Floats, low: Floats, high: Floats) -> Mask:
    inside = [(c > a) & (c < b) for c, a, b in zip(points.T, low, high, strict=True)]
    return np.asarray(np.logical_and.reduce(inside))
