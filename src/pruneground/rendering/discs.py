"""Turn points into discs that close the gaps between them.

Neighbours come from a hashed grid, which is several times faster here than a KD-tree.
"""

from functools import partial

import numpy as np
from numba import njit

from pruneground.base.threads import in_parallel, thread_count
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.planes import fit_plane

_ENOUGH = 7  # neighbours to fit a plane to
_OVERLAP = 4.5  # discs that cover an average spot
_FARTHEST = 0.2  # metres


@njit(cache=True, nogil=True)
def voxel_means(xyz: Floats, rgb: Floats, low: Floats, voxel: float) -> tuple[Floats, Floats]:
    """Return the mean position and colour in each occupied voxel."""
    slots = 1 << int(np.log2(len(xyz)) + 2)
    owners, keys = np.full(slots, -1, np.int32), np.empty(len(xyz), np.int64)
    sums, used = np.zeros((len(xyz), 7), np.float32), 0
    for point in range(len(xyz)):
        x, y, z = _cell(xyz, point, low, voxel)
        key, slot = (x << 42) + (y << 21) + z, (_column(x, y) + z) & (slots - 1)
        while owners[slot] >= 0 and keys[owners[slot]] != key:
            slot = (slot + 7919) & (slots - 1)
        if owners[slot] < 0:
            owners[slot], keys[used] = used, key
            used += 1
        row = owners[slot]
        sums[row, 6] += 1
        for axis in range(3):
            sums[row, axis] += (xyz[point, axis] - sums[row, axis]) / sums[row, 6]
            sums[row, 3 + axis] += (rgb[point, axis] - sums[row, 3 + axis]) / sums[row, 6]
    return sums[:used, :3].copy(), sums[:used, 3:6].copy()


def fit_discs(xyz: Floats, low: Floats, voxel: float) -> tuple[Floats, Floats]:
    """Return a normal and a radius for each of these points, of which a voxel holds at most one."""
    normals, radii = np.empty((len(xyz), 3), np.float32), np.empty(len(xyz), np.float32)
    lonely, reach = np.ones(len(xyz), bool), 4.5 * voxel
    while lonely.any():
        # Points with too few neighbours look twice as far in the next round.
        mask, starts, order = _sorted_by_cell(xyz, low, reach)
        fit = partial(
            _fit, xyz, low, reach, mask, starts, xyz.take(order, 0), normals, radii, lonely
        )
        in_parallel(fit, np.array_split(order[lonely[order]], thread_count()))
        if reach > _FARTHEST:
            break
        reach *= 2
    # A lone point's neighbours are far off, which says nothing about the surface around it.
    usual = float(np.median(radii[:: len(radii) // 2000 + 1]))
    return normals, np.minimum(radii, min(2.5 * usual, _FARTHEST))


@njit(cache=True, nogil=True, inline="always")
def _cell(xyz: Floats, point: int, low: Floats, size: float) -> tuple[int, int, int]:
    return (
        int((xyz[point, 0] - low[0]) / size),
        int((xyz[point, 1] - low[1]) / size),
        int((xyz[point, 2] - low[2]) / size),
    )


@njit(cache=True, nogil=True, inline="always")
def _column(x: int, y: int) -> int:
    """Return where a column of cells starts. Its cells follow each other, from the bottom up."""
    return x * 73856093 + y * 19349663


@njit(cache=True, nogil=True)
def _sorted_by_cell(xyz: Floats, low: Floats, size: float) -> tuple[int, Ints, Ints]:
    """Return the hash's mask, where each bucket starts, and the rows in that order."""
    mask = (1 << int(np.log2(len(xyz)) + 1)) - 1
    buckets = np.empty(len(xyz), np.int32)
    for point in range(len(xyz)):
        x, y, z = _cell(xyz, point, low, size)
        buckets[point] = (_column(x, y) & mask) + z + 1
    starts = np.zeros(mask + int((xyz[:, 2].max() - low[2]) / size) + 5, np.int32)
    for bucket in buckets:
        starts[bucket] += 1
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    order = np.empty(len(xyz), np.uint32)
    for point, bucket in enumerate(buckets):
        starts[bucket] -= 1
        order[starts[bucket]] = point
    return mask, starts, order


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit(
    xyz: Floats,
    low: Floats,
    reach: float,
    mask: int,
    starts: Ints,
    ordered: Floats,
    normals: Floats,
    radii: Floats,
    lonely: Mask,
    rows: Ints,
) -> None:
    """Fit these rows' discs to the points within reach. Mark those that had too few."""
    near = np.empty((3, 1024), np.float32)
    for row in rows:
        cx, cy, cz = _cell(xyz, row, low, reach)
        px, py, pz = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        count = 0
        for column in range(9):
            bucket = (_column(cx + column // 3 - 1, cy + column % 3 - 1) & mask) + cz
            for other in range(np.uint64(starts[bucket]), np.uint64(starts[bucket + 3])):
                x, y, z = ordered[other, 0] - px, ordered[other, 1] - py, ordered[other, 2] - pz
                # Writing first and counting after avoids a branch that is hard to predict.
                near[0, count & 1023], near[1, count & 1023], near[2, count & 1023] = x, y, z
                count += x * x + y * y + z * z < reach * reach
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for other in range(min(count, 1024)):
            x, y, z = near[0, other], near[1, other], near[2, other]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        normals[row, 0], normals[row, 1], normals[row, 2], _ = fit_plane(
            count, sx, sy, sz, xx, yy, zz, xy, xz, yz
        )
        radii[row], lonely[row] = reach * (_OVERLAP / count) ** 0.5, count < _ENOUGH
