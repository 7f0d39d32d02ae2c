"""Niantic's SPZ: one gzip stream up to version 3, and then a Zstandard frame for each column."""

import struct
import sys
from itertools import accumulate

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise, decoding, gunzipped
from pruneground.formats.splats import base_colours, from_splats
from pruneground.geometry.arrays import Bytes, Ints
from pruneground.geometry.scan import Scan, as_bytes, check_count

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEADER = struct.Struct("<4sIIBBBB")
_HEADER_4 = 32  # bytes
_HAS_EXTENSIONS = 2
_AXES_EXTENSION = 0xADBE0003
_USUAL_AXES = 4  # right, up, back
_COLOUR_SCALE = 0.15


def parse_spz(content: bytes) -> Scan:
    """Read the centres, base colours and opacities, in the axes in which they are stored."""
    with decoding("an SPZ file"), np.errstate(all="ignore"):
        body = memoryview(content if content.startswith(b"NGSP") else gunzipped(content))
        magic, version, count, degree, fraction_bits, flags, streams = _HEADER.unpack_from(body)
        if magic != b"NGSP":
            raise InputError("not an SPZ file")
        if not 1 <= version <= 4:
            raise InputError(f"SPZ version {version} cannot be read; export it as a PLY")
        if not count:
            raise InputError("the scan holds no points")
        check_count(count)
        sizes = [count * (6 if version == 1 else 9), count, 3 * count]
        if version == 4:
            (table,) = struct.unpack_from("<I", body, _HEADER.size)
            columns, extensions = _frames(body[table:], streams, sizes), body[_HEADER_4:table]
        else:
            # Scales, rotations and further harmonics follow.
            unread = 3 + (4 if version == 3 else 3) + 3 * degree * (degree + 2)
            check_promise(end := _HEADER.size + sum(sizes) + count * unread, len(body), "bytes")
            held = np.frombuffer(body, np.uint8, sum(sizes), _HEADER.size)
            columns, extensions = np.split(held, np.cumsum(sizes[:2])), body[end:]
        places, alpha, colours = columns
        xyz = places.view("<f2") if version == 1 else _signed(places) / 2.0**fraction_bits
        rgb = as_bytes(base_colours((np.arange(256) / 255 - 0.5) / _COLOUR_SCALE))[colours]
        up = _up(extensions if flags & _HAS_EXTENSIONS else body[:0])
        return from_splats(xyz.reshape(-1, 3), rgb.reshape(-1, 3), alpha, up)


def _frames(body: memoryview, streams: int, sizes: list[int]) -> list[Bytes]:
    """Return the first columns, given their sizes and all from the table of contents on."""
    lengths = np.frombuffer(body, "<u8", 2 * streams)[::2].tolist()
    starts = list(accumulate(lengths, initial=16 * streams))
    check_promise(starts[-1], len(body), "bytes of splats")
    columns = []
    for number, size in enumerate(sizes):
        column = zstd.ZstdDecompressor().decompress(body[starts[number] : starts[number + 1]], size)
        check_promise(size, len(column), "bytes of splats")
        columns.append(np.frombuffer(column, np.uint8))
    return columns


def _signed(triples: Bytes) -> Ints:
    """Return the 24-bit numbers in these bytes."""
    wide = np.zeros((len(triples) // 3, 4), np.uint8)
    wide[:, 1:] = triples.reshape(-1, 3)
    return wide.view("<i4") >> 8


def _up(extensions: memoryview) -> tuple[int, int, int]:
    axes = _USUAL_AXES
    while extensions:
        kind, size = struct.unpack_from("<II", extensions)
        if kind == _AXES_EXTENSION:
            axes = struct.unpack_from("<I", extensions, 8)[0] or axes
        extensions = extensions[8 + size :]
    # Of the sixteen, y is the vertical in the first eight. Two point down, then two up, and so on.
    sign = 1 if (axes - 1) & 2 else -1
    return (0, sign, 0) if axes <= 8 else (0, 0, sign)
