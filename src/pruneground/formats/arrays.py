"""NPY, NPZ, and `.bin`: the bare float32 rows of mmdetection3d, or COLMAP's points."""

import io
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats import colmap
from pruneground.formats.columns import axis_names, from_named, from_unnamed
from pruneground.formats.reading import check_promise, check_size, decoding
from pruneground.geometry.scan import Scan, check_count

_POINTS = "xyz points point coord vertices positions pts3d pts world_points pc".split()
_COLOURS = "rgb colors colours color colour".split()
_FACES = ("faces", "triangles")
_WIDTHS = range(3, 13)


def parse_numpy(content: bytes) -> Scan:
    """Read one array of points, or an archive of named arrays."""
    with decoding("a NumPy file"), np.errstate(all="ignore"):
        if not content.startswith(b"PK"):
            return _from_array(parse_array(content))
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            return _from_archive(archive)


def parse_array(content: bytes) -> NDArray[Any]:
    """Return the array in an NPY's bytes, without a copy."""
    file = io.BytesIO(content)
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, is_fortran, kind = read(file)
    if kind.hasobject:
        raise InputError("it holds pickled Python objects, which could run code; save plain arrays")
    count = math.prod(shape)
    check_promise(count, (len(content) - file.tell()) // max(kind.itemsize, 1), "values")
    values = np.frombuffer(content, kind, count, file.tell())
    return values.reshape(shape, order="F" if is_fortran else "C")


def _from_archive(archive: zipfile.ZipFile) -> Scan:
    members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

    def first(*names: str) -> NDArray[Any] | None:
        present = [members[name] for name in names if name in members]
        return parse_array(archive.read(present[0])) if present else None

    if axis_names(members):
        return from_named({n: parse_array(archive.read(own)).ravel() for n, own in members.items()})
    points = first(*_POINTS, *(name for name in members if name.startswith("xyz")))
    if (points := first(*members) if points is None and len(members) == 1 else points) is None:
        raise InputError(
            f'none of its arrays is named "xyz" or "points": {", ".join(members)[:80]}'
        )
    scan, colours = _from_array(points), first(*_COLOURS)
    rgb = scan.rgb if colours is None else _rows(colours)[:, :3]
    return Scan.from_arrays(scan.xyz, rgb, first(*_FACES), copy=False)


def _from_array(values: NDArray[Any]) -> Scan:
    if values.dtype.names:
        columns: Mapping[str, NDArray[Any]] = {n: values[n].ravel() for n in values.dtype.names}
        return from_named({n: c for n, c in columns.items() if c.dtype.kind in "fiu"})
    return from_unnamed(_rows(values))


def _rows(values: NDArray[Any]) -> NDArray[Any]:
    """Return one row for each point, also from a batch, an image or a transposed table."""
    if values.ndim < 2 or values.dtype.kind not in "fiu" or not values.size:
        raise InputError(f"expected rows of x, y and z, not {values.dtype} {values.shape}")
    if values.ndim == 2 and len(values) in _WIDTHS and values.shape[1] > _WIDTHS.stop:
        return values.T
    if values.shape[-1] > 64:
        raise InputError(f"{values.shape} is no list of points; a depth image goes with --depth")
    check_count(values.size // values.shape[-1])
    return values.reshape(-1, values.shape[-1])


def parse_floats(content: bytes) -> Scan:
    """Read rows of float32. The file does not say how long a row is, so its values must."""
    if colmap.is_binary(content):
        return colmap.parse_binary(content)
    values = np.frombuffer(content, "<f4", len(content) // 4)
    widths = [width for width in _WIDTHS if len(content) % (4 * width) == 0]
    with np.errstate(all="ignore"):
        start = values[:55_440].astype(np.float64)  # a multiple of every width
        sizes = np.abs(start[np.isfinite(start) & (start != 0)])
        if not widths or not len(sizes) or ((sizes > 1e9) | (sizes < 1e-12)).mean() > 0.02:
            raise InputError(
                "not whole rows of float32 that start with x, y and z; save float64 as .npy"
            )
        # A wrong width mixes unlike columns, which spreads them. Multiples of the right one do not.
        start = np.nan_to_num(start, posinf=0, neginf=0)
        least = np.std(start) * 1e-3 + 1e-12
        spreads = {w: np.log(start.reshape(-1, w).std(axis=0) + least).mean() for w in widths}
    best = min(spreads, key=spreads.__getitem__)
    width = next(w for w in widths if best % w == 0 and spreads[w] < spreads[best] + 0.03)
    return from_unnamed(values.reshape(-1, width))
