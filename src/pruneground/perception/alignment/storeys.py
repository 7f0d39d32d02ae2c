"""Find the floors of a building."""

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Ints, Mask

CELL = 0.1  # metres; every length below is in cells
_HEADROOM = 20
_FALSE_FLOOR = 12  # the most from a ceiling up to the floor above it
_LEAST_AREA = 400
_BROAD = 15  # shelves and beds are narrower


def floors(voxels: Ints, ground: int) -> list[int]:
    """Return the level of each storey's floor, given (N, 3) occupied voxels sorted by level."""
    starts = np.searchsorted(voxels[:, 2], np.arange(voxels[-1, 2] + 2))
    counts = np.diff(starts)
    around = ndimage.median_filter(counts, 9, mode="nearest")
    slabs = np.convolve(np.maximum(counts - around, 0), np.ones(3))[1:-1]
    peaks = (slabs >= _LEAST_AREA) & (counts == ndimage.maximum_filter1d(counts, 3))

    def between(low: int, high: int) -> Ints:
        return voxels[starts[max(low, 0)] : starts[min(high, len(counts))], :2]

    areas = {
        level: _floor_area(between(level - 1, level + 2), between(level + 3, level + 13))
        for level in np.flatnonzero(peaks[: max(len(peaks) - 13, 0)]).tolist()
        if level >= ground + _HEADROOM
    }
    found = [ground]
    for level, area in areas.items():
        if area >= _LEAST_AREA and level >= found[-1] + _HEADROOM:
            rivals = {n: a for n, a in areas.items() if level <= n <= level + _FALSE_FLOOR}
            found.append(max(n for n, a in rivals.items() if a >= 0.6 * max(rivals.values())))
    return found


def _floor_area(slab: Ints, above: Ints) -> int:
    """Return how much of a slab is broad, and near things that stand on it."""
    low = slab.min(axis=0)
    shape = tuple(slab.max(axis=0) - low + 1)
    level = closed(counted(slab - low, shape) > 0, 7)
    broad = ndimage.maximum_filter(ndimage.minimum_filter(level, _BROAD, mode="constant"), _BROAD)
    above = above[((above >= low) & (above < low + shape)).all(axis=1)]
    standing = counted(above - low, shape) >= 4
    # A higher part of the same room has walls beside its neighbour's ceiling, but nothing on it.
    if (standing & ndimage.minimum_filter(broad, 5, mode="constant")).sum() < 0.004 * broad.sum():
        return 0
    return int(broad.sum())


def counted(cells: Ints, shape: tuple[int, ...]) -> Ints:
    """Return how often each cell of a grid is among (N, 2) cells."""
    flat = cells[:, 0] * shape[1] + cells[:, 1]
    return np.bincount(flat, minlength=shape[0] * shape[1]).reshape(shape)


def closed(cells: Mask, width: int) -> Mask:
    """Fill the gaps that are narrower than a width."""
    return ndimage.minimum_filter(ndimage.maximum_filter(cells, width), width)
