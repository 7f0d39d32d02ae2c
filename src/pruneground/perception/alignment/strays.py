"""Tell a scan from the points that lie far outside it."""

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, bounds, span_of
from pruneground.geometry.box import Box

_CELLS_ACROSS = 12
_LEAST_SHARE, _FEWEST_CELLS = 0.01, 12  # of a cluster that belongs to the scan
_ROOM_SHARE, _FEWEST_POINTS, _STRIDE = 0.05, 200, 25
_SLAB = 0.1  # metres
_SOLID_SHARE, _SOLID_COUNT = 0.03, 200  # of the usual slab's points; either makes a slab solid
_FRINGE = 0.3  # metres


def bulk(sample: Floats) -> Box:
    """Return the box around a scan's large clusters of points, in any unit."""
    cluster, cells, cell = _clusters(sample)
    is_large = cells >= np.clip(_LEAST_SHARE * cells.sum(), _FEWEST_CELLS, cells.max())
    # Rooms that lie far apart make the cells so wide that each fills only a few.
    distinct = cluster[np.unique(sample[::_STRIDE], axis=0, return_index=True)[1] * _STRIDE]
    counts = np.bincount(distinct, minlength=len(cells))
    is_large |= counts > max(_ROOM_SHARE * len(distinct), _FEWEST_POINTS / 2)
    low, high = bounds(sample[is_large[cluster]])
    return Box.between(low - cell, high + cell)


def largest_part(sample: Floats) -> Floats:
    """Return one cluster's points if the clusters are far apart, and otherwise all the points."""
    cluster = _clusters(sample)[0]
    part = sample[cluster == np.bincount(cluster).argmax()]
    is_apart = span_of(part) < span_of(sample) / 5
    return part if is_apart and len(part) > _ROOM_SHARE * len(sample) else sample


def _clusters(sample: Floats) -> tuple[Ints, Ints, float]:
    """Return each point's cluster, how many cells each cluster fills, and the width of a cell."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import cKDTree

    # Scanners write the same point for every missing return, which must not pass for the middle.
    few = np.unique(sample[:: len(sample) // 4000 + 1], axis=0)
    low, middle, high = np.quantile(few, [0.2, 0.5, 0.8], axis=0)
    cell = (high - low).max() / 0.6 / _CELLS_ACROSS
    if len(few) < _FEWEST_POINTS or not cell:
        return np.zeros(len(sample), int), np.ones(1, int), 0
    places = np.floor(((sample - middle) / cell).clip(-1e5, 1e5)).astype(np.int64)
    _, first, cell_of = np.unique(places @ [1 << 40, 1 << 20, 1], True, True)
    one, other = cKDTree(places[first]).query_pairs(2, np.inf, output_type="ndarray").T
    graph = coo_array((np.ones(len(one), bool), (one, other)), (len(first),) * 2)
    cluster = connected_components(graph, directed=False)[1]
    return cluster[cell_of], np.bincount(cluster), cell


def solid_extent(xyz: Floats) -> Box:
    """Return the box around a room in its own frame, without the haze of noise beyond its walls."""
    corners = []
    for column in xyz.T:
        start = column.min()
        counts = np.bincount(((column - start) / _SLAB).astype(np.int64))
        usual = np.median(counts[counts >= counts.mean() / 2])
        solid = np.flatnonzero(counts >= min(_SOLID_SHARE * usual, _SOLID_COUNT))
        corners.append(start + _SLAB * (solid[[0, -1]] + [0, 1]) + [-_FRINGE, _FRINGE])
    return Box.between(*np.transpose(corners))
