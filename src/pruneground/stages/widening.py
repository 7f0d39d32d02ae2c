"""Undo a pruner's mistake before the later stages inherit it."""

from collections.abc import Sequence

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box, shared_volume
from pruneground.geometry.region import Region
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Query

_LIKELY = 0.15  # the chance of the target's kind from which an object is not to be cut
_TOUCHED, _HELD = 0.15, 0.95  # of an object's footprint
_RIVAL = 0.7  # of the largest such share


def widened(region: Region, scan: PreparedScan, query: Query) -> Region:
    """If a region holds no plausible target, take them all in."""
    plausible = query.plausible
    if not plausible.any() or region.covers(scan.layout.centers[plausible]).any():
        return region
    query.note(f"The region held no {query.parse.target_name}, so it was widened.")
    return _grown(region, scan, plausible)


def holding(region: Region, scan: PreparedScan, boxes: Sequence[Box]) -> Region:
    """Take in what a grounder found beyond the region."""
    beyond = [own for own in boxes if not region.reached_by(own.low[None], own.high[None])[0]]
    return _around(region, scan, *(own.corners() for own in beyond)) if beyond else region


def uncut(region: Region, scan: PreparedScan, query: Query) -> Region:
    """Take in the rest of each likely target that a region cuts through."""
    low, high = scan.layout.low[:, :2] - 0.01, scan.layout.high[:, :2] + 0.01
    inside = shared_volume(low, high, region.low[:2], region.high[:2]) / (high - low).prod(axis=1)
    inside *= query.kinds >= _LIKELY
    # A box that is tight around one chair clips the next, which it does not mean.
    cut = (inside > max(_TOUCHED, _RIVAL * inside.max(initial=0))) & (inside < _HELD)
    if not cut.any():
        return region
    query.note(
        f"The region cut through what may be the {query.parse.target_name}, so it was grown."
    )
    return _grown(region, scan, cut)


def _grown(region: Region, scan: PreparedScan, objects: Mask) -> Region:
    return _around(region, scan, scan.layout.low[objects], scan.layout.high[objects])


def _around(region: Region, scan: PreparedScan, *points: Floats) -> Region:
    corners = np.vstack([region.low, region.high, *points])
    return Region.over(corners.min(axis=0), corners.max(axis=0), scan.room)
