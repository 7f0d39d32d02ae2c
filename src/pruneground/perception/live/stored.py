"""The .pgmap file: a line with its version, and then MessagePack compressed with zlib.

Every later release must open these, so the structs here mirror no class that may change.
"""

import re
import zlib
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, msgpack

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.options import FrameOptions
from pruneground.formats.reading import MAX_FILE_BYTES, decoding
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.fusion.voxel_map import VoxelMap
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.cleaning import check_span
from pruneground.perception.live.identities import Identities, Trace
from pruneground.perception.live.state import MapState
from pruneground.perception.prepared import Building, Points, PreparedScan

FORMAT = 1
_HEADING = b"PruneGround map %d\n"

type _Id = int | str
type _Triple = tuple[float, float, float]
type _Matrix = tuple[_Triple, _Triple, _Triple]
type _Box = tuple[_Triple, _Triple, _Matrix]  # centre, size and rotation


class _Object(Struct):
    id: _Id
    label: str | None
    box: _Box
    score: float
    rgb: _Triple | None
    label_probabilities: dict[str, float]
    row_steps: bytes | None  # int32, each from the row before
    squareness: float | None
    facing: tuple[float, float] | None
    file_box: _Box | None
    stated_score: float | None


class _Room(Struct):
    origin: _Triple
    rotation: _Matrix
    box: _Box
    objects: list[_Object]
    objects_are_given: bool
    is_as_detected: bool


class _Voxels(Struct):
    """Of 2 cm. The first `shown` are the points that objects' rows refer to."""

    origin: _Triple | None
    has_colour: bool
    shown: int
    cell_steps: bytes  # (3, N) int32, each from the cell before
    hits: bytes  # (N,) uint32
    values: bytes  # (6, N) uint8


class _Map(Struct):
    models: str
    metres_per_unit: Annotated[float, Meta(gt=0)]
    up: _Triple | None
    one_room: bool
    is_one_view: bool
    notes: list[str]
    rooms: Annotated[list[_Room], Meta(min_length=1)]
    doorways: list[tuple[int, int]]
    voxels: _Voxels | None
    corrections: list[tuple[_Id, str | None]]
    next_id: int
    missing: list[tuple[_Id, str, _Triple, _Triple, _Triple]]  # label, sides, colour and centre
    arrived: list[_Id]


def encoded(state: MapState, models: Models) -> bytes:
    building, known = state.building, state.identities
    stored = _Map(
        models.perception_version,
        building.rooms[0].frame.metres_per_unit,
        state.options.get("up"),
        bool(state.options.get("one_room")),
        building.is_one_view,
        list(building.notes),
        [*map(_stored_room, building.rooms)],
        list(building.doorways),
        _stored_voxels(state.voxels, state.numbers) if state.voxels else None,
        [*state.corrections.items()],
        known.next_id,
        _plain([(own.id, own.label, own.sides, own.rgb, own.center) for own in known.missing]),
        known.arrived,
    )
    return msgpack.encode(stored, enc_hook=lambda array: array.tolist())


def packed(content: bytes) -> bytes:
    """Return the file for what was `encoded`. This is the slow part, and needs no lock."""
    return _HEADING % FORMAT + zlib.compress(content, 1)


def unpacked(content: bytes, models: Models) -> MapState:
    heading = re.match(_HEADING.replace(b"%d", rb"(\d{1,9})"), content)
    if heading is None:
        raise InputError("not a map that `save` wrote")
    if int(heading[1]) > FORMAT:
        raise InputError("a newer version of PruneGround saved this map")
    with decoding("a map"):
        stream = zlib.decompressobj()
        plain = stream.decompress(content[heading.end() :], MAX_FILE_BYTES)
        if not stream.eof:
            raise InputError("the map is cut off")
        return _state(msgpack.decode(plain, type=_Map), models)


def summarise_map(building: Building) -> dict[str, Any]:
    """Return what `formats.summarise` does for a scan, and how many objects a map lists."""
    rooms, points = building.rooms, building.rooms[0].file_points
    box = Box.around(np.concatenate([own.frame.box_to_file(own.room).corners() for own in rooms]))
    listed = {item.id for room in rooms for item in room.objects if item.is_listed}
    summary: dict[str, Any] = {"points": building.point_count, "objects": len(listed)}
    summary |= {"has_colour": points is not None and points.rgb is not None}
    return summary | {"min": box.low.tolist(), "max": box.high.tolist()}


def _state(stored: _Map, models: Models) -> MapState:
    unit = stored.metres_per_unit
    voxels, numbers = _voxels(stored.voxels, unit) if stored.voxels else (None, np.zeros(0, int))
    points = voxels.points(numbers) if voxels else None
    rooms = tuple(_room(own, number, unit, points) for number, own in enumerate(stored.rooms))
    facts = tuple(stored.notes), stored.is_one_view, len(numbers), tuple(stored.doorways)
    missing = [Trace(own[0], own[1], *map(list, own[2:])) for own in stored.missing]
    is_detected = voxels is not None and len(numbers) > 0 and not rooms[0].objects_are_given
    return MapState(
        Building(rooms, *facts),
        voxels,
        numbers,
        FrameOptions(up=stored.up, one_room=stored.one_room),
        Identities(stored.next_id, missing, stored.arrived),
        dict(stored.corrections),
        is_stale=is_detected and stored.models != models.perception_version,
    )


def _stored_voxels(voxels: VoxelMap, shown: np.ndarray) -> _Voxels:
    numbers = np.r_[shown, np.flatnonzero((voxels.hits > 0) & ~voxels.shown)]
    return _Voxels(
        _plain(voxels.origin),
        voxels.has_colour,
        len(shown),
        _steps(voxels.cells_of(numbers).T),
        voxels.hits[numbers].astype("<u4").tobytes(),
        voxels.values[numbers].T.tobytes(),
    )


def _voxels(stored: _Voxels, unit: float) -> tuple[VoxelMap, np.ndarray]:
    voxels = VoxelMap(unit, _array(stored.origin))
    cells = np.frombuffer(stored.cell_steps, "<i4").reshape(3, -1).cumsum(axis=1)
    numbers, voxels.has_colour = voxels.numbers_of(cells.T), stored.has_colour
    voxels.hits[numbers] = np.frombuffer(stored.hits, "<u4")
    voxels.values[numbers] = np.frombuffer(stored.values, np.uint8).reshape(6, -1).T
    voxels.show_finished(numbers[: stored.shown])
    return voxels, numbers[: stored.shown]


def _stored_room(room: PreparedScan) -> _Room:
    objects = [
        _Object(
            *(o.id, o.label, _stored_box(o.box), o.score, _plain(o.rgb)),
            dict(o.label_probabilities),
            None if o.rows is None else _steps(o.rows),
            *(o.squareness, _plain(o.facing), _stored_box(o.file_box) if o.file_box else None),
            o.stated_score,
        )
        for o in room.objects
    ]
    frame, flags = room.frame, (room.objects_are_given, room.is_as_detected)
    return _Room(
        _plain(frame.origin), _plain(frame.rotation), _stored_box(room.room), objects, *flags
    )


def _room(stored: _Room, number: int, unit: float, points: Scan | None) -> PreparedScan:
    frame, box = Frame(np.array(stored.origin), np.array(stored.rotation), unit), _box(stored.box)
    check_span(box, 1)
    objects = tuple(
        SceneObject(
            *(o.id, o.label, _box(o.box), o.score, _array(o.rgb), o.label_probabilities),
            None if o.row_steps is None else _rows(o.row_steps, len(points or ())),
            *(o.squareness, _array(o.facing), o.file_box and _box(o.file_box), o.stated_score),
        )
        for o in stored.objects
    )
    source = Points(lambda: points, frame, box)
    return PreparedScan(
        frame, box, objects, source, stored.objects_are_given, number, stored.is_as_detected
    )


def _rows(steps: bytes, count: int) -> np.ndarray:
    rows = np.frombuffer(steps, "<i4").cumsum()
    if not 0 <= rows.min(initial=0) <= rows.max(initial=0) < count:
        raise InputError("the map is damaged: an object refers to a point that it does not hold")
    return rows


def _steps(values: np.ndarray) -> bytes:
    """Differences are small, and so compress well."""
    return np.diff(values, prepend=0).astype("<i4").tobytes()


def _stored_box(box: Box) -> _Box:
    return _plain(box.center), _plain(box.size), _plain(box.rotation)


def _box(stored: _Box) -> Box:
    return Box(*map(np.array, stored))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _array(values: Any) -> Any:
    return None if values is None else np.array(values)
