"""What the encoder must know of its voxels: their order along curves, neighbours and parents.

This is integer work that runs on the CPU whatever the device, so every device gets the same.
"""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Ints

CURVES = ("z", "z-trans", "hilbert", "hilbert-trans")
_SIDE = 1 << 18  # of packed keys; a neighbour at -1 or past the end meets no real voxel


def depth_of(grid: Ints) -> int:
    """Return the bits for each axis of a curve through these voxels."""
    return (int(grid.max()) + 1).bit_length()


def curve_codes(grid: Ints, curve: str, depth: int) -> Ints:
    """Return each voxel's place along one of the `CURVES`."""
    x, y = (1, 0) if curve.endswith("-trans") else (0, 1)
    return _codes(grid, x, y, curve.startswith("hilbert"), depth)


def keys_of(grid: Ints) -> Ints:
    """Return numbers that sort voxels by x, then y, then z."""
    return (grid[:, 0] * _SIDE + grid[:, 1]) * _SIDE + grid[:, 2]


def parents_of(grid: Ints, stride: int) -> tuple[Ints, Ints, Ints]:
    """Return the coarser voxels in order, the rows sorted by parent, and where each one's start."""
    keys = keys_of(coarse := grid // stride)
    rows = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[rows], prepend=-1))
    return coarse[rows[starts]], rows, starts


@njit(cache=True, nogil=True)
def _codes(grid: Ints, first: int, second: int, hilbert: bool, depth: int) -> Ints:
    codes = np.empty(len(grid), np.int64)
    for row in range(len(grid)):
        x, y, z = grid[row, first], grid[row, second], grid[row, 2]
        if hilbert:  # Skilling's transform
            for bit in range(depth - 1, 0, -1):
                low = (1 << bit) - 1
                x ^= low * (x >> bit & 1)
                swap = 0 if y >> bit & 1 else (x ^ y) & low
                x, y = x ^ swap ^ low * (y >> bit & 1), y ^ swap
                swap = 0 if z >> bit & 1 else (x ^ z) & low
                x, z = x ^ swap ^ low * (z >> bit & 1), z ^ swap
        code = 0
        for bit in range(depth):
            code |= ((x >> bit & 1) << 2 | (y >> bit & 1) << 1 | z >> bit & 1) << 3 * bit
        if hilbert:
            for doubling in range(6):
                code ^= code >> (1 << doubling)
        codes[row] = code
    return codes


@njit(cache=True, nogil=True)
def neighbour_pairs(keys: Ints, order: Ints) -> tuple[Ints, Ints, Ints]:
    """List the occupied neighbours of every voxel, grouped by their 27 offsets.

    Args:
        keys: From `keys_of`.
        order: The rows that sort them.

    Returns:
        Each pair's voxel and its neighbour, and how many pairs each offset has.
    """
    voxels, neighbours = np.empty(27 * len(keys), np.int64), np.empty(27 * len(keys), np.int64)
    counts, total, ranked = np.zeros(27, np.int64), 0, keys[order]
    for offset in range(27):
        step = ((offset // 9 - 1) * _SIDE + offset // 3 % 3 - 1) * _SIDE + offset % 3 - 1
        ahead = 0
        for rank in range(len(ranked)):
            while ahead < len(ranked) - 1 and ranked[ahead] < ranked[rank] + step:
                ahead += 1
            if ranked[ahead] == ranked[rank] + step:
                voxels[total], neighbours[total] = order[rank], order[ahead]
                counts[offset] += 1
                total += 1
    return voxels[:total], neighbours[:total], counts
