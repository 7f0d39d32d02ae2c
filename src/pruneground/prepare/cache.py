"""Keep prepared scans on disk, keyed by the files' content and the models' version."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from pruneground.formats.reading import References
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.models import Models
from pruneground.prepare.prepared import Building, Points, PreparedScan

_PACKAGE = Path(__file__).parents[1]
_PREPARING_CODE = ("geometry", "formats", "alignment", "perception", "prepare")


def entry_name(contents: Iterable[bytes], models: Models) -> str:
    """Return the name in the cache for these files and settings."""
    key = hashlib.sha256(models.perception_version.encode())
    for content in contents:
        key.update(len(content).to_bytes(8))
        key.update(content)
    # An entry's rows only fit the points of the code that wrote it.
    for folder in _PREPARING_CODE:
        for source in sorted((_PACKAGE / folder).rglob("*.py")):
            key.update(source.read_bytes())
    return f"scan-{key.hexdigest()[:32]}.npz"


def packed(building: Building, references: References | None = None) -> bytes:
    """Return an entry, with the digests of the files that the scan refers to."""
    summary = {
        "notes": building.notes,
        "is_one_view": building.is_one_view,
        "point_count": building.point_count,
        "doorways": building.doorways,
        "references": references.digests() if references else {},
        "rooms": [_summary(room) for room in building.rooms],
    }
    text = json.dumps(summary, default=np.ndarray.tolist).encode()
    rows = [_rows(item) for room in building.rooms for item in room.objects]
    given = [r.layout.label_probabilities.ravel() for r in building.rooms if r.objects_are_given]
    np.savez(
        entry := BytesIO(),
        summary=np.frombuffer(text, np.uint8),
        rows=np.concatenate([np.zeros(0, np.int32), *rows], dtype=np.int32),
        chances=np.concatenate([np.zeros(0), *given]),
    )
    return entry.getvalue()


def _summary(room: PreparedScan) -> dict[str, Any]:
    objects = [
        vars(item)
        | {
            "box": vars(item.box),
            "aabb": vars(room.file_aabbs[item.id]),
            "rows": None if item.rows is None else len(item.rows),
        }
        for item in room.objects
    ]
    # Given labels are doubted, so the layout is more than the objects say.
    doubts = {"names": room.layout.names, "scores": room.layout.scores}
    placed = {"frame": vars(room.frame), "room": vars(room.room), "objects": objects}
    return placed | {"given": doubts if room.objects_are_given else None}


def unpacked(
    content: bytes,
    load_points: Callable[[float], Scan | None],
    references: References | None = None,
) -> Building | None:
    """Return an entry, unless it is missing, damaged or stale. `load_points` is given the unit."""
    try:
        with np.load(BytesIO(content)) as arrays:
            summary, rows = json.loads(arrays["summary"].tobytes()), arrays["rows"]
            chances = arrays["chances"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
    if references and references.digests([*summary["references"]]) != summary["references"]:
        return None
    load = cache(lambda: load_points(summary["rooms"][0]["frame"]["metres_per_unit"]))
    rooms = []
    for entry in summary["rooms"]:
        objects, aabbs = [], {}
        for fields in entry["objects"]:
            aabbs[fields["id"]] = Box(**_arrays(fields.pop("aabb")))
            if (count := fields["rows"]) is not None:
                fields["rows"], rows = rows[:count], rows[count:]
            fields["box"] = Box(**_arrays(fields["box"]))
            objects.append(SceneObject(**_arrays(fields)))
        frame, room = Frame(**_arrays(entry["frame"])), Box(**_arrays(entry["room"]))
        layout, points = Layout.of(objects, room), Points(load, frame, room)
        if given := entry["given"]:
            names, scores = tuple(given["names"]), np.array(given["scores"])
            own, chances = np.split(chances, [len(objects) * len(names)])
            table = own.reshape(len(objects), len(names))
            layout = replace(layout, names=names, label_probabilities=table, scores=scores)
        rooms.append(PreparedScan(frame, room, tuple(objects), layout, aabbs, points, bool(given)))
    facts = tuple(summary["notes"]), summary["is_one_view"], summary["point_count"]
    return Building(tuple(rooms), *facts, tuple(map(tuple, summary["doorways"])))


def _rows(item: SceneObject) -> Any:
    return np.zeros(0, np.int32) if item.rows is None else item.rows


def _arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(v) if isinstance(v, list) else v for key, v in fields.items()}
