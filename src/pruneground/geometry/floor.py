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
_STEP, _HIGHEST, _SLOPE = 0.08, 0.5, 0.1  # of the floor: metres, metres, and a rise for each metre
_BEST_GAP, _WIDEST_GAP = 0.25, 1.5  # metres from its rim to the object
_FRONT_COST, _OFF_CENTER_COST = 0.5, 0.2
_OWN = 0.07  # metres around a box, within which nothing is in the way
_AT_ONCE, _STEPS = 16, 72
_MARGIN = 50  # cells to each side of the points; more than a robot or a bent floor reaches


@dataclass(frozen=True, eq=False)
class Floor:
    """A grid over a room, in its frame.

    Attributes:
        origin: (2,) the least x and y.
        columns: The number of each cell along x that is kept. Wide empty stretches are not.
        rows: The same along y.
        filled: For each cell, a bit for each level that holds something.
        passable: A bit for each step of radius at which a robot gets there from the largest open
            part of the floor.
        heights: Of the floor, which drift may have bent.
    """

    origin: Floats
    columns: Ints
    rows: Ints
    filled: Ints
    passable: Ints
    heights: Floats

    @classmethod
    def of(cls, xyz: Floats, room: Box) -> Floor:
        from scipy import ndimage

        origin, xyz = room.low[:2] - 4 * CELL, xyz[xyz[:, 2] > -_STEP]
        columns, rows = (
            _lines_near((xyz[:, axis] - origin[axis]) / CELL, int(room.size[axis] / CELL) + 9)
            for axis in range(2)
        )
        filled, passable = np.zeros((2, *(shape := (len(columns), len(rows)))), np.uint32)
        floor = cls(origin, columns, rows, filled, passable, np.zeros(shape, np.float32))
        x, y, levels = floor.cells(xyz)
        cells, lowest = x * shape[1] + y, np.full(shape, _HIGHEST, np.float32)
        np.bitwise_or.at(filled.ravel(), cells, np.uint32(1) << levels)
        np.minimum.at(lowest.ravel(), cells, xyz[:, 2].astype(np.float32))
        floor.heights[:] = _gently_under(np.maximum(lowest, 0))
        above, (is_scanned, is_taken) = xyz[:, 2] - floor.heights[x, y], np.zeros((2, *shape), bool)
        is_scanned.ravel()[cells[above < _STEP]] = True
        is_taken.ravel()[cells[(above >= _STEP) & (above < ROBOT_HEIGHT)]] = True
        for own in (filled, is_scanned):  # all that lies beyond was put at the edge
            own[[0, -1]] = own[:, [0, -1]] = 0
        is_scanned = ndimage.binary_closing(is_scanned, np.ones((2 * _HOLE + 1,) * 2))
        clearance = (ndimage.distance_transform_edt(is_scanned) * CELL + _OVERHANG) * is_scanned
        if is_taken.any():
            clearance = np.minimum(clearance, ndimage.distance_transform_edt(~is_taken) * CELL)
        for bit in range(min(int(clearance.max() / RADIUS_STEP), 32)):
            radius = (bit + 1) * RADIUS_STEP
            parts = ndimage.label(clearance > radius, np.ones((3, 3)))[0]
            if len(sizes := np.bincount(parts.ravel())[1:]):
                # A point may lie anywhere in its cell.
                is_sure = clearance >= radius + CELL * 0.5**0.5
                passable[(parts == sizes.argmax() + 1) & is_sure] |= np.uint32(1 << bit)
        return floor

    def cells(self, xyz: Floats) -> tuple[Ints, Ints, Ints]:
        """Return each point's cell along x and y, and its level. Those beyond get the nearest."""
        x, y = (
            kept.searchsorted(
                ((xyz[..., axis] - self.origin[axis]) / CELL).clip(0, kept[-1]).astype(int)
            )
            for axis, kept in enumerate((self.columns, self.rows))
        )
        return x, y, (xyz[..., 2] / LEVEL).clip(0, LEVELS - 1).astype(np.uint32)

    def was_empty(self, xyz: Floats) -> Mask:
        """Mark the points that lie in the open, above something that was scanned."""
        x, y, levels = self.cells(xyz)
        column, bit = self.filled[x, y], np.uint32(1) << levels
        return np.asarray((column & bit == 0) & (column & bit - 1 > 0))

    def stand_for(self, box: Box, facing: Floats | None, radius: float) -> Floats | None:
        """Return the place from which a robot sees a box and can reach it, at best its front."""
        farthest, bit = radius + _WIDEST_GAP, max(int(np.ceil(radius / RADIUS_STEP - 1e-6)) - 1, 0)
        ends = np.array([box.low - farthest, box.high + farthest])
        (left, right), (near, far), _ = self.cells(ends)
        x, y = np.nonzero(self.passable[left : right + 1, near : far + 1] >> np.uint32(bit) & 1)
        places = self.origin + (np.c_[self.columns[left + x], self.rows[near + y]] + 0.5) * CELL
        offsets = places - box.center[:2]
        gaps = lengths(np.maximum(np.abs(offsets @ box.rotation[:2, :2]) - box.size[:2] / 2, 0))
        apart = lengths(offsets) + 1e-9
        costs = np.abs(gaps - radius - _BEST_GAP) + _OFF_CENTER_COST * apart
        if facing is not None:
            costs -= _FRONT_COST * offsets @ facing / apart
        # Every third cell is plenty once the best have failed.
        order = np.flatnonzero(is_within := (gaps <= farthest) & (gaps >= radius))
        order = order[costs[is_within].argsort()]
        order = np.r_[order[:_AT_ONCE], order[_AT_ONCE::3]]
        for start in range(0, len(order), _AT_ONCE):
            some = places[order[start : start + _AT_ONCE]]
            if (sees := self._sees(some, box)).any():
                x, y, _ = self.cells(best := np.r_[some[sees.argmax()], 0])
                return best + np.array([0, 0, self.heights[x, y]])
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


def _lines_near(places: Floats, count: int) -> Ints:
    """Return the first and the last of `count` cells in a line, and those near these places."""
    from scipy import ndimage

    is_used = np.zeros(count, bool)
    is_used[places.clip(0, count - 1).astype(int)] = is_used[[0, -1]] = True
    return np.flatnonzero(ndimage.maximum_filter1d(is_used, 2 * _MARGIN + 1))


def _gently_under(heights: Floats) -> Floats:
    """Return the highest surface that stays under these cells, and is nowhere steep."""
    for _ in range(4):
        rise = np.arange(heights.shape[1]) * CELL * _SLOPE
        heights = np.rot90(np.minimum.accumulate(heights - rise, axis=1) + rise)
    return heights
