"""Tell what a scanner saw in a mirror from the room itself.

A reflection lies behind a wall with no way through it. It repeats the room's things to within a
few centimetres, but fewer of them than the room has, which a twin room would not.
"""

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Mask, bounds
from pruneground.geometry.box import Box

# Lengths are in cells.
_CELL = 0.05  # metres
_WIDEST_PLAN = 400
_WALL, _DOORWAY = 3, 10  # half a wall's thickness, and the least width of a way through
_LEAST_WALL, _FEWEST_THINGS = 500, 300
_REPEATED, _FEWER = 0.9, 0.75
_LIFT, _BY_CHANCE = 5, 0.6  # in clutter, things that are moved so far find a match too


def unreflected(xyz: Floats) -> Box | None:
    """Return the box that leaves out the reflections in a room, or None if there are none."""
    low, high = bounds(xyz)
    if (high - low)[:2].max() > _WIDEST_PLAN * _CELL:
        return None
    cells = ((xyz[(xyz[:, 2] > -_CELL) & (xyz[:, 2] < 2)] - [*low[:2], -_CELL]) / _CELL).astype(int)
    if not len(cells):
        return None
    grid = np.zeros(cells.max(axis=0) + 1, bool)
    grid[*cells.T] = True
    near, kept = ndimage.maximum_filter(grid, 3), np.array([low - 1, high + 1])
    # Walls and floors run on in a straight line, so they would match with no mirror.
    tall = grid[:, :, 24:].sum(axis=2) >= 8
    things = grid & ~ndimage.maximum_filter(tall, 5)[..., None] & (np.arange(grid.shape[2]) > 4)
    for axis in (0, 1):
        for side, step in enumerate((-1, 1)):
            grids = (np.moveaxis(own, axis, 0)[::step] for own in (grid, near, things))
            if (place := _mirror(*grids)) is not None:
                kept[side, axis] = low[axis] + _CELL * (place if side else grid.shape[axis] - place)
    return None if np.array_equal(kept, [low - 1, high + 1]) else Box.between(*kept)


def _mirror(grid: Mask, near: Mask, things: Mask) -> float | None:
    """Return the place along the first axis beyond which all is a reflection."""
    counts, (places, *others) = things.sum(axis=(1, 2)), np.nonzero(things)
    walls = np.convolve(grid[:, :, 10:].sum(axis=(1, 2)), np.ones(2 * _WALL + 1), "same")
    best, best_share = None, _REPEATED
    for twice in range(2 * _WALL, 2 * (len(grid) - _WALL)):
        front, back = twice // 2 - _WALL, twice // 2 + _WALL + 1
        ahead, behind = counts[:front].sum(), counts[back:].sum()
        if walls[twice // 2] < _LEAST_WALL or not _FEWEST_THINGS < behind < _FEWER * ahead:
            continue
        start = places.searchsorted(back)
        mirrored, across, up = twice - places[start:], others[0][start:], others[1][start:]
        share, by_chance = (
            (
                near[mirrored.clip(0), across, np.minimum(up + lift, grid.shape[2] - 1)]
                & (mirrored >= 0)
            ).mean()
            for lift in (0, _LIFT)
        )
        if by_chance > _BY_CHANCE or np.median(places[start:]) < back + _DOORWAY:
            continue
        passage = grid[back:, :, :3].any(axis=(0, 2)) & ~grid[front:back, :, 5:].any(axis=(0, 2))
        if share > best_share and ndimage.minimum_filter1d(passage, _DOORWAY).sum() == 0:
            best, best_share = twice / 2 + 1.5, share
    return best
