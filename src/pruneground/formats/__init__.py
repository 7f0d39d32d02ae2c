"""Read users' files: one module for each format, and one table of readers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.errors import InputError
from pruneground.formats.objects_json import parse_objects
from pruneground.formats.ply import parse_ply
from pruneground.geometry.arrays import bounds
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan

MAX_FILE_BYTES = 2 * 1024**3
SCAN_READERS: dict[str, Callable[[bytes], Scan]] = {".ply": parse_ply}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unless it is empty or past the limit."""
    with naming(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
        if not (content := path.read_bytes()):
            raise InputError("the file is empty")
        return content


def is_object_list(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def parse_scan(content: bytes, path: Path) -> Scan:
    """Read a scan from the bytes of the file at `path`."""
    with naming(path):
        if (reader := SCAN_READERS.get(path.suffix.lower())) is None:
            raise InputError(f"not a scan that can be read; expected {', '.join(SCAN_READERS)}")
        return reader(content)


def read_scan(path: Path) -> Scan:
    """Read a scan as it is in the file."""
    return parse_scan(read_bytes(path), path)


def read_objects(path: Path) -> list[SceneObject]:
    """Read a list of boxes."""
    content = read_bytes(path)
    with naming(path):
        return parse_objects(content)


def summarise(path: Path) -> dict[str, Any]:
    """Return a file's number of points, whether it has colour, and its bounds, as JSON values."""
    if is_object_list(path):
        objects = read_objects(path)
        xyz = np.concatenate([item.box.corners() for item in objects])
        counts = {"points": 0, "objects": len(objects)}
        has_colour = any(item.rgb is not None for item in objects)
    else:
        scan = read_scan(path)
        xyz, has_colour = scan.xyz[scan.finite()], scan.rgb is not None
        counts = {"points": len(scan), "faces": 0 if scan.faces is None else len(scan.faces)}
    low, high = bounds(xyz)
    return counts | {"has_colour": has_colour, "min": low.tolist(), "max": high.tolist()}
