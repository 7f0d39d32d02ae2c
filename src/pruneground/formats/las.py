"""LAS and LAZ."""

import io
from dataclasses import replace

import laspy
import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.scan import Declared, Scan, as_bytes, check_count

_AT_ONCE = 1_000_000  # points
_CHANNELS = ("red", "green", "blue")
_KEPT = ("intensity", "classification", "point_source_id", "user_data", "gps_time")


def parse_las(content: bytes) -> Scan:
    """Read the points in a file's bytes."""
    _check_header(content)
    with (
        decoding("a LAS or LAZ file"),
        np.errstate(all="ignore"),
        laspy.open(io.BytesIO(content), read_evlrs=False) as reader,
    ):
        count, layout = reader.header.point_count, reader.header.point_format
        check_count(count)
        if not count:
            raise InputError("the scan holds no points")
        if not reader.header.are_points_compressed:
            check_promise(count, (len(content) - reader.header.offset_to_point_data) // layout.size)
        wanted = (*_CHANNELS, *_KEPT, *layout.extra_dimension_names)
        names = [name for name in layout.dimension_names if name in wanted]
        # Untouched memory is free, so a false count costs nothing before the data runs out.
        xyz, columns, done = np.empty((count, 3)), {}, 0
        for chunk in reader.chunk_iterator(_AT_ONCE):
            rows = slice(done, done := done + len(chunk))
            xyz[rows] = np.column_stack([chunk.x, chunk.y, chunk.z])
            for name in names:
                values = np.asarray(chunk[name])
                if name not in columns:
                    columns[name] = np.empty((count, *values.shape[1:]), values.dtype)
                columns[name][rows] = values
        check_promise(count, done)
    channels = [columns.pop(name) for name in _CHANNELS if name in columns]
    rgb = as_bytes(np.column_stack(channels)) if channels else None
    fields = {"_".join(name.split()): values for name, values in columns.items()}
    scan = Scan.from_arrays(xyz, rgb, copy=False)
    return replace(scan, fields=fields, declared=Declared(up=(0, 0, 1)))


def _check_header(content: bytes) -> None:
    """laspy reads as many records as the header says, whether or not they exist."""
    if not content.startswith(b"LASF"):
        raise InputError("not a LAS or LAZ file")
    start, records = (int.from_bytes(content[n : n + 4], "little") for n in (96, 100))
    check_promise(start, len(content), "bytes before the points")
    check_promise(records, start // 54, "records before the points")
