"""Merge patches into a tree by average linkage. Every node of the tree is a candidate object."""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Floats, Ints
from pruneground.perception.detection.cutting import find_root
from pruneground.perception.detection.patches import Patches

_UNTOUCHED_WEIGHT = 0.3
_LEAST_AFFINITY = 0.02


class Candidates(NamedTuple):
    """The nodes of the merge tree. Node `i` holds the patches `order[spans[i, 0]:spans[i, 1]]`.

    Attributes:
        order: (P,) patches, arranged so that each node is one run.
        spans: (C, 2) each node's run.
        corners: (C, 2, 3) the low and high corner of each node's box.
        lifetimes: (C, 2) the affinities at which each node formed and was absorbed.
    """

    order: Ints
    spans: Ints
    corners: Floats
    lifetimes: Floats


def merge(patches: Patches, affinities: Floats) -> Candidates:
    """Build the tree from (P, TOUCHING) chances that two touching patches are one object."""
    count = len(patches.centers)
    one = np.repeat(np.arange(count), patches.touching.shape[1])
    other = patches.touching.ravel()
    weights = np.where(patches.seams[..., 0].ravel() > 0, 1, _UNTOUCHED_WEIGHT)
    pairs, pair_of = np.unique(
        np.minimum(one, other) * count + np.maximum(one, other), return_inverse=True
    )
    ends = np.stack(np.divmod(pairs, count), axis=1).ravel()
    totals, weights = (
        np.bincount(pair_of, w).astype(float) for w in (weights * affinities.ravel(), weights)
    )
    children, births = _link(count, ends, totals, weights)

    corners = np.zeros((count + len(children), 2, 3), np.float32)
    corners[:count, 0], corners[:count, 1] = patches.low, patches.high
    lifetimes = np.zeros((len(corners), 2), np.float32)
    lifetimes[:, 0] = np.r_[np.ones(count), births]
    lifetimes[children, 1] = births[:, None]
    starts, sizes = _arrange(children, corners)
    return Candidates(np.argsort(starts[:count]), np.c_[starts, starts + sizes], corners, lifetimes)


@njit(cache=True, nogil=True)
def _link(count: int, ends: Ints, totals: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Join the closest clusters until none is close. Edge `e` has ends `2e` and `2e + 1`."""
    parents = np.arange(2 * count)
    first_end = np.full(2 * count, -1)
    next_end = np.full(len(ends), -1)
    for end in range(len(ends)):
        next_end[end] = first_end[ends[end]]
        first_end[ends[end]] = end
    queue = [(-totals[edge] / weights[edge], edge) for edge in range(len(totals))]
    heapq.heapify(queue)
    children, births = np.zeros((count, 2), np.int64), np.zeros(count)
    seen_by, edge_to = np.full(2 * count, -1), np.full(2 * count, -1)
    node = count
    while queue:
        key, edge = heapq.heappop(queue)
        if -key < _LEAST_AFFINITY:
            break
        one, other = find_root(parents, ends[2 * edge]), find_root(parents, ends[2 * edge + 1])
        if one == other or weights[edge] == 0 or key != -totals[edge] / weights[edge]:
            continue
        children[node - count, 0], children[node - count, 1] = one, other
        births[node - count] = -key
        parents[one] = parents[other] = node
        for child in (one, other):
            following = first_end[child]
            while following >= 0:
                end, following = following, next_end[following]
                edge, neighbour = end // 2, find_root(parents, ends[end ^ 1])
                if neighbour == node or weights[edge] == 0:
                    continue
                if seen_by[neighbour] == node:
                    kept = edge_to[neighbour]
                    totals[kept] += totals[edge]
                    weights[kept] += weights[edge]
                    weights[edge] = 0
                    heapq.heappush(queue, (-totals[kept] / weights[kept], kept))
                else:
                    seen_by[neighbour], edge_to[neighbour] = node, edge
                    next_end[end] = first_end[node]
                    first_end[node] = end
        node += 1
    return children[: node - count], births[: node - count]


@njit(cache=True, nogil=True)
def _arrange(children: Ints, corners: Floats) -> tuple[Ints, Ints]:
    """Fill in the boxes of merged nodes, and return where each node's run starts and its length."""
    count = len(corners) - len(children)
    sizes = np.ones(len(corners), np.int64)
    for node in range(count, len(corners)):
        one, other = children[node - count, 0], children[node - count, 1]
        sizes[node] = sizes[one] + sizes[other]
        for axis in range(3):
            corners[node, 0, axis] = min(corners[one, 0, axis], corners[other, 0, axis])
            corners[node, 1, axis] = max(corners[one, 1, axis], corners[other, 1, axis])
    starts = np.full(len(corners), -1)
    used = 0
    for node in range(len(corners) - 1, -1, -1):
        if starts[node] < 0:
            starts[node] = used
            used += sizes[node]
        if node >= count:
            one, other = children[node - count, 0], children[node - count, 1]
            starts[one], starts[other] = starts[node], starts[node] + sizes[one]
    return starts, sizes
