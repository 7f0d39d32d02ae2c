"""PCL's point clouds."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypcd4.pypcd4 import Encoding, MetaData, PointCloud

from pruneground.base.errors import InputError
from pruneground.formats.columns import as_declared, from_named
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.scan import Declared, Scan, check_count

_HEADER = re.compile(rb"(.*?^[ \t]*DATA[ \t]+\w+)[ \t]*\r?\n", re.I | re.S | re.M)
_LZF_RATIO = 90  # the most that it can compress
_MOST_COLUMNS = 4096
_PADDING = "_"
_UNUSED = "_unused_"


def parse_pcd(content: bytes) -> Scan:
    """Read the points in a file's bytes."""
    if (header := _HEADER.match(content, 0, 65536)) is None:
        raise InputError("not a PCD file, or its header is cut off")
    with decoding("a PCD file"), np.errstate(all="ignore"):
        metadata = _metadata(header[1].decode("utf-8-sig", "replace"))
        columns = _columns(metadata, content[header.end() :])
        if packed := next((name for name in ("rgb", "rgba") if name in columns), None):
            columns |= _unpacked(columns.pop(packed))
        scan = from_named({name: own for name, own in columns.items() if _UNUSED not in name})
    # An organised cloud in front of its origin is a depth camera's image.
    is_one_view = metadata.height > 1 and not (scan.xyz[:, 2] < 0).any()
    return replace(scan, declared=Declared((0, -1, 0), 1, True)) if is_one_view else scan


def _metadata(header: str) -> MetaData:
    """Read a header as leniently as PCL does; pypcd4 takes only what PCL writes."""
    lines = {key.upper(): own for key, *own in filter(None, map(str.split, header.splitlines()))}
    names = lines.get("FIELDS") or lines["COLUMNS"]
    encoding, height = Encoding(lines["DATA"][0].lower()), int(lines.get("HEIGHT", "1")[0])
    points = int(lines["POINTS"][0]) if "POINTS" in lines else int(lines["WIDTH"][0]) * height
    defaults = {"SIZE": "4", "TYPE": "F", "COUNT": "1"}
    stated = (lines.get(key, [default] * len(names)) for key, default in defaults.items())
    fields: dict[str, tuple[int, str, int]] = {}
    for number, (name, size, kind, count) in enumerate(zip(names, *stated, strict=True)):
        # Compressed data leaves out the padding that its header may list.
        if int(count) < 1 or (name == _PADDING and encoding == Encoding.BINARY_COMPRESSED):
            continue
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        name = f"{_UNUSED}{number}" if name == _PADDING or name in fields else name
        fields[name] = int(size), kind[0].upper(), int(count)
    sizes, kinds, counts = zip(*fields.values(), strict=True)
    layout: dict[str, Any] = {
        "fields": tuple(fields),
        "size": sizes,
        "type": kinds,
        "count": counts,
    }
    return MetaData(**layout, points=points, width=points, height=height, data=encoding)


def _columns(metadata: MetaData, body: bytes) -> dict[str, NDArray[Any]]:
    check_count(metadata.points)
    check_promise(sum(metadata.count), _MOST_COLUMNS, "values for each point")
    if not metadata.points:
        raise InputError("the scan holds no points")
    row = metadata.build_dtype()
    names = row.names or ()
    if metadata.data == Encoding.ASCII:
        # pypcd4 takes only single spaces between values, and no 1.0 or nan for a whole number.
        check_promise(metadata.points, len(body.strip()))
        table = np.loadtxt(io.BytesIO(body), ndmin=2)
        check_promise(metadata.points, len(table))
        if table.shape[1] != len(names):
            raise InputError(
                f"its header names {len(names)} values, but a point has {table.shape[1]}"
            )
        return {name: as_declared(own, row[name]) for name, own in zip(names, table.T, strict=True)}
    is_plain = metadata.data == Encoding.BINARY
    check_promise(metadata.points, len(body) * (1 if is_plain else _LZF_RATIO) // row.itemsize)
    if not is_plain and int.from_bytes(body[4:8], "little") != metadata.points * row.itemsize:
        raise InputError("the file is damaged: its data does not match its PCD header")
    file = io.BytesIO(metadata.compose_header().encode() + body)
    points = PointCloud.from_fileobj(file).pc_data  # type: ignore[arg-type]
    return {name: points[name] for name in names}


def _unpacked(packed: NDArray[Any]) -> dict[str, NDArray[np.uint8]]:
    """Split colours that are the bits of one number. Text may give those bits as a whole number."""
    known = packed[~np.isnan(packed)]  # the colour of an empty pixel may be NaN
    is_whole = packed.dtype.kind != "f" or bool(
        known.any() and ((known >= 0) & (known % 1 == 0)).all() and known.max() < 2**32
    )
    bits = packed.astype(np.uint32) if is_whole else packed.astype(np.float32).view(np.uint32)
    return {name: (bits >> n).astype(np.uint8) for name, n in (("r", 16), ("g", 8), ("b", 0))}
