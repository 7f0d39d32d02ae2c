"""Find a free place of some size: on an object, or on the floor beside one."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.floor import LEVEL, ROBOT_HEIGHT
from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import SceneObject
from pruneground.language.relations import Relation
from pruneground.perception.prepared import PreparedScan

_CELL = 0.02  # metres
_ON_TOP, _ON_THE_FLOOR = (0.2, 0.2), (0.5, 0.5)  # metres, unless a size is stated
_FLAT, _HEADROOM = 0.025, 0.25  # metres above a top: what is part of it, and what must be clear
_SOFT = ("armchair", "bed", "couch", "mattress", "ottoman", "sofa chair")
_NEAR = 0.7  # metres from the best place
_LEAST_TOP = 0.4  # of the largest level surface, for a higher one to count
_WIDEST = 6.0  # metres that are searched, from the anchor's middle
_TURNS = {Relation.FRONT: 0, Relation.RIGHT: 1, Relation.BEHIND: 2, Relation.LEFT: 3}


def free_spot(
    room: PreparedScan,
    relation: Relation,
    anchors: Sequence[SceneObject],
    size: tuple[float, float] | None,
) -> Box | None:
    """Return a flat box in the room frame, turned like the first anchor."""
    assert room.points is not None
    box, is_on = anchors[0].box, relation == Relation.ON
    is_on_top = is_on and anchors[0].label != "floor"
    sides = np.array(size or (_ON_TOP if is_on_top else _ON_THE_FLOOR))
    if sides.max() > room.room.size.max():
        return None
    center = np.r_[np.mean([own.box.center[:2] for own in anchors], axis=0), 0]
    half = np.minimum(box.size[:2] / 2, _WIDEST) * (relation != Relation.BETWEEN)
    reach = half + (0 if is_on or relation == Relation.UNDER else sides.max() + _NEAR)
    column = Box(center, np.r_[2 * reach, 2 * room.room.size[2]], box.rotation)
    xyz = (room.points.xyz[column.rows_within(room.points.xyz, 0)] - center) @ box.rotation
    if not len(xyz):
        return None
    is_soft = anchors[0].label in _SOFT  # whose back may have a top too
    height = _top(xyz, box, 1 if is_soft else _LEAST_TOP) if is_on_top else 0
    headroom = _HEADROOM if is_on_top or relation == Relation.UNDER else ROBOT_HEIGHT
    flat = _FLAT if is_on_top and not is_soft else LEVEL
    is_free = _free(xyz - [0, 0, height], reach, flat, headroom)
    places = (np.indices(is_free.shape).transpose(1, 2, 0) + 0.5) * _CELL - reach
    best = None
    for own in (sides, sides[::-1]):
        if is_on:  # as far as can be from edges and other things
            costs = -ndimage.distance_transform_edt(np.pad(is_free, 1))[1:-1, 1:-1]
        else:
            costs = _costs(places, relation, half, own, _front(anchors[0], room.room))
        cells = (np.ceil(own / _CELL - 1e-6) // 2 * 2 + 1).astype(int)
        fits = ndimage.minimum_filter(is_free, cells, mode="constant") & (costs < _NEAR)
        if fits.any() and (best is None or costs[fits].min() < best[0]):
            best = costs[fits].min(), places[fits][costs[fits].argmin()], own
    if best is None:
        return None
    middle = center + box.rotation @ np.r_[best[1], height + _CELL / 2]
    return Box(middle, np.r_[best[2], _CELL], box.rotation)


def _top(xyz: Floats, box: Box, least: float) -> float:
    """Return the height of the highest large level surface: a table's top, or a chair's seat."""
    xyz = xyz[(xyz[:, 2] > box.low[2] + box.size[2] / 4) & (xyz[:, 2] < box.high[2] + _FLAT)]
    if not len(xyz):
        return float(box.high[2])
    levels = np.unique(np.floor(xyz / [0.05, 0.05, _CELL]).astype(int), axis=0)[:, 2]
    areas = np.convolve(np.bincount(levels - levels.min()), [1, 1])
    is_peak = areas == ndimage.maximum_filter(areas, 7)
    height = (np.flatnonzero(is_peak & (areas >= least * areas.max()))[-1] + levels.min()) * _CELL
    return float(np.median(xyz[np.abs(xyz[:, 2] - height) <= _CELL + 1e-6, 2]))


def _free(xyz: Floats, reach: Floats, flat: float, headroom: float) -> Mask:
    """Mark the cells where height 0 was scanned, with nothing above it."""
    shape = (2 * reach / _CELL).astype(int) + 1
    is_scanned, is_taken = np.zeros((2, *shape), bool)
    cells, heights = ((xyz[:, :2] + reach) / _CELL).astype(int), xyz[:, 2]
    is_scanned[*cells[np.abs(heights) <= flat].T] = True
    is_taken[*cells[(heights > flat) & (heights < headroom)].T] = True
    # Points are further apart than cells, on a surface and on what lies on it.
    is_scanned, is_taken = (
        ndimage.grey_closing(np.pad(own, 7), 7)[7:-7, 7:-7] for own in (is_scanned, is_taken)
    )
    return np.asarray(is_scanned & ~is_taken)


def _front(item: SceneObject, room: Box) -> Floats:
    """Return the one of a box's own axes that points out of its front, or else into the room."""
    inward = (room.center - item.box.center)[:2]
    way = 0.3 * inward / (np.hypot(*inward) + 1e-9) + (0 if item.facing is None else item.facing)
    way = way @ item.box.rotation[:2, :2]
    return np.sign(way + 1e-9) * np.eye(2)[np.abs(way).argmax()]


def _costs(
    places: Floats, relation: Relation, half: Floats, sides: Floats, front: Floats
) -> Floats:
    """Return about the metres from each place to the best one."""
    if relation == Relation.UNDER:
        return lengths(places) / (lengths(half) + 1) * _NEAR
    if relation == Relation.BETWEEN:
        return lengths(places)
    gaps = np.abs(places) - half - sides / 2
    if relation == Relation.NEAR:
        return np.where(
            gaps.max(axis=-1) < 0, np.inf, lengths(gaps.clip(0)) - 0.05 * places @ front
        )
    # Left and right are those of someone who faces its front.
    way = np.linalg.matrix_power([[0, -1], [1, 0]], _TURNS[relation]) @ front
    return np.where(gaps @ np.abs(way) < -_CELL, np.inf, lengths(places - way * (half + sides / 2)))
