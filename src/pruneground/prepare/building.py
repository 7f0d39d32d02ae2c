"""Prepare points, boxes, or both."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.alignment import find_frame, without_strays
from pruneground.errors import InputError
from pruneground.geometry.arrays import bounds
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan, check_surface
from pruneground.geometry.voxels import face_areas, fill_faces
from pruneground.models import Models
from pruneground.perception.detector import Detector
from pruneground.perception.naming import completed
from pruneground.prepare.prepared import PreparedScan
from pruneground.progress import Progress, silent

MAX_SPAN = 100.0  # metres
_FILL_SPACING = 0.02  # metres


def usable_points(scan: Scan) -> tuple[Scan, tuple[str, ...]]:
    """Drop invalid and stray points and fill large faces. Return the scan, and what was dropped."""
    kept = without_strays(scan.xyz)
    invalid = int((~scan.finite()).sum())
    strays = int((~kept).sum()) - invalid
    counts = ((invalid, "without finite coordinates"), (strays, "far outside the room"))
    notes = tuple(f"Points left out, {reason}: {count:,}." for count, reason in counts if count)
    scan = scan if kept.all() else scan.select(kept)
    _check_span(Box.around(scan.xyz))
    check_surface(face_areas(scan).sum())
    return fill_faces(scan, _FILL_SPACING), notes


def prepare_scan(
    scan: Scan, detector: Detector | None, models: Models, progress: Progress = silent
) -> PreparedScan:
    """Find a scan's frame and objects."""
    points, notes = usable_points(scan)
    frame = find_frame(points.xyz)
    aligned = frame.scan_to_room(points)
    room = Box.around(aligned.xyz)
    if detector is None:
        # Its imports are slow, and a cached scene never needs them.
        from pruneground.perception.builtin import BuiltinDetector

        objects = tuple(BuiltinDetector(models, progress).detect(aligned))
        layout = Layout.of(objects, room)
    else:
        objects, layout = completed(detector.detect(aligned), models, room)
    aabbs = {item: Box.around(points.xyz[item.rows]) for item in objects if item.rows is not None}
    if len({item.id for item in objects}) < len(objects):
        raise InputError("the detector gave two objects the same id")
    return PreparedScan(frame, room, objects, layout, aabbs, notes, lambda: points)


def prepare_objects(
    objects: Sequence[SceneObject], models: Models, scan: Scan | None = None
) -> PreparedScan:
    """Take the user's own boxes, which are in the frame of `scan` if there is one."""
    corners = np.array([corner for item in objects for corner in (item.box.low, item.box.high)])
    low, high = bounds(corners)
    _check_span(Box.between(low, high))
    points, notes = (None, ()) if scan is None else usable_points(scan)
    if points is None:
        # A list may hold only things on tables and walls, so trust a plausible z = 0.
        floor = 0.0 if -0.3 < low[2] < 1.0 else low[2]
        frame = Frame(np.r_[(low + high)[:2] / 2, floor])
    else:
        if not Box.around(points.xyz).contains((corners[::2] + corners[1::2]) / 2, 0.5).any():
            raise InputError("no object lies inside the scan; give both in the same frame")
        frame = find_frame(points.xyz)
        corners = np.concatenate([corners, points.xyz])
    room = Box.around(frame.to_room(corners))
    placed = [replace(item, box=frame.box_to_room(item.box)) for item in objects]
    named, layout = completed(placed, models, room)
    return PreparedScan(
        frame, room, named, layout, {}, notes, lambda: points, objects_are_given=True
    )


def _check_span(box: Box) -> None:
    if (span := box.size.max()) > MAX_SPAN:
        raise InputError(
            f"it spans {span:,.0f} m, and the limit is {MAX_SPAN:.0f} m; is it in metres?"
        )
