"""E57: one or more laser scans, each with its pose."""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import ScanHeader, libe57
from scipy.spatial.transform import Rotation

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise, decoding
from pruneground.geometry.arrays import Bytes, Floats
from pruneground.geometry.scan import Declared, Scan, as_bytes, check_count

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_CHANNELS = ("colorRed", "colorGreen", "colorBlue")
_INVALID = ("cartesianInvalidState", "sphericalInvalidState")
_AT_ONCE = 500_000  # points
_GREY = 128


def parse_e57(content: bytes) -> Scan:
    """Read the valid points of every scan in a file's bytes, in their common frame."""
    with (
        tempfile.TemporaryDirectory() as folder,
        decoding("an E57 file"),
        np.errstate(all="ignore"),
    ):
        (path := Path(folder, "scan.e57")).write_bytes(content)
        with closing(libe57.ImageFile(str(path), "r")) as file:
            headers = ScanHeader.from_data3d(file.root()["data3D"])
            count = sum(header.point_count for header in headers)
            check_count(count)
            check_promise(count, 8 * len(content))
            xyz, rgb = np.empty((count, 3)), np.empty((count, 3), np.uint8)
            stations, done = np.empty(count, np.uint16), 0
            for number, header in enumerate(headers):
                own = _read(file, header, xyz[done:], rgb[done:])
                stations[done : (done := done + own)] = number
            has_colour = any({*_CHANNELS} <= {*header.point_fields} for header in headers)
    if not done:
        raise InputError("the scan holds no points")
    scan = Scan.from_arrays(xyz[:done], rgb[:done] if has_colour else None, copy=False)
    return replace(scan, fields={"scan": stations[:done]}, declared=Declared((0, 0, 1), 1))


def _read(file: Any, header: ScanHeader, xyz: Floats, rgb: Bytes) -> int:
    """Put a scan's valid points at the start of the arrays, and return their number."""
    if not header.point_count:
        return 0
    is_cartesian = {*_CARTESIAN} <= {*header.point_fields}
    axes, invalid = (_CARTESIAN, _INVALID[0]) if is_cartesian else (_SPHERICAL, _INVALID[1])
    # pye57's own reader takes every colour for a byte, which fails on 16 bits and on floats.
    names = [*axes, *(name for name in (*_CHANNELS, invalid) if name in header.point_fields)]
    columns = {name: np.empty(_AT_ONCE) for name in names}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        buffers.append(libe57.SourceDestBuffer(file, name, values, _AT_ONCE, True, True))
    turn, shift = _pose(header)
    done, seen, colours = 0, 0, []
    with closing(header.points.reader(buffers)) as reader:
        while count := reader.read():
            valid = columns[invalid][:count] == 0 if invalid in columns else np.ones(count, bool)
            points = np.column_stack([columns[name][:count][valid] for name in axes])
            rows, seen = slice(done, done := done + len(points)), seen + count
            xyz[rows] = turn.apply(points if is_cartesian else _from_spherical(*points.T)) + shift
            if columns.keys() >= {*_CHANNELS}:
                channels = [columns[name][:count][valid] for name in _CHANNELS]
                colours.append(np.stack(channels, axis=1, dtype=np.float32))
    check_promise(header.point_count, seen)
    rgb[:done] = as_bytes(np.concatenate(colours)) if colours else _GREY
    return done


def _pose(header: ScanHeader) -> tuple[Rotation, Floats]:
    """Read by name, since a file may list the parts in any order."""

    def values(part: str, names: str, default: list[float]) -> list[float]:
        is_given = header.has_pose() and header["pose"].isDefined(part)
        return [header["pose"][part][name].value() for name in names] if is_given else default

    quaternion = values("rotation", "xyzw", [0, 0, 0, 1])
    turn = Rotation.from_quat(quaternion) if any(quaternion) else Rotation.identity()
    return turn, np.array(values("translation", "xyz", [0, 0, 0]))


def _from_spherical(reach: Floats, azimuth: Floats, elevation: Floats) -> Floats:
    level = reach * np.cos(elevation)
    return np.c_[level * np.cos(azimuth), level * np.sin(azimuth), reach * np.sin(elevation)]
