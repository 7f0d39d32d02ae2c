"""A scan's floor plan: its storeys and rooms, and the tiles in which objects are looked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.perception.alignment.partition import borders, find_rooms
from pruneground.perception.alignment.storeys import CELL, counted, floors

# In cells:
_PADDING = 4
_UNDER_THE_FLOOR = 1
_THROUGH_DOORS, _AJAR = 8, 5
_LARGEST_UNTILED, _TILE, _OVERLAP = 150, 100, 15


class Tile(NamedTuple):
    """Cells of the plan. `beyond` runs from 0 in the tile's own to 1 at the edge of its overlap."""

    cells: Ints
    beyond: Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """A grid over each storey, in a frame that is level and square with the building.

    Attributes:
        origin: (3,) the least corner of the grid.
        bottoms: The level, in cells, at which each storey but the lowest starts.
        rooms: (storeys, X, Y) the number of the nearest room.
        free: The same shape; False in walls.
        seen: The same shape; True near points.
    """

    origin: Floats
    bottoms: Ints
    rooms: Ints
    free: Mask
    seen: Mask

    @classmethod
    def of(cls, voxels: Ints, origin: Floats, *, divided: bool = True) -> Plan:
        """Draw the plan of what `occupied` returned. Unless it is `divided`, it has one room."""
        shape, ground = tuple(voxels[:, :2].max(axis=0) + _PADDING + 1), int(-origin[2] / CELL)
        levels = floors(voxels, ground) if divided else [ground]
        bottoms = np.array(levels[1:], int) - _UNDER_THE_FLOOR
        grids, count = [], 0
        for level, own in zip(
            levels, np.split(voxels, voxels[:, 2].searchsorted(bottoms)), strict=True
        ):
            rooms, free = np.zeros(shape, np.int32), np.ones(shape, bool)
            if divided:
                rooms, free = find_rooms(own - np.array([0, 0, level]), shape)
            grids.append((rooms + count, free, ndimage.maximum_filter(counted(own, shape) > 0, 5)))
            count += rooms.max() + 1
        return cls(origin, bottoms, *map(np.array, zip(*grids, strict=True)))

    def cells(self, xyz: Floats) -> Ints:
        """Return the number of the cell that each point is in, or nearest to."""
        x, y, level = ((xyz - self.origin) / CELL).astype(np.int32).T
        storey = self.bottoms.searchsorted(level, "right")
        return np.ravel_multi_index((storey, x, y), self.rooms.shape, "clip").astype(np.int32)

    def doorways(self) -> list[tuple[int, int]]:
        """Return the pairs of rooms with an open doorway between them."""
        storeys = (borders(*own) for own in zip(self.rooms, self.free & self.seen, strict=True))
        return [(a, b) for pairs, widths in storeys for a, b in pairs[widths >= _AJAR].tolist()]

    def tiles(self) -> list[list[Tile]]:
        """Return each room's tiles. Together they hold its walls, and reach through its doors."""
        windows = ndimage.find_objects((self.rooms + 1) * self.seen)
        return [[*self._tiles(number, window)] for number, window in enumerate(windows)]

    def _tiles(self, number: int, window: tuple[slice, ...]) -> Iterator[Tile]:
        storey = window[0].start
        x, y = (
            slice(max(s.start - _THROUGH_DOORS, 0), s.stop + _THROUGH_DOORS) for s in window[1:]
        )
        seen, free = self.seen[storey, x, y], self.free[storey, x, y]
        own = (self.rooms[storey, x, y] == number) & seen
        reached, beyond = own & free, np.full(own.shape, np.inf)
        for step in range(1, _THROUGH_DOORS + 1):
            reached = ndimage.binary_dilation(reached, mask=free & seen)
            beyond[reached & (beyond > 1)] = step / _THROUGH_DOORS
        # Both faces of a thin wall lie in one cell, which is then part of both rooms.
        beyond[own | (ndimage.maximum_filter(own & free, 3) & ~free)] = 0
        places = np.argwhere(beyond <= 1)
        cells = np.ravel_multi_index(
            (storey, *np.add(places, [x.start, y.start]).T), self.rooms.shape
        )
        low, high = np.quantile(np.argwhere(own), [0, 1], axis=0).astype(int)
        counts = np.where(high - low > _LARGEST_UNTILED, -((low - high) // _TILE), 1)
        cuts = [
            [-np.inf, *np.linspace(a, b, n + 1)[1:-1], np.inf]
            for a, b, n in zip(low, high, counts, strict=True)
        ]
        for across, along in product(*map(pairwise, cuts)):
            start, end = np.transpose([across, along])
            outside = np.maximum(start - places, places - end).max(axis=1) / _OVERLAP
            depths = np.maximum(beyond[*places.T], outside)
            if (depths == 0).any():
                yield Tile(cells[depths <= 1], depths[depths <= 1])


def occupied(xyz: Floats) -> tuple[Ints, Floats]:
    """Return the (N, 3) voxels that hold points, sorted by level, and the corner of the grid."""
    origin = np.floor(bounds(xyz)[0] / CELL - _PADDING) * CELL - [0, 0, CELL / 2]
    keys = np.sort(((xyz - origin) / CELL).astype(np.int64) @ np.array([1 << 20, 1, 1 << 40]))
    keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
    return np.column_stack([keys >> 20, keys, keys >> 40]) & ((1 << 20) - 1), origin
