"""A scan with everything worked out that does not depend on a sentence."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.floor import Floor
from pruneground.geometry.frame import Frame
from pruneground.geometry.layout import Layout, lengths
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan

_WALL = 0.05  # metres


@dataclass(frozen=True, eq=False)
class Points:
    """A room's points. They are loaded on first use, since most answers need none.

    Attributes:
        load: Returns the whole scan's points in the file's frame, or None if there are only boxes.
        known_floor: The room's floor, if it was worked out beforehand.
    """

    load: Callable[[], Scan | None]
    frame: Frame
    room: Box
    known_floor: Floor | None = None

    @cached_property
    def floor(self) -> Floor | None:
        if self.known_floor or (points := self.in_room) is None:
            return self.known_floor
        return Floor.of(points.xyz, self.room)

    def stand_for(self, item: SceneObject, radius: float) -> Floats | None:
        """Return where a robot should stand for an object. Answers share the work."""
        places = self._stands.setdefault(item, {})
        if radius not in places and self.floor:
            places[radius] = self.floor.stand_for(item.box, item.facing, radius)
        return places.get(radius)

    @cached_property
    def _stands(self) -> WeakKeyDictionary[SceneObject, dict[float, Floats | None]]:
        return WeakKeyDictionary()

    @cached_property
    def in_room(self) -> Scan | None:
        if (scan := self.load()) is None:
            return None
        margin = _WALL / self.frame.metres_per_unit
        rows = self.frame.box_to_file(self.room).rows_within(scan.xyz, margin)
        return self.frame.scan_to_room(scan if len(rows) == len(scan) else scan.select(rows))


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """What every stage is given: one room. Coordinates are in its frame unless a name says not.

    Attributes:
        frame: Where the room frame lies in the file.
        room: The box around the room.
        objects: The objects in it.
        source: Where its points come from.
        objects_are_given: Whether the objects are the user's own list of boxes.
        number: Its place among the scan's rooms.
        is_as_detected: Whether the objects are the built-in detector's, with no edits.
    """

    frame: Frame
    room: Box
    objects: tuple[SceneObject, ...]
    source: Points
    objects_are_given: bool = False
    number: int = 0
    is_as_detected: bool = False

    @cached_property
    def layout(self) -> Layout:
        """The objects as columns."""
        return Layout.of(self.objects, self.room)

    @property
    def file_points(self) -> Scan | None:
        """The whole scan's usable points in the file's frame, which objects' `rows` refer to."""
        return self.source.load()

    @property
    def points(self) -> Scan | None:
        """The room's points, in its frame."""
        return self.source.in_room


@dataclass(frozen=True, eq=False)
class Building:
    """A whole scan: one room, or many.

    Attributes:
        rooms: The largest first. An object that two rooms share, such as a door, is in both.
        notes: What was guessed or left out.
        is_one_view: Whether it is one frame of a camera at the file's origin.
        point_count: How many points it has once they are loaded.
        doorways: The pairs of rooms, by number, that open on each other.
    """

    rooms: tuple[PreparedScan, ...]
    notes: tuple[str, ...] = ()
    is_one_view: bool = False
    point_count: int = 0
    doorways: tuple[tuple[int, int], ...] = ()

    @cached_property
    def layout(self) -> Layout:
        """Every room's objects, one room after another."""
        layouts = [room.layout for room in self.rooms]
        return layouts[0] if len(layouts) == 1 else Layout.joined(layouts)

    @cached_property
    def room_of(self) -> Ints:
        """The number of the room that each row of `layout` is in."""
        return np.repeat(np.arange(len(self.rooms)), [len(room.objects) for room in self.rooms])

    def has_id(self, ids: Collection[int | str]) -> Mask:
        """Mark the rows of `layout` whose objects have one of these ids."""
        return np.array([item.id in ids for room in self.rooms for item in room.objects], bool)

    def objects_at(self, rows: Ints) -> tuple[SceneObject, ...]:
        """Return the objects in some rows of `layout`."""
        numbers = self.room_of[rows]
        places = rows - self.room_of.searchsorted(numbers)
        return tuple(self.rooms[n].objects[p] for n, p in zip(numbers, places, strict=True))

    def with_object(self, item: SceneObject, room: PreparedScan) -> Building:
        """Return the building with an object that was found in one of its rooms, if it is new."""
        if self.has_id([item.id]).any():
            return self
        rooms = (
            replace(own, objects=(*own.objects, item)) if own.source is room.source else own
            for own in self.rooms
        )
        return replace(self, rooms=tuple(rooms))

    def position_of(self, viewpoint: Sequence[float]) -> Floats:
        """Check a caller's viewpoint, and return its position in the file."""
        if len(viewpoint) not in (3, 4) or not (np.abs(viewpoint) < 1e15).all():
            raise InputError("a viewpoint is X,Y,Z or X,Y,Z,HEADING, in finite numbers")
        if self.distances(position := np.array(viewpoint[:3], float)).min() > 100:
            raise InputError(
                "the viewpoint is over 100 m from the scene; give it in the file's frame"
            )
        return position

    def distances(self, point: Floats) -> Floats:
        """Return the metres from a point in the file to each room. Ties go to the smaller."""
        origins, turns, centers, sizes = self._boxes
        local = np.einsum("rd,rde->re", point - origins, turns) - centers
        return lengths(np.maximum(np.abs(local) - sizes / 2, 0)) + 1e-6 * sizes.prod(axis=1)

    @cached_property
    def _boxes(self) -> list[Floats]:
        rows = [
            (r.frame.origin, r.frame.rotation * r.frame.metres_per_unit, r.room.center, r.room.size)
            for r in self.rooms
        ]
        return [np.array(column) for column in zip(*rows, strict=True)]
