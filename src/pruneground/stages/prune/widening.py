"""Undo a pruner's mistake before the later stages inherit it."""

import numpy as np

from pruneground.geometry.arrays import Mask
from pruneground.geometry.region import Region
from pruneground.prepare.prepared import PreparedScan
from pruneground.stages import Query


def widened(region: Region, scan: PreparedScan, query: Query, plausible: Mask) -> Region:
    """Apply the size rules to a region. If it holds no `plausible` object, take them all in."""
    layout = scan.layout
    region = Region.over(region.low, region.high, scan.room)
    if not plausible.any() or region.covers(layout.centers[plausible]).any():
        return region
    query.notes.append(f"The region held no {query.parse.target_name}, so it was widened.")
    corners = np.vstack([region.low, region.high, layout.low[plausible], layout.high[plausible]])
    return Region.over(corners.min(axis=0), corners.max(axis=0), scan.room)
