"""Detect objects anew around the places in a room that changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.surface import VOXEL
from pruneground.perception.detection.closely import EDGE, things_around
from pruneground.perception.live.pairing import SAME, is_a_thing, overlaps
from pruneground.perception.prepared import PreparedScan

_CELL, _MARGIN = 0.32, 0.6  # metres
_NEAR = 0.1  # metres from a changed block's middle, within which an object is affected
_GROWN = 0.15  # changed voxels for each of an object's points, from which all of it is looked at
_REPEAT = 0.5  # IoU


class Changes(NamedTuple):
    """The middles of the blocks that changed, and how many voxels did in each."""

    xyz: Floats
    counts: Ints

    def at(self, item: SceneObject) -> int:
        return int(self.counts[item.box.contains(self.xyz, _NEAR)].sum())


def windows(room: PreparedScan, changes: Changes) -> list[Box]:
    """Return rectangles around the changes, which are in the room's frame."""
    if not len(changes.xyz):
        return []
    grown = (
        item.box
        for item in room.objects
        if is_a_thing(item) and item.rows is not None and changes.at(item) > _GROWN * len(item.rows)
    )
    corners = [np.linspace(box.low, box.high, 20) for box in grown]
    xyz = np.vstack([changes.xyz, *corners])
    cells = tuple(((xyz - xyz.min(axis=0))[:, :2] / _CELL).astype(int).T)
    grid = np.zeros([own.max() + 1 for own in cells], bool)
    grid[cells] = True
    parts, count = ndimage.label(ndimage.maximum_filter(grid, 3))
    around = (Box.around(xyz[parts[cells] == part + 1]) for part in range(count))
    return [Box(box.center, box.size + 2 * _MARGIN) for box in around]


def looked_again(
    room: PreparedScan, window: Box, changes: Changes, models: Models
) -> tuple[list[SceneObject], list[SceneObject]]:
    """Return the room's objects that a window's changes affect, and what is detected for them."""
    reach = window.reach[:2]
    is_whole = np.maximum(window.center - room.layout.low, room.layout.high - window.center)
    is_whole = (is_whole[:, :2] < reach - EDGE).all(axis=1)
    old = [
        item
        for item, whole in zip(room.objects, is_whole, strict=True)
        if whole and item.rows is not None and changes.at(item)
    ]
    found = things_around(room, window.center, reach, models, VOXEL)
    return old, [*_news(found, old, room, changes)]


def _news(
    found: list[SceneObject], old: list[SceneObject], room: PreparedScan, changes: Changes
) -> Iterator[SceneObject]:
    staying = [item for item in room.objects if item not in old]
    scores = np.array([item.score for item in staying])
    columns = zip(found, overlaps(found, old), overlaps(found, staying), strict=True)
    for item, with_old, with_staying in columns:
        is_affected = changes.at(item) or (with_old > SAME).any()
        is_repeat = ((with_staying > _REPEAT) & (scores > item.score / 2)).any()
        if is_affected and not is_repeat and room.room.contains(item.box.center[None], _NEAR)[0]:
            yield item
