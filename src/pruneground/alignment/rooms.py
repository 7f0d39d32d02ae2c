"""Divide one storey into rooms: the spaces between walls that meet only at doors.

Lengths are in the cells of `storeys`, and areas in square cells.
"""

import numpy as np
from scipy import ndimage

from pruneground.alignment.storeys import closed, counted
from pruneground.geometry.arrays import Ints, Mask

_HALF_A_DOOR = 6
_WIDEST_OPENING = 17
_LEAST_AREA, _LEAST_FLOOR, _LEAST_THINGS = 220, 70, 15
_SURELY_A_ROOM = 900  # of floor, even without walls
_LEAST_WALLED, _ENCLOSED = 0.35, 0.7  # of its outline
_LARGEST_HOLE = 800


def find_rooms(voxels: Ints, shape: tuple[int, ...]) -> tuple[Ints, Mask]:
    """Return the nearest room to each cell, counted from 0, and which cells are not wall.

    `voxels` is (N, 3), with the floor at level 0.
    """
    cells, level = voxels[:, :2], voxels[:, 2]
    wall = counted(cells[(level >= 12) & (level < 23)], shape) >= 4
    floor = counted(cells[np.abs(level) <= 1], shape) > 0
    seen = closed(counted(cells, shape) > 0, 3)
    holes = ndimage.label(~seen)[0]
    free = (seen | (np.bincount(holes.ravel()) < _LARGEST_HOLE)[holes]) & ~wall

    cores, count = ndimage.label(ndimage.distance_transform_edt(free) > _HALF_A_DOOR)
    rooms = _spread(cores, free, 2 * _HALF_A_DOOR)
    # What is left is too narrow to have a core, such as a corridor.
    narrow = ndimage.label(free & (rooms == 0))[0]
    rooms = _without_wide_openings(np.where(narrow > 0, narrow + count, rooms))

    def total(marked: Mask) -> Ints:
        return np.bincount(rooms[marked], minlength=rooms.max() + 1)

    outline = ndimage.minimum_filter(rooms, 3) != ndimage.maximum_filter(rooms, 3)
    by_wall = ndimage.maximum_filter(wall, 5)
    walled = total(outline & by_wall) / np.maximum(total(outline), 1)
    things = total((counted(cells[(level > 2) & (level < 12)], shape) > 0) & ~by_wall)
    is_space = (total(free) >= _LEAST_AREA) & (total(floor) >= _LEAST_FLOOR)
    # A model's floor may run on outside its walls, bare.
    is_space &= (things >= _LEAST_THINGS) | (walled >= _ENCLOSED)
    is_space[0] = False
    is_room = is_space & ((walled >= _LEAST_WALLED) | (total(floor) >= _SURELY_A_ROOM))
    if is_room.sum() < 2:
        return np.zeros(shape, np.int32), ~wall
    numbers = np.where(is_room, np.cumsum(is_room), 0)
    return _nearest(numbers[rooms], free) - 1, ~wall


def _nearest(rooms: Ints, free: Mask) -> Ints:
    """Give every cell a room. An alcove goes to the room that it opens on, and an island whole."""
    rooms = _spread(rooms, free, 30)
    distances, nearest = ndimage.distance_transform_edt(rooms == 0, return_indices=True)
    islands, count = ndimage.label(free & (rooms == 0))
    if count:
        shores = np.transpose(ndimage.minimum_position(distances, islands, np.arange(count) + 1))
        is_large = np.bincount(islands.ravel())[1:] >= 2 * _LEAST_AREA
        owners = np.where(is_large, rooms.max() + np.cumsum(is_large), rooms[*nearest[:, *shores]])
        rooms = rooms + np.r_[0, owners][islands]
        nearest = ndimage.distance_transform_edt(rooms == 0, None, False, True)
    return rooms[*nearest].astype(np.int32)


def _spread(labels: Ints, free: Mask, steps: int) -> Ints:
    """Let labels flow into the free cells that have none, but never through a diagonal wall."""
    for _ in range(steps):
        beside = np.pad(labels, 1)
        along = np.maximum(beside[2:, 1:-1], beside[:-2, 1:-1])
        across = np.maximum(beside[1:-1, 2:], beside[1:-1, :-2])
        labels = np.where(free & (labels == 0), np.maximum(along, across), labels)
    return labels


def _without_wide_openings(rooms: Ints) -> Ints:
    """Join the spaces that meet along more than a double door."""
    pairs = np.concatenate(
        [
            np.sort(np.c_[a[a != b], b[a != b]])
            for r in (rooms, rooms.T)
            for a, b in [(r[1:], r[:-1])]
        ]
    )
    pairs, widths = np.unique(pairs[pairs[:, 0] > 0], axis=0, return_counts=True)
    joined = np.arange(rooms.max() + 1)
    for one, other in pairs[widths > _WIDEST_OPENING]:
        joined[joined == joined[other]] = joined[one]
    return joined[rooms]
