"""Prepared scans as entries of the cache, keyed by the files' content and the models' version."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import MsgspecError, Struct, msgpack

from pruneground.base.models import Models
from pruneground.formats.reading import References
from pruneground.geometry.box import Box
from pruneground.geometry.floor import Floor
from pruneground.geometry.frame import Frame
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.prepared import Building, Points, PreparedScan

_PACKAGE = Path(__file__).parents[1]
_PREPARING_CODE = ("geometry", "formats", "perception")


class _Entry(Struct):
    rooms: list[tuple[Frame, Box, tuple[SceneObject, ...], bool, bool, Floor | None]]
    facts: tuple[tuple[str, ...], bool, int, tuple[tuple[int, int], ...]]
    references: dict[str, str]
    extent: Box | None


def entry_name(contents: Iterable[bytes], models: Models) -> str:
    """Return the name in the cache for these files and settings."""
    key = hashlib.sha256(models.perception_version.encode() + _code_version())
    for content in contents:
        key.update(len(content).to_bytes(8))
        key.update(content)
    return f"scan-{key.hexdigest()[:32]}.msgpack"


@cache
def _code_version() -> bytes:
    """An entry's rows only fit the points of the code that wrote it."""
    sources = (own for folder in _PREPARING_CODE for own in (_PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(own.read_bytes() for own in sorted(sources))).digest()


def packed(building: Building, references: References | None = None) -> bytes:
    """Return an entry, with the digests of the files that the scan refers to."""
    points = building.rooms[0].file_points
    entry = _Entry(
        [
            (r.frame, r.room, r.objects, r.objects_are_given, r.is_as_detected, r.source.floor)
            for r in building.rooms
        ],
        (building.notes, building.is_one_view, building.point_count, building.doorways),
        references.digests() if references else {},
        Box.around(points.xyz) if points else None,
    )
    return msgpack.encode(entry, enc_hook=_from_numpy)


def unpacked(
    content: bytes,
    load_points: Callable[[float, Box | None], Scan | None],
    references: References | None = None,
) -> Building | None:
    """Return an entry, unless it is missing, damaged or stale.

    `load_points` is given the unit, and the box around the points that were kept.
    """
    try:
        entry = msgpack.decode(content, type=_Entry, dec_hook=_to_numpy)
    except MsgspecError:
        return None
    if references and references.digests([*entry.references]) != entry.references:
        return None
    load = cache(lambda: load_points(entry.rooms[0][0].metres_per_unit, entry.extent))
    rooms = (
        PreparedScan(frame, box, objects, Points(load, frame, box, floor), given, n, as_detected)
        for n, (frame, box, objects, given, as_detected, floor) in enumerate(entry.rooms)
    )
    return Building(tuple(rooms), *entry.facts)


def packed_objects(objects: tuple[SceneObject, ...]) -> bytes:
    return msgpack.encode(objects, enc_hook=_from_numpy)


def unpacked_objects(content: bytes) -> tuple[SceneObject, ...] | None:
    """Return what `packed_objects` wrote, unless it is missing or damaged."""
    try:
        return msgpack.decode(content, type=tuple[SceneObject, ...], dec_hook=_to_numpy)
    except MsgspecError:
        return None


def _from_numpy(value: Any) -> Any:
    return (value.dtype.name, value.shape, value.tobytes()) if value.ndim else value.item()


def _to_numpy(kind: type, stored: Any) -> Any:
    if stored is None:
        return None
    name, shape, content = stored
    return np.frombuffer(bytearray(content), name).reshape(shape)
