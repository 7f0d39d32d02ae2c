"""From a crop to the encoder's input."""

import numpy as np
from scipy.spatial import cKDTree

from pruneground.base.threads import thread_count
from pruneground.geometry.arrays import Floats, Ints, bounds, group_means
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import voxel_of_each

SPAN = 32.0  # metres that the bins cover
_NEIGHBOURS = 15


def cleaned(scan: Scan, bins: int) -> Scan:
    """Average the points by voxel and drop outliers, as SpatialLM does before inference."""
    edge = SPAN / bins
    # Its voxels are centred on the lowest corner.
    corner = bounds(scan.xyz)[0] - edge / 2
    _, voxels = np.unique(
        voxel_of_each(np.vstack([corner, scan.xyz]), edge)[1:], return_inverse=True
    )
    xyz = group_means(voxels, scan.xyz)
    rgb = None if scan.rgb is None else group_means(voxels, scan.rgb).astype(np.uint8)
    if len(xyz) <= _NEIGHBOURS:
        return Scan(xyz, rgb)
    spread = cKDTree(xyz).query(xyz, _NEIGHBOURS, workers=thread_count())[0].mean(axis=1)
    kept = spread < spread.mean() + 2 * spread.std(ddof=1)
    return Scan(xyz, rgb).select(kept if kept.any() else ~kept)


def encoder_input(scan: Scan, bins: int) -> tuple[Floats, Floats, Ints]:
    """Keep each voxel's first point.

    Returns:
        (N, 9) grid coordinates, metres from the origin, and colours from -1 to 1. That origin.
        The rows of `scan` that were kept.
    """
    origin = bounds(scan.xyz)[0]
    xyz = scan.xyz - origin
    grid = np.minimum(np.floor(xyz / (SPAN / bins)), bins - 1)
    rows = np.unique(grid @ [bins**2, bins, 1], return_index=True)[1]
    rgb = np.zeros((len(rows), 3)) if scan.rgb is None else scan.rgb[rows]
    return np.c_[grid[rows], xyz[rows], rgb / 127.5 - 1].astype(np.float32), origin, rows
