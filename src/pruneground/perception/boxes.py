"""Prepare another detector's boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from pruneground.base.models import Models
from pruneground.base.options import FrameOptions
from pruneground.formats.objects_json import ObjectList
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.alignment.overrides import unit_from, up_from
from pruneground.perception.cleaning import check_span
from pruneground.perception.detection.naming import completed
from pruneground.perception.prepared import Building, Points, PreparedScan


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
    return Building((room_of_boxes(objects, Frame(), frame, models),), listed.notes)


def room_of_boxes(
    objects: Sequence[SceneObject],
    source: Frame,
    frame: Frame,
    models: Models,
    room: Box | None = None,
    points: Scan | None = None,
    given: bool = True,
    looks: Mapping[int | str, Floats] | None = None,
) -> PreparedScan:
    """Return a room with objects from the frame `source`, named where they are not yet."""
    if given:
        objects = [replace(o, file_box=Box.between(o.box.low, o.box.high)) for o in objects]
    placed = [frame.adopt(item, source) for item in objects]
    boxes = [*([room] if room else []), *(item.box for item in placed if given)]
    room = Box.around(np.array([corner for box in boxes for corner in (box.low, box.high)]))
    source_points = Points(lambda: points, frame, room)
    return PreparedScan(frame, room, completed(placed, models, looks or {}), source_points, given)
