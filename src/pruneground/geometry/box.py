"""Boxes, turned or along the axes."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds, rounded, spread_sample

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
# As rows of `Box.corners`:
TRIANGLES = np.concatenate([_SIDES[:, :3], _SIDES[:, [0, 2, 3]]])
EDGES = np.array([(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1])

_TURN_MUST_SAVE = 0.9  # of the footprint; round things would otherwise get an arbitrary turn


def turn_about_z(angle: float) -> Floats:
    """Return the 3x3 matrix of an anticlockwise turn, in radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Box:
    """A cuboid.

    Attributes:
        center: (3,) position.
        size: (3,) full extent along each of the box's own axes.
        rotation: (3, 3) matrix whose columns are those axes.
    """

    center: Floats
    size: Floats
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def between(cls, low: Floats, high: Floats) -> Box:
        """Return the axis-aligned box with these opposite corners."""
        return cls((low + high) / 2, high - low)

    @classmethod
    def around(cls, points: Floats) -> Box:
        """Return the tightest axis-aligned box around (N, 3) points."""
        return cls.between(*bounds(points))

    @classmethod
    def along(cls, rotation: Floats, points: Floats) -> Box:
        """Return the tightest box with these axes around (N, 3) points."""
        local = cls.around(points @ rotation)
        return cls(rotation @ local.center, local.size, rotation)

    @classmethod
    def upright_around(cls, points: Floats) -> Box:
        """Return the box around (N, 3) points that is turned about z to the least footprint."""
        angles = np.radians(np.arange(-45, 135, 3))
        along = np.c_[np.cos(angles), np.sin(angles)] @ spread_sample(points, 1000)[:, :2].T
        widths, depths = np.ptp(along, axis=1).reshape(2, -1)
        footprints = widths * depths * np.where(angles[: len(widths)] == 0, _TURN_MUST_SAVE, 1)
        if not footprints.any():
            return cls.around(points)
        return cls.along(turn_about_z(angles[footprints.argmin()]), points)

    def upright(self) -> Box:
        """Return the box with z as its third axis. If it is tilted, the result holds it."""
        if self.rotation[2, 2] > 1 - 1e-9:
            return self
        x, y, _ = self.rotation[:, np.abs(self.rotation[2]).argmin()]
        return self.along(turn_about_z(np.arctan2(y, x)), self.corners())

    @property
    def reach(self) -> Floats:
        """How far the box extends from its centre along x, y and z."""
        return np.abs(self.rotation) @ self.size / 2

    @property
    def low(self) -> Floats:
        """The least x, y and z of any corner."""
        return self.center - self.reach

    @property
    def high(self) -> Floats:
        """The greatest x, y and z of any corner."""
        return self.center + self.reach

    def lean(self, point: Floats) -> Floats:
        """Return where a point lies along x, y and z: from -0.5 at `low` to 0.5 at `high`."""
        return (point - self.center) / (2 * self.reach + 1e-3)

    def corners(self) -> Floats:
        """Return the (8, 3) corners."""
        return self.center + (_CORNERS * self.size) @ self.rotation.T

    def contains(self, points: Floats, margin: float = 1e-6) -> Mask:
        """Mark the (N, 3) points that lie inside, or within `margin` of the faces."""
        local = np.abs((points - self.center) @ self.rotation)
        return np.asarray((local <= self.size / 2 + margin).all(axis=1))

    def rows_within(self, points: Floats, margin: float) -> Ints:
        """Return the rows that `contains` would mark, in little time and memory if they are few."""
        near = np.ones(len(points), bool)
        for column, low, high in zip(points.T, self.low, self.high, strict=True):
            near &= (column >= low - 2 * margin) & (column <= high + 2 * margin)
        parts = np.array_split(np.flatnonzero(near), len(points) // 2_000_000 + 1)
        return np.concatenate([rows[self.contains(points[rows], margin)] for rows in parts])

    def to_dict(self, *, rotation: bool = True) -> dict[str, Any]:
        """Return the box as JSON values."""
        fields = {"center": rounded(self.center), "size": rounded(self.size)}
        return fields | {"rotation": rounded(self.rotation)} if rotation else fields


def shared_volume(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> Floats:
    """Return the volume common to axis-aligned boxes, given as corners that broadcast."""
    overlap = np.minimum(high, other_high) - np.maximum(low, other_low)
    return np.maximum(overlap, 0).prod(axis=-1)


def iou(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> Floats:
    """Return the intersection over union of axis-aligned boxes, given as corners that broadcast."""
    shared = shared_volume(low, high, other_low, other_high)
    union = (high - low).prod(axis=-1) + (other_high - other_low).prod(axis=-1) - shared
    return shared / np.maximum(union, 1e-12)
