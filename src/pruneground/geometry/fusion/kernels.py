"""The loops over voxels. A block is 8 by 8 by 8 of them, and has one row of each array."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.geometry.fusion.voxel_map import CLOSE

_MOST_HITS, _AVERAGED = 10**8, 7  # frames that the newest one is weighed against
_WEAK, _OUTWEIGHED = 6, 25  # hits, and how many times as many make those mere noise
_JUST_HIT = 255
_SLACK = 0.02  # of the depth, since its error grows with it


@njit(cache=True, nogil=True)
def accumulate(
    numbers: Ints, seen: Bytes, weights: Ints, hits: Ints, misses: Bytes, values: Bytes
) -> None:
    """Count each of the numbered voxels once, and move its values towards those `seen`."""
    for row, number in enumerate(numbers):
        if misses[number] != _JUST_HIT:
            misses[number] = _JUST_HIT
            new = weights[row]
            old = min(np.int64(hits[number]), _AVERAGED * new)
            hits[number] = min(hits[number] + new, _MOST_HITS)
            for column in range(6):
                mixed = values[number, column] * old + seen[row, column] * new
                values[number, column] = np.float32(mixed) / np.float32(old + new) + 0.5
    for number in numbers:
        misses[number] = 0


@njit(cache=True, nogil=True)
def free_depths(depth: Floats, step: int, reach: int) -> Floats:
    """Return how far each cell of `step` pixels is surely empty; 0 where that is unknown.

    That is the least depth around it, so that an error in the pose wears no edge away. It needs
    readings on all four sides, or a floor would wear away between a lidar's rings.
    """
    height, width = depth.shape[0] // step, depth.shape[1] // step
    least = np.full((height + 2 * reach, width + 2 * reach), np.inf, np.float32)
    for down in range(height * step):
        for across in range(width * step):
            y, x = down // step + reach, across // step + reach
            if depth[down, across] > 0:
                least[y, x] = min(least[y, x], depth[down, across])
    free = np.zeros((height, width), np.float32)
    for down in range(height):
        for across in range(width):
            nearest = above = below = left = right = np.inf
            for y in range(2 * reach + 1):
                for x in range(2 * reach + 1):
                    value = least[down + y, across + x]
                    nearest = min(nearest, value)
                    above = min(above, value if y < reach else np.inf)
                    below = min(below, value if y > reach else np.inf)
                    left = min(left, value if x < reach else np.inf)
                    right = min(right, value if x > reach else np.inf)
            if max(above, below, left, right) < np.inf:
                free[down, across] = nearest
    return free


@njit(cache=True, nogil=True, fastmath=True)
def carve(
    blocks: Ints,
    corners: Ints,
    projection: Floats,
    free: Floats,
    margin: float,
    hits: Ints,
    misses: Bytes,
    times: Ints,
    now: int,
) -> Mask:
    """Empty the voxels that are seen through, and mark the `blocks` that lost some.

    `projection` takes a voxel's place in the grid to its depth times (across, down, 1) in `free`.
    """
    lost, (height, width) = np.zeros(len(blocks), np.bool_), free.shape
    p = projection
    for place, block in enumerate(blocks):
        for cell in range(512):
            number = block * 512 + cell
            if hits[number] == 0:
                continue
            x, y = corners[block, 0] + (cell >> 6), corners[block, 1] + (cell >> 3 & 7)
            z = corners[block, 2] + (cell & 7)
            depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
            if depth < margin:
                continue
            across = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth
            down = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth
            is_framed = 0 <= across < width and 0 <= down < height
            if is_framed and depth * (1 + _SLACK) + margin < free[int(down), int(across)]:
                misses[number] += 1  # what several frames saw, two in a row must see through
                if misses[number] > 1 or hits[number] <= CLOSE:
                    hits[number] = misses[number] = 0
                    times[number], lost[place] = now, True
    return lost


@njit(cache=True, nogil=True)
def surfaces(around: Ints, hits: Ints, shown: Mask, values: Bytes) -> Mask:
    """Mark each block's voxels that are on a surface, and move the new ones to its middle.

    Args:
        around: (blocks, 3, 3, 3) each block with its neighbours; -1 for none.
    """
    kept = np.zeros((len(around), 512), np.bool_)
    near, profiles = np.empty((12, 12, 12), np.int32), np.empty((3, 5), np.float32)
    for place in range(len(around)):
        _gather_hits(around[place], hits, near)
        for cell in range(512):
            axis = _crest(near, cell, profiles)
            kept[place, cell], number = axis >= 0, around[place, 1, 1, 1] * 512 + cell
            if axis >= 0 and not shown[number]:
                below, own, above = profiles[axis, 1], profiles[axis, 2], profiles[axis, 3]
                moved = values[number, axis] + 220 * (above - below) / (above + own + below)
                values[number, axis] = min(max(moved, 0), 255)
    return kept


@njit(cache=True, nogil=True)
def differences(around: Ints, hits: Ints, shown: Mask) -> Ints:
    """Count each block's voxels that came or went. A shift of one or two is only noise."""
    counts, profiles = np.zeros(len(around), np.int64), np.empty((3, 5), np.float32)
    near, was = np.empty((12, 12, 12), np.int32), np.empty((12, 12, 12), np.int32)
    for place in range(len(around)):
        _gather_hits(around[place], hits, near)
        _gather(around[place], shown, was)
        for cell in range(512):
            x, y, z = _place_of(cell)
            if was[x, y, z] and not near[x, y, z]:
                counts[place] += not _is_any(near, x, y, z, 1)
            elif near[x, y, z] and not was[x, y, z] and not _is_any(was, x, y, z, 1):
                counts[place] += not _is_any(was, x, y, z, 2) and _crest(near, cell, profiles) >= 0
    return counts


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _crest(near: Ints, cell: int, profiles: Floats) -> int:
    """Return the axis across a voxel's surface, or -1 if it is only the noise beside one.

    Noise spreads a surface over several voxels, and the one that is hit most stands for it.
    `profiles` gets the hits along each axis.
    """
    x, y, z = _place_of(cell)
    if near[x, y, z] == 0:
        return -1
    axis, least = 0, np.inf
    for step in range(5):
        along_x = along_y = along_z = 0
        for i in range(-1, 2):
            for j in range(-1, 2):
                along_x += _at(near, x + step - 2, y + i, z + j)
                along_y += _at(near, x + i, y + step - 2, z + j)
                along_z += _at(near, x + i, y + j, z + step - 2)
        profiles[0, step], profiles[1, step], profiles[2, step] = along_x, along_y, along_z
    for own in range(3):
        total = first = second = 0.0
        for step in range(5):
            total, first = total + profiles[own, step], first + profiles[own, step] * step
            second += profiles[own, step] * step * step
        spread = second / total - (first / total) ** 2
        if spread < least:
            axis, least = own, spread
    i, j, k, middle = int(axis == 0), int(axis == 1), int(axis == 2), profiles[axis, 2]
    if max(profiles[axis, 0], profiles[axis, 4], profiles[axis, 1], profiles[axis, 3]) > 4 * middle:
        return -1
    is_below = profiles[axis, 3] > middle and near[x + i, y + j, z + k] > 0
    is_above = profiles[axis, 1] > middle and near[x - i, y - j, z - k] > 0
    return -1 if is_below or is_above else axis


@njit(cache=True, nogil=True)
def _gather_hits(around: Ints, hits: Ints, padded: Ints) -> None:
    """Leave out what was only glimpsed from afar, beside something that was seen well."""
    most = np.uint32(0)
    for block in around.ravel():
        if block >= 0:
            own = hits[block * 512 : block * 512 + 512]
            for cell in range(512):
                most = max(most, own[cell])
    _gather(around, hits, padded)
    flat, least = padded.reshape(-1), min(most // _OUTWEIGHED + 1, _WEAK)
    for cell in range(len(flat)):
        flat[cell] *= flat[cell] >= least


@njit(cache=True, nogil=True)
def _gather(around: Ints, voxels: Ints | Mask, padded: Ints) -> None:
    """Copy a block with two voxels of each neighbour."""
    for x in range(12):
        for y in range(12):
            row = (x + 6 & 7) << 6 | (y + 6 & 7) << 3
            for part in range(3):
                block = around[x + 6 >> 3, y + 6 >> 3, part]
                for z in range(max(8 * part - 6, 0), min(8 * part + 2, 12)):
                    number = np.uint64(block * 512 + row + (z + 6 & 7))
                    padded[x, y, np.uint64(z)] = voxels[number] if block >= 0 else 0


@njit(cache=True, nogil=True, inline="always")
def _place_of(cell: int) -> tuple[int, int, int]:
    return (cell >> 6) + 2, (cell >> 3 & 7) + 2, (cell & 7) + 2


@njit(cache=True, nogil=True, inline="always")
def _at(padded: Ints, x: int, y: int, z: int) -> int:
    # Unsigned indices spare Numba its check for negative ones.
    return padded[np.uint64(x), np.uint64(y), np.uint64(z)]


@njit(cache=True, nogil=True)
def _is_any(padded: Ints, x: int, y: int, z: int, reach: int) -> bool:
    for i in range(x - reach, x + reach + 1):
        for j in range(y - reach, y + reach + 1):
            for k in range(z - reach, z + reach + 1):
                if _at(padded, i, j, k):
                    return True
    return False
