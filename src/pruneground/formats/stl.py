"""STL, binary or text. Each triangle has three points of its own."""

import io
import re

import numpy as np
from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.arrays import Bytes, Ints
from pruneground.geometry.paint import UNPAINTED
from pruneground.geometry.scan import Scan, check_count

_HEADER, _TRIANGLE = 84, 50  # bytes
_SOLID = re.compile(rb"(end)?solid[^\r\n]*")


def parse_stl(content: bytes) -> Scan:
    """Read the triangles in a file's bytes."""
    # A binary file may start with "solid" too, but it holds zeros, or is as long as its count says.
    count = int.from_bytes(content[_HEADER - 4 : _HEADER], "little")
    is_text = b"solid" in content[:80].lower() and b"\0" not in content[:1000]
    with decoding("an STL file"), np.errstate(all="ignore"):
        if is_text and len(content) != _HEADER + _TRIANGLE * count:
            return _from_text(content.lower())
        check_promise(count, (len(content) - _HEADER) // _TRIANGLE, "triangles")
        check_count(3 * count)
        if not count:
            raise InputError("the scan holds no points")
        mesh = load_stl_binary(io.BytesIO(content[: _HEADER + _TRIANGLE * count]))
        rgb = _colours(content[:80], mesh["face_attributes"]["stl"])
        return Scan.from_arrays(mesh["vertices"], rgb, mesh["faces"], copy=False)


def _from_text(text: bytes) -> Scan:
    if b"endsolid" not in text[-1000:].rstrip(b" \t\r\n\0\x1a").rpartition(b"\n")[2]:
        raise InputError('the file is cut off: it does not end with "endsolid"')
    if b"vertex" not in (facets := _SOLID.sub(b"", text).replace(b",", b".")):
        raise InputError("the scan holds no points")
    mesh = load_stl_ascii(io.BytesIO(b"solid\n%bendsolid" % facets))
    return Scan.from_arrays(mesh["vertices"], None, mesh["faces"], copy=False)


def _colours(header: bytes, spare: Ints) -> Bytes | None:
    """Return each point's colour, which two makers put in a triangle's spare bytes in two ways."""
    _, is_materialise, overall = header.partition(b"COLOR=")
    is_own = spare >= 1 << 15
    # In Materialise's way, that bit asks for the overall colour. MeshLab sets it regardless.
    if is_materialise and not is_own.all():
        is_own = ~is_own
    if not is_own.any() or (spare == spare[0]).all():
        return None
    levels = (
        spare[:, None] >> np.array([0, 5, 10] if is_materialise else [10, 5, 0], np.uint16)
    ) & 31
    others = list(overall[:3]) if len(overall) >= 3 else UNPAINTED
    rgb = np.where(is_own[:, None], (levels * 255 + 15) // 31, others).astype(np.uint8)
    return np.repeat(rgb, 3, axis=0)
