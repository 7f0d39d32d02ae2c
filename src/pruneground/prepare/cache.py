"""Keep prepared scans on disk, keyed by the file's content and the models' version."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from pruneground.formats.cache import cache_folder, caching
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.models import Models
from pruneground.prepare.prepared import PreparedScan

_PACKAGE = Path(__file__).parents[1]
_PREPARING_CODE = ("geometry", "formats", "alignment", "perception", "prepare")


def cache_path(content: bytes, models: Models) -> Path:
    """Return where the prepared form of a file with these bytes belongs."""
    key = hashlib.sha256(content)
    key.update(models.perception_version.encode())
    # An entry's rows only fit the points of the code that wrote it.
    for folder in _PREPARING_CODE:
        for source in sorted((_PACKAGE / folder).glob("*.py")):
            key.update(source.read_bytes())
    return cache_folder() / f"{key.hexdigest()[:32]}.npz"


def store(path: Path, prepared: PreparedScan) -> None:
    """Save an entry."""
    frame = prepared.frame
    summary = {
        "frame": [frame.origin, frame.rotation, frame.metres_per_unit],
        "room": vars(prepared.room),
        "notes": prepared.notes,
        "objects": [
            vars(item)
            | {
                "box": vars(item.box),
                "aabb": vars(prepared.file_aabbs[item]),
                "rows": len(_rows(item)),
            }
            for item in prepared.objects
        ],
    }
    text = json.dumps(summary, default=np.ndarray.tolist).encode()
    rows = np.concatenate([_rows(item) for item in prepared.objects], dtype=np.int32)
    with caching(path) as entry:
        np.savez(entry, summary=np.frombuffer(text, np.uint8), rows=rows)


def fetch(path: Path, load_file_points: Callable[[], Scan | None]) -> PreparedScan | None:
    """Return an entry, or None if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            summary, rows = json.loads(arrays["summary"].tobytes()), arrays["rows"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None
    objects, aabbs = [], {}
    for fields in summary["objects"]:
        aabb = _box(fields.pop("aabb"))
        own, rows = rows[: fields["rows"]], rows[fields["rows"] :]
        vectors = {key: np.array(value) for key, value in fields.items() if isinstance(value, list)}
        objects.append(SceneObject(**fields | vectors | {"box": _box(fields["box"]), "rows": own}))
        aabbs[objects[-1]] = aabb
    origin, rotation, metres_per_unit = summary["frame"]
    frame = Frame(np.array(origin), np.array(rotation), metres_per_unit)
    room, notes = _box(summary["room"]), tuple(summary["notes"])
    layout = Layout.of(objects, room)
    return PreparedScan(frame, room, tuple(objects), layout, aabbs, notes, load_file_points)


def _rows(item: SceneObject) -> Any:
    return np.zeros(0, np.int32) if item.rows is None else item.rows


def _box(fields: dict[str, Any]) -> Box:
    return Box(**{name: np.array(values) for name, values in fields.items()})
