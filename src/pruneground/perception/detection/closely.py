"""Detect small things around one place, with finer voxels than a whole room could afford."""

import zlib
from dataclasses import replace

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.box import Box
from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import SMALL, SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.patches import CLOSE_MARGIN, CLOSE_VOXEL
from pruneground.perception.prepared import PreparedScan

_FEWEST_POINTS, _MOST_OBJECTS = 50, 100
_EDGE = 0.04  # metres from the side of the piece, within which an object may be cut
_FIRST_ID = 1_000_000  # beyond those of any first look


def small_things(room: PreparedScan, place: Box, models: Models) -> tuple[SceneObject, ...]:
    """Return the small objects in the column around a place. Their ids depend on the place."""
    points, reach = room.file_points, place.reach[:2] + CLOSE_MARGIN
    assert points is not None
    column = Box(np.r_[place.center[:2], room.room.center[2]], np.r_[2 * reach, room.room.size[2]])
    margin = 0.01 / room.frame.metres_per_unit
    rows = room.frame.box_to_file(column).rows_within(points.xyz, margin)
    if len(rows) < _FEWEST_POINTS:
        return ()
    rgb = None if points.rgb is None else points.rgb[rows]
    piece, detector = Scan(room.frame.to_room(points.xyz[rows]), rgb), BuiltinDetector(models)
    whole = [
        own
        for own in detector.unnamed(piece, CLOSE_VOXEL)
        if own.item.box.size.max() <= SMALL
        and (np.abs(piece.xyz[own.item.rows, :2] - place.center[:2]) < reach - _EDGE).all()
    ][:_MOST_OBJECTS]
    # The namer's work grows with the square of the objects, and far ones tell it little.
    nearest = np.argsort(lengths(room.layout.centers - place.center))[:_MOST_OBJECTS]
    among = [room.objects[row] for row in nearest]
    where = room.frame.to_file(place.center).tobytes() + place.size.tobytes()
    first = _FIRST_ID + zlib.crc32(where) % 10**7 * _MOST_OBJECTS
    return tuple(
        replace(
            item, id=number, rows=(own := rows[item.rows]), file_box=Box.around(points.xyz[own])
        )
        for number, item in enumerate(
            detector.named(whole, among, room.room) if whole else (), first
        )
    )
