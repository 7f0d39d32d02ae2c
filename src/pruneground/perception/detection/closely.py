"""Detect the objects in a part of a room: one that changed, or one that needs finer voxels."""

import zlib
from dataclasses import replace

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import FIRST_CLOSE_ID, SMALL, SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.patches import CLOSE_MARGIN, CLOSE_VOXEL
from pruneground.perception.prepared import PreparedScan

_FEWEST_POINTS, _MOST_OBJECTS = 50, 100
EDGE = 0.04  # metres from the side of the piece, within which an object may be cut


def small_things(room: PreparedScan, place: Box, models: Models) -> tuple[SceneObject, ...]:
    """Return the small objects in the column around a place. Their ids depend on the place."""
    reach = place.reach[:2] + CLOSE_MARGIN
    found = things_around(room, place.center, reach, models, CLOSE_VOXEL, SMALL)
    where = room.frame.to_file(place.center).tobytes() + place.size.tobytes()
    first = FIRST_CLOSE_ID + zlib.crc32(where) * _MOST_OBJECTS
    return tuple(replace(item, id=number) for number, item in enumerate(found, first))


def things_around(
    room: PreparedScan,
    center: Floats,
    reach: Floats,
    models: Models,
    voxel: float,
    largest: float = np.inf,
) -> list[SceneObject]:
    """Return the objects that lie wholly within (2,) `reach` of a place, at any height."""
    points = room.file_points
    assert points is not None
    column = Box(np.r_[center[:2], room.room.center[2]], np.r_[2 * reach, room.room.size[2]])
    margin = 0.01 / room.frame.metres_per_unit
    rows = room.frame.box_to_file(column).rows_within(points.xyz, margin)
    if len(rows) < _FEWEST_POINTS:
        return []
    rgb = None if points.rgb is None else points.rgb[rows]
    piece, detector = Scan(room.frame.to_room(points.xyz[rows]), rgb), BuiltinDetector(models)
    whole = [
        own
        for own in detector.unnamed(piece, voxel)
        if own.item.box.size.max() <= largest
        and (np.abs(piece.xyz[own.item.rows, :2] - center[:2]) < reach - EDGE).all()
    ][:_MOST_OBJECTS]
    # The namer's work grows with the square of the objects, and far ones tell it little.
    nearest = np.argsort(lengths(room.layout.centers - center))[:_MOST_OBJECTS]
    among = [room.objects[row] for row in nearest]
    return [
        replace(item, rows=(own := rows[item.rows]), file_box=Box.around(points.xyz[own]))
        for item in (detector.named(whole, among, room.room) if whole else ())
    ]
