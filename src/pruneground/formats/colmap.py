"""COLMAP's points3D.txt and points3D.bin, without the tracks that follow each point."""

import io
import re
import struct
from array import array
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.scan import MAX_POINTS, Scan

_POINT = np.dtype([("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8")])
_COUNT = struct.Struct("<Q")
_SIGHTING = 8  # bytes: an image, and a place in it
_LINE = re.compile(rb"\d+( -?\d+(\.\d+)?(e[-+]\d+)?){3}( \d{1,3}){3} \S+( \d+ \d+)*\s*")


def is_text(content: bytes) -> bool:
    """Whether a text has COLMAP's header, or its lines with tracks of several lengths."""
    head = content[:8192]
    lines = [line for line in head.splitlines()[:-1] if not line.startswith(b"#")]
    is_ragged = len({len(line.split()) for line in lines}) > 1
    has_header = b"POINT3D_ID, X, Y, Z, R, G, B, ERROR" in head
    return has_header or (is_ragged and all(map(_LINE.fullmatch, lines)))


def is_binary(content: bytes) -> bool:
    """Whether a file starts with a count. As float32, that would be 1e-31 or less, and then 0."""
    return 0 < int.from_bytes(content[: _COUNT.size], "little") <= MAX_POINTS


def parse_text(content: bytes) -> Scan:
    if not re.search(rb"^\d", content, re.M):
        raise InputError("the scan holds no points")
    with decoding("COLMAP's points3D.txt"):
        return _scan(np.loadtxt(io.BytesIO(content), _POINT, usecols=range(8), ndmin=1))


def parse_binary(content: bytes) -> Scan:
    with decoding("COLMAP's points3D.bin"):
        (count,), fixed = _COUNT.unpack_from(content), _POINT.itemsize + _COUNT.size
        check_promise(count, len(content) // fixed)
        starts, start, length_at = array("q"), _COUNT.size, _COUNT.unpack_from
        for _ in range(count):
            starts.append(start)
            start += fixed + _SIGHTING * length_at(content, start + fixed - _COUNT.size)[0]
        if start != len(content):
            raise ValueError("its tracks do not end where it does")
        rows = sliding_window_view(np.frombuffer(content, np.uint8), _POINT.itemsize)
        return _scan(rows[np.asarray(starts)].view(_POINT).ravel())


def _scan(points: NDArray[Any]) -> Scan:
    fields = {"id": points["id"].astype(np.uint32), "error": points["error"]}
    return replace(Scan.from_arrays(points["xyz"], points["rgb"]), fields=fields)
