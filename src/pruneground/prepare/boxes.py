"""Prepare another detector's boxes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from pruneground.alignment.overrides import FrameOptions, unit_from, up_from
from pruneground.formats.objects_json import ObjectList
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.models import Models
from pruneground.perception.naming import completed
from pruneground.prepare.cleaning import check_span
from pruneground.prepare.prepared import Building, Points, PreparedScan


def prepare_objects(
    listed: ObjectList, models: Models, **options: Unpack[FrameOptions]
) -> Building:
    """Prepare boxes without a scan: one room, in metres with z up unless someone says otherwise."""
    up = next(way for way in (options.get("up"), listed.up, "z") if way is not None)
    unit = next(u for u in (options.get("unit"), listed.metres_per_unit, "m") if u is not None)
    level = Frame(np.zeros(3), axes_around(up_from(up)), unit_from(unit))
    objects = listed.objects(level.up)
    boxes = [level.box_to_room(item.box) for item in objects]
    around = Box.around(np.array([corner for box in boxes for corner in (box.low, box.high)]))
    check_span(around, 1)
    # A list may hold only things on tables and walls, so trust a plausible height of 0.
    floor = 0.0 if -0.3 < around.low[2] < 1.0 else around.low[2]
    frame = replace(level, origin=level.to_file(np.r_[around.center[:2], floor]))
    return Building((furnished(objects, Frame(), frame, models),), listed.notes)


def furnished(
    objects: Sequence[SceneObject],
    source: Frame,
    frame: Frame,
    models: Models,
    room: Box | None = None,
    points: Scan | None = None,
    aabbs: dict[int | str, Box] | None = None,
    given: bool = True,
) -> PreparedScan:
    """Return a room with objects from the frame `source`, named where they are not yet."""
    placed = [frame.adopt(item, source) for item in objects]
    boxes = [*([room] if room else []), *(item.box for item in placed if given)]
    room = Box.around(np.array([corner for box in boxes for corner in (box.low, box.high)]))
    if given:
        aabbs = {item.id: Box.between(item.box.low, item.box.high) for item in objects}
    named, layout = completed(placed, models, room)
    source_points = Points(lambda: points, frame, room)
    return PreparedScan(frame, room, named, layout, aabbs or {}, source_points, given)
