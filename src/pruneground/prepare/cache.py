"""Keep prepared scans on disk, keyed by the files' content and the models' version."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from pruneground.caching import cache_folder, caching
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


def cache_path(contents: Iterable[bytes], models: Models) -> Path:
    """Return where the prepared form of these files and settings belongs."""
    key = hashlib.sha256(models.perception_version.encode())
    for content in contents:
        key.update(len(content).to_bytes(8))
        key.update(content)
    # An entry's rows only fit the points of the code that wrote it.
    for folder in _PREPARING_CODE:
        for source in sorted((_PACKAGE / folder).glob("*.py")):
            key.update(source.read_bytes())
    return cache_folder() / f"{key.hexdigest()[:32]}.npz"


def store(path: Path, building: Building, references: References | None = None) -> None:
    """Save an entry, with the digests of the files that the scan refers to."""
    summary = {
        "notes": building.notes,
        "is_one_view": building.is_one_view,
        "point_count": building.point_count,
        "references": references.digests() if references else {},
        "rooms": [_summary(room) for room in building.rooms],
    }
    text = json.dumps(summary, default=np.ndarray.tolist).encode()
    rows = [_rows(item) for room in building.rooms for item in room.objects]
    given = [r.layout.label_probabilities.ravel() for r in building.rooms if r.objects_are_given]
    with caching(path) as entry:
        joined = np.concatenate([np.zeros(0, np.int32), *rows], dtype=np.int32)
        np.savez(
            entry,
            summary=np.frombuffer(text, np.uint8),
            rows=joined,
            chances=np.concatenate([np.zeros(0), *given]),
        )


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


def fetch(
    path: Path, load_points: Callable[[float], Scan | None], references: References | None = None
) -> Building | None:
    """Return an entry, unless it is missing, damaged or stale. `load_points` is given the unit."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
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
    return Building(
        tuple(rooms), tuple(summary["notes"]), summary["is_one_view"], summary["point_count"]
    )


def _rows(item: SceneObject) -> Any:
    return np.zeros(0, np.int32) if item.rows is None else item.rows


def _arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(v) if isinstance(v, list) else v for key, v in fields.items()}
