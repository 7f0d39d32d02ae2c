"""Divide one storey into rooms: the spaces between walls that meet only at doors.

Lengths are in the cells of `storeys`, and areas in square cells.
"""

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Ints, Mask
from pruneground.perception.alignment.storeys import closed, counted

_HALF_A_DOOR = 6
_WIDEST_OPENING, _MOSTLY = 17, 0.4  # and its share of a border
_DOOR_HEIGHT, _NARROWEST = 19, 8
_LEAST_AREA, _LEAST_FLOOR, _LEAST_THINGS = 220, 70, 15
_SURELY_A_ROOM = 900  # of floor, even without walls
_LEAST_WALLED, _ENCLOSED = 0.35, 0.7  # of its outline
_WIDEST_GAP, _LARGEST_HOLE, _WALLED_GAP = 25, 800, 0.5


def find_rooms(voxels: Ints, shape: tuple[int, ...]) -> tuple[Ints, Mask]:
    """Return the nearest room to each cell, counted from 0, and which cells are not wall.

    `voxels` is (N, 3), with the floor at level 0.
    """
    cells, level = voxels[:, :2], voxels[:, 2]
    floor = counted(cells[np.abs(level) <= 1], shape) > 0
    wall = _walls(cells, level, floor)
    free = _indoors(cells, level, shape) & ~wall
    clearance = ndimage.distance_transform_edt(free)
    cores, count = ndimage.label(clearance > _HALF_A_DOOR)
    rooms = _spread(cores, free, 2 * _HALF_A_DOOR)
    # What is left is too narrow to have a core, such as a corridor.
    narrow = ndimage.label(free & (rooms == 0))[0]
    rooms = np.where(narrow > 0, narrow + count, rooms)
    pairs, widths = borders(rooms, free)
    rooms = _joined(rooms, pairs[widths > _WIDEST_OPENING])

    def total(marked: Mask) -> Ints:
        return np.bincount(rooms[marked], minlength=rooms.max() + 1)

    outline = ndimage.minimum_filter(rooms, 3) != ndimage.maximum_filter(rooms, 3)
    by_wall = ndimage.maximum_filter(wall, 5)
    walled = total(outline & by_wall) / np.maximum(total(outline), 1)
    things = total((counted(cells[(level > 2) & (level < 12)], shape) > 0) & ~by_wall)
    is_space = (total(free) >= _LEAST_AREA) & (total(floor) >= _LEAST_FLOOR)
    # A model's floor may run on outside its walls, bare.
    is_space &= (things >= _LEAST_THINGS) | (walled >= _ENCLOSED)
    # What a scanner makes of a glass wall is a strip behind it.
    is_space &= total(floor & (clearance >= _NARROWEST / 2)) >= _LEAST_THINGS
    is_space[0] = False
    is_room = is_space & ((walled >= _LEAST_WALLED) | (total(floor) >= _SURELY_A_ROOM))
    if is_room.sum() < 2:
        return np.zeros(shape, np.int32), ~wall
    numbers = np.where(is_room, np.cumsum(is_room), 0)
    rooms = _nearest(numbers[rooms], free)
    rooms = _joined(rooms, _open_borders(rooms, free, wall))
    return np.unique(rooms, return_inverse=True)[1].astype(np.int32), ~wall


def _indoors(cells: Ints, level: Ints, shape: tuple[int, ...]) -> Mask:
    """Mark what was seen, and the gaps in it. A gap that walls line lies between rooms."""
    seen = closed(counted(cells, shape) > 0, 3)
    inner = (slice(_WIDEST_GAP, -_WIDEST_GAP),) * 2
    around = ndimage.binary_fill_holes(closed(np.pad(seen, _WIDEST_GAP), _WIDEST_GAP))[inner]
    gaps, count = ndimage.label(around & ~seen)
    shore = ndimage.maximum_filter(seen, 3)
    by_wall = ndimage.maximum_filter(counted(cells[level >= 8], shape) >= 4, 7)
    lengths, walled = (
        np.bincount(gaps[own], minlength=count + 1) for own in (shore, by_wall & shore)
    )
    is_small = np.bincount(gaps.ravel()) < _LARGEST_HOLE
    is_hole = ndimage.binary_fill_holes(seen) & is_small[gaps]
    return seen | is_hole | ((gaps > 0) & (walled < _WALLED_GAP * lengths)[gaps])


def _walls(cells: Ints, level: Ints, floor: Mask) -> Mask:
    """Mark the walls. A cubicle's screen is too low for one, and a stall's hangs over the floor."""

    def near(low: float, high: float, width: int) -> Mask:
        held = counted(cells[(level >= low) & (level < high)], floor.shape) > 0
        return ndimage.maximum_filter(held, width)

    upright = counted(cells[(level >= 12) & (level < 23)], floor.shape) >= 4
    is_tall = near(min(_DOOR_HEIGHT, np.quantile(level, 0.98) - 2), np.inf, 7)
    return upright & is_tall & ~(floor & near(4, 7, 1) & ~near(2, 3, 5))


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


def borders(rooms: Ints, among: Mask) -> tuple[Ints, Ints]:
    """Return the pairs of rooms that meet among some cells, and along how many."""
    pairs = [
        np.sort(np.c_[own[1:][meet], own[:-1][meet]])
        for own, mask in ((rooms, among), (rooms.T, among.T))
        for meet in [(own[1:] != own[:-1]) & mask[1:] & mask[:-1]]
    ]
    return np.unique(np.concatenate(pairs), axis=0, return_counts=True)


def _open_borders(rooms: Ints, free: Mask, wall: Mask) -> Ints:
    """Return the pairs of rooms with a wide opening between them, or with hardly any wall."""
    pairs, widths = borders(rooms, free & ~ndimage.maximum_filter(wall, 3))
    every, lengths = borders(rooms, free | wall)
    length_of = dict(zip(map(tuple, every), lengths, strict=True))
    shares = widths / np.array([length_of[tuple(pair)] for pair in pairs])
    return pairs[(widths > _WIDEST_OPENING) | ((shares > _MOSTLY) & (widths > 2 * _HALF_A_DOOR))]


def _joined(rooms: Ints, pairs: Ints) -> Ints:
    joined = np.arange(rooms.max() + 1)
    for one, other in pairs:
        joined[joined == joined[other]] = joined[one]
    return joined[rooms]
