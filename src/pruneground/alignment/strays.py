"""Tell a scan from the points that lie far outside it."""

import numpy as np

from pruneground.geometry.arrays import Floats, bounds
from pruneground.geometry.box import Box

_CELLS_ACROSS = 12
_LEAST_SHARE, _FEWEST_CELLS = 0.01, 12  # of a cluster that belongs to the scan
_SLAB = 0.1  # metres
_SOLID_SHARE, _SOLID_COUNT = 0.03, 200  # of the usual slab's points; either makes a slab solid
_FRINGE = 0.3  # metres


def bulk(sample: Floats) -> Box:
    """Return the box around a scan's large clusters of points, in any unit."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import cKDTree

    # Scanners write the same point for every missing return, which must not pass for the middle.
    few = np.unique(sample[:: len(sample) // 4000 + 1], axis=0)
    low, middle, high = np.quantile(few, [0.2, 0.5, 0.8], axis=0)
    cell = (high - low).max() / 0.6 / _CELLS_ACROSS
    if len(few) < 200 or not cell:
        return Box.around(sample)
    places = np.floor(((sample - middle) / cell).clip(-1e5, 1e5)).astype(np.int64)
    _, first, cell_of = np.unique(places @ [1 << 40, 1 << 20, 1], True, True)
    one, other = cKDTree(places[first]).query_pairs(2, np.inf, output_type="ndarray").T
    graph = coo_array((np.ones(len(one), bool), (one, other)), (len(first),) * 2)
    cluster = connected_components(graph, directed=False)[1]
    cells = np.bincount(cluster)
    is_large = cells >= min(max(_LEAST_SHARE * len(first), _FEWEST_CELLS), cells.max())
    low, high = bounds(sample[is_large[cluster[cell_of]]])
    return Box.between(low - cell, high + cell)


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
