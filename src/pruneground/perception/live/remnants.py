"""Clear all of an object once a part of it is gone, and none of the rest is still seen.

A camera seldom sees through the whole place: a table hides some, or nothing lies behind in range.
"""

import numpy as np
from scipy.spatial import cKDTree

from pruneground.geometry.arrays import Ints
from pruneground.geometry.fusion.voxel_map import VoxelMap
from pruneground.perception.live.pairing import is_a_thing
from pruneground.perception.prepared import Building

_LEAST_GONE, _FEWEST_GONE = 0.12, 25  # of its points
_STILL_SEEN = 0.5  # for each point that is gone
_FLOOR = 0.04  # metres


def remnants(building: Building, numbers: Ints, voxels: VoxelMap) -> Ints:
    """Return the voxels that are left of such objects. `numbers` has each point's voxel."""
    is_gone, left = voxels.hits[numbers] == 0, [numbers[:0]]
    for room in building.rooms:
        doomed, staying = [], []
        for rows in (own.rows for own in room.objects if is_a_thing(own) and own.rows is not None):
            if (gone := is_gone[rows]).sum() >= max(_LEAST_GONE * len(rows), _FEWEST_GONE):
                times = voxels.times[numbers[rows]]
                is_seen = ~gone & (times >= np.median(times[gone]) - 1)
                if is_seen.sum() < _STILL_SEEN * gone.sum():
                    doomed.append(rows[~is_seen])
                    continue
            staying.append(rows)
        if doomed:
            own = numbers[np.setdiff1d(np.concatenate(doomed), np.concatenate([[], *staying]))]
            own = own[room.frame.to_room(voxels.points(own).xyz)[:, 2] > _FLOOR]
            left.append(_with_noise(own, voxels))
    return np.concatenate(left)


def _with_noise(own: Ints, voxels: VoxelMap) -> Ints:
    """Add the hidden voxels beside some shown ones, which would be shown in their place."""
    if not len(own):
        return own
    near = voxels.near(own)
    shown = near[voxels.shown[near]]
    nearest = cKDTree(voxels.cells_of(shown)).query(voxels.cells_of(near))[1]
    return near[np.isin(shown, own)[nearest] & (voxels.hits[near] > 0)]
