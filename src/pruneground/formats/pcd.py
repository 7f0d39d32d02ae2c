"""PCL's point clouds."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypcd4.pypcd4 import Encoding, MetaData, PointCloud

from pruneground.errors import InputError
from pruneground.formats.columns import from_named
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.scan import Declared, Scan, check_count

_LZF_RATIO = 90  # the most that it can compress
_MOST_COLUMNS = 4096


def parse_pcd(content: bytes) -> Scan:
    """Read the points in a file's bytes."""
    header = re.match(rb"(.*?^DATA[ \t]+\w+)[ \t]*\r?\n", content[:65536], re.S | re.M)
    if header is None:
        raise InputError("not a PCD file, or its header is cut off")
    with decoding("a PCD file"), np.errstate(all="ignore"):
        lines = header[1].decode("utf-8-sig", "replace").splitlines()
        # Older versions differ only in what they leave out.
        fields = next(line.split()[1:] for line in lines if line.startswith("FIELDS"))
        metadata = MetaData.parse_header(["COUNT" + " 1" * len(fields), *lines, "VERSION 0.7"])
        points = _points(metadata, content[header.end() :])
        names = (name for name in points.dtype.names or () if not name.startswith("#"))
        columns = {name: points[name] for name in names}
        if packed := next((name for name in ("rgb", "rgba") if name in columns), None):
            columns |= _unpacked(columns.pop(packed))
        scan = from_named(columns)
    # An organised cloud in front of its origin is a depth camera's image.
    is_one_view = metadata.height > 1 and not (scan.xyz[:, 2] < 0).any()
    return replace(scan, declared=Declared((0, -1, 0), 1, True)) if is_one_view else scan


def _points(metadata: MetaData, body: bytes) -> NDArray[Any]:
    check_count(metadata.points)
    check_promise(sum(metadata.count), _MOST_COLUMNS, "values for each point")
    if not metadata.points:
        raise InputError("the scan holds no points")
    row = metadata.build_dtype()
    if metadata.data == Encoding.ASCII:
        # pypcd4 takes only single spaces between values.
        check_promise(metadata.points, len(body.strip()))
        points = np.loadtxt(io.BytesIO(body), row, ndmin=1)
        check_promise(metadata.points, len(points))
        return points
    is_plain = metadata.data == Encoding.BINARY
    check_promise(metadata.points, len(body) * (1 if is_plain else _LZF_RATIO) // row.itemsize)
    if not is_plain and int.from_bytes(body[4:8], "little") != metadata.points * row.itemsize:
        raise InputError("the file is damaged: its data does not match its PCD header")
    file = io.BytesIO(metadata.compose_header().encode() + body)
    return PointCloud.from_fileobj(file).pc_data  # type: ignore[arg-type]


def _unpacked(packed: NDArray[Any]) -> dict[str, NDArray[np.uint8]]:
    """Split colours that are the bits of one number. Text may give those bits as a whole number."""
    is_whole = packed.dtype.kind != "f" or bool(
        ((packed >= 0) & (packed % 1 == 0)).all() and packed.max() < 2**32
    )
    bits = packed.astype(np.uint32) if is_whole else packed.astype(np.float32).view(np.uint32)
    return {name: (bits >> n).astype(np.uint8) for name, n in (("r", 16), ("g", 8), ("b", 0))}
