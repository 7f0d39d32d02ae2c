"""Where in a room a robot can stand, and from where it sees an object."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.layout import lengths

CELL, LEVEL, LEVELS = 0.05, 0.08, 32  # metres across, metres up, and how many of those
RADIUS_STEP = 0.025  # metres
ROBOT_HEIGHT = 1.2  # metres; its camera is taken to be at the top
_OVERHANG = 0.1  # metres by which its rim may pass the scanned floor
_HOLE = 2  # cells, from the edge of a gap between points to its middle
_BEST_GAP, _ARM = 0.25, 1.0  # metres from its rim to the object
_FRONT_COST, _OFF_CENTER_COST = 0.5, 0.2
_OWN = 0.07  # metres around a box, within which nothing is in the way
_AT_ONCE, _STEPS = 16, 72


@dataclass(frozen=True, eq=False)
class Floor:
    """A grid over a room, in its frame.

    Attributes:
        origin: (2,) the least x and y.
        filled: For each cell, a bit for each level that holds something. The first is the floor.
        passable: A bit for each step of radius at which a robot gets there from the largest open
            part of the floor.
    """

    origin: Floats
    filled: Ints
    passable: Ints

    @classmethod
    def of(cls, xyz: Floats, room: Box) -> Floor:
        from scipy import ndimage

        origin, shape = room.low[:2] - 4 * CELL, (room.size[:2] / CELL).astype(int) + 9
        filled, passable = np.zeros((2, *shape), np.uint32)
        floor = cls(origin, filled, passable)
        x, y, levels = floor.cells(xyz[xyz[:, 2] > -1.5 * LEVEL])
        np.bitwise_or.at(filled.ravel(), x * shape[1] + y, np.uint32(1) << levels)
        filled[[0, -1]] = filled[:, [0, -1]] = 0  # where all that lies beyond was put
        is_scanned = ndimage.binary_closing(filled & 1, np.ones((2 * _HOLE + 1,) * 2))
        is_clear = filled & (1 << round(ROBOT_HEIGHT / LEVEL)) - 2 == 0
        clearance = ndimage.distance_transform_edt(is_scanned) * CELL + _OVERHANG
        if not is_clear.all():
            clearance = np.minimum(clearance, ndimage.distance_transform_edt(is_clear) * CELL)
        # A point may lie anywhere in its cell.
        clearance = (clearance - CELL * 0.5**0.5) * is_scanned
        for bit in range(min(int(clearance.max() / RADIUS_STEP), 32)):
            parts = ndimage.label(clearance >= (bit + 1) * RADIUS_STEP, np.ones((3, 3)))[0]
            if len(sizes := np.bincount(parts.ravel())[1:]):
                passable[parts == sizes.argmax() + 1] |= np.uint32(1 << bit)
        return floor

    def cells(self, xyz: Floats) -> tuple[Ints, Ints, Ints]:
        """Return each point's cell along x and y, and its level. Those beyond get the nearest."""
        x, y = (
            ((xyz[..., axis] - self.origin[axis]) / CELL).clip(0, count - 1).astype(int)
            for axis, count in enumerate(self.filled.shape)
        )
        return x, y, (xyz[..., 2] / LEVEL).clip(0, LEVELS - 1).astype(np.uint32)

    def was_empty(self, xyz: Floats) -> Mask:
        """Mark the points that lie in the open, above something that was scanned."""
        x, y, levels = self.cells(xyz)
        column, bit = self.filled[x, y], np.uint32(1) << levels
        return np.asarray((column & bit == 0) & (column & bit - 1 > 0))

    def stand_for(self, box: Box, facing: Floats | None, radius: float) -> Floats | None:
        """Return the x and y from which a robot sees a box and can reach it, at best its front."""
        farthest, bit = radius + _ARM, max(int(np.ceil(radius / RADIUS_STEP - 1e-6)) - 1, 0)
        ends = np.array([box.low - farthest, box.high + farthest])
        (left, right), (near, far), _ = self.cells(ends)
        cells = np.argwhere(self.passable[left : right + 1, near : far + 1] >> np.uint32(bit) & 1)
        places = self.origin + (cells + np.array([left, near]) + 0.5) * CELL
        offsets = places - box.center[:2]
        gaps = lengths(np.maximum(np.abs(offsets @ box.rotation[:2, :2]) - box.size[:2] / 2, 0))
        apart = lengths(offsets) + 1e-9
        costs = np.abs(gaps - radius - _BEST_GAP) + _OFF_CENTER_COST * apart
        if facing is not None:
            costs -= _FRONT_COST * offsets @ facing / apart
        # Every other cell is plenty once the best have failed.
        order = np.flatnonzero(is_within := (gaps <= farthest) & (gaps >= radius))
        order = order[costs[is_within].argsort()]
        order = np.r_[order[:_AT_ONCE], order[_AT_ONCE::2]]
        for start in range(0, len(order), _AT_ONCE):
            some = places[order[start : start + _AT_ONCE]]
            if (sees := self._sees(some, box)).any():
                return np.asarray(some[sees.argmax()])
        return None

    def _sees(self, places: Floats, box: Box) -> Mask:
        eyes = np.c_[places, np.full(len(places), ROBOT_HEIGHT)][:, None, None]
        # A table hides the middle of a chair, but not its top.
        aims = box.center + np.outer([0, 0.45], [0, 0, box.size[2]])
        lines = eyes + (aims[:, None] - eyes) * np.linspace(0, 1, _STEPS)[:, None]
        x, y, levels = self.cells(lines)
        is_own = box.contains(lines.reshape(-1, 3), _OWN).reshape(levels.shape)
        is_blocked = (self.filled[x, y] >> levels & 1 > 0) & (levels > 0) & ~is_own
        return np.asarray(~is_blocked.any(axis=2).all(axis=1))
