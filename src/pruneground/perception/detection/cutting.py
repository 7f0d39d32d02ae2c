"""Cut a surface into small patches that rarely span two objects (Felzenszwalb and Huttenlocher)."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.surface import Surface

LINKS = 8  # nearest neighbours that count as touching
_LONGEST_LINK, _LONGEST_SPARSE_LINK = 0.12, 0.4  # metres
_COLOUR_WEIGHT = 0.6
_TOLERANCE = 0.3
_SMALLEST = 6  # voxels
# Without a cap, a door or a picture would vanish into one patch with its wall.
_WIDEST = 23  # voxels


def cut(surface: Surface) -> tuple[Ints, Floats]:
    """Return each voxel's patch, and each link's (N, LINKS, 3) bend, step and colour change."""
    changes = _link_changes(surface.xyz, surface.normals, surface.rgb, surface.neighbours)
    costs = (changes @ np.array([1, 0.3, _COLOUR_WEIGHT], np.float32)).ravel()
    # 16-bit keys get NumPy's radix sort.
    order = np.argsort((np.sqrt(costs / 4) * 65535).astype(np.uint16), kind="stable")
    longest = np.clip(1.6 * surface.distances[:, 3:4], _LONGEST_LINK, _LONGEST_SPARSE_LINK)
    order = order[(surface.distances[:, :LINKS] < longest).ravel()[order]]
    ends = surface.neighbours[:, :LINKS].ravel()[order]
    # In a sparse scan, a few points are all that there is of a small thing.
    weights = np.clip(surface.areas / 0.003, 1, 2)
    roots = _join(order // LINKS, ends, costs[order], surface.xyz / surface.voxel, weights)
    return np.unique(roots, return_inverse=True)[1], changes


@njit(cache=True, nogil=True, fastmath=True)
def _link_changes(xyz: Floats, normals: Floats, rgb: Floats, neighbours: Ints) -> Floats:
    changes = np.empty((len(xyz), LINKS, 3), np.float32)
    for row in range(len(xyz)):
        for link in range(LINKS):
            other = neighbours[row, link]
            agreement = rise = other_rise = length = colour = 0.0
            for axis in range(3):
                offset = xyz[other, axis] - xyz[row, axis]
                agreement += normals[row, axis] * normals[other, axis]
                rise += offset * normals[row, axis]
                other_rise += offset * normals[other, axis]
                length += offset * offset
                colour += (rgb[row, axis] - rgb[other, axis]) ** 2
            changes[row, link, 0] = abs(1 - abs(agreement))
            changes[row, link, 1] = (rise * rise + other_rise * other_rise) / (length + 1e-12)
            changes[row, link, 2] = colour**0.5
    return changes


@njit(cache=True, nogil=True)
def _root(parents: Ints, node: int) -> int:
    """Follow a union-find forest to the root, shortening the path."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True)
def _join(starts: Ints, ends: Ints, costs: Floats, low: Floats, sizes: Floats) -> Ints:
    parents, high = np.arange(len(low)), low.copy()
    limits = np.full(len(low), _TOLERANCE)
    for absorbing_crumbs in range(2):
        for link in range(len(costs)):
            one, other = _root(parents, starts[link]), _root(parents, ends[link])
            if one == other:
                continue
            if absorbing_crumbs:
                if min(sizes[one], sizes[other]) >= _SMALLEST:
                    continue
            elif costs[link] > min(limits[one], limits[other]):
                continue
            width = 0.0
            for axis in range(3):
                top = max(high[one, axis], high[other, axis])
                width = max(width, top - min(low[one, axis], low[other, axis]))
            if width > _WIDEST and not absorbing_crumbs:
                continue
            parents[other] = one
            sizes[one] += sizes[other]
            limits[one] = costs[link] + _TOLERANCE / sizes[one]
            for axis in range(3):
                low[one, axis] = min(low[one, axis], low[other, axis])
                high[one, axis] = max(high[one, axis], high[other, axis])
    for node in range(len(parents)):
        parents[node] = _root(parents, node)
    return parents
