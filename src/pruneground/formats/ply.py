"""PLY point clouds, meshes and Gaussian splats."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pruneground.errors import InputError
from pruneground.formats.ply_elements import TYPES, read_header, read_tables
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.scan import Declared, Scan, check_count

_COLOUR_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), "rgb")
_HARMONICS = ("f_dc_0", "f_dc_1", "f_dc_2")
_FAINT = -2.0  # the log odds of a splat's opacity: 12%
_TYPE_NAMES = {code: name for name, code in reversed(TYPES.items())}


def parse_ply(content: bytes) -> Scan:
    """Read the points, their fields and the faces in a file's bytes."""
    header = read_header(content)
    declared = {element.name: element for element in header.elements}.get("vertex")
    if declared is None or not declared.count:
        raise InputError("the scan holds no points")
    check_count(declared.count)
    columns = {column.name for column in declared.properties if not column.count_type}
    if "packed_position" in columns:
        raise InputError("compressed splats cannot be read; export them as a plain PLY")
    if not columns >= set("xyz"):
        raise InputError("the PLY vertices have no x, y and z")

    tables = read_tables(content, header)
    if len(tables["vertex"]) > 1:
        raise InputError("the PLY vertices hold lists of varying length, which cannot be read")
    (vertices,) = tables["vertex"]
    fans = [fan for polygons in tables.get("face", []) for fan in _triangles(polygons)]
    with np.errstate(invalid="ignore", over="ignore"):
        xyz = np.stack([vertices[axis] for axis in "xyz"], axis=1, dtype=np.float64)
        rgb, faint = _colours(vertices, columns)
        fields = {
            column.spelling: vertices[column.name]
            if header.byte_order
            else _as_declared(vertices[column.name], column.type)
            for column in declared.properties
        }
    scan = Scan.from_arrays(xyz, rgb, np.concatenate(fans) if fans else None, copy=False)
    return replace(scan, fields=fields, declared=Declared(faint=faint))


def _colours(vertices: NDArray[Any], columns: set[str]) -> tuple[Floats | None, Mask | None]:
    """Return the points' colours and, if they are Gaussian splats, which are faint."""
    if columns >= {*_HARMONICS, "opacity"}:
        harmonics = np.column_stack([vertices[name] for name in _HARMONICS])
        return (0.5 + harmonics / (2 * np.sqrt(np.pi))).clip(0, 1), vertices["opacity"] < _FAINT
    names = _colour_names(columns)
    return None if names is None else np.column_stack([vertices[name] for name in names]), None


def _as_declared(values: Floats, kind: str) -> NDArray[Any]:
    """Give numbers read from text their declared type, unless that would visibly change them."""
    typed = values.astype(kind)
    return typed if np.allclose(typed, values, rtol=0, atol=1e-4, equal_nan=True) else values


def _colour_names(columns: Collection[str]) -> Sequence[str] | None:
    return next((names for names in _COLOUR_NAMES if set(columns) >= set(names)), None)


def _triangles(polygons: NDArray[Any]) -> list[Ints]:
    for name in ("vertex_indices", "vertex_index"):
        if f"{name} count" in (polygons.dtype.names or ()):
            corners = polygons[name]
            return [corners[:, [0, n, n + 1]] for n in range(1, corners.shape[1] - 1)]
    return []


def write_ply(scan: Scan, file: BinaryIO) -> None:
    """Write a binary PLY with all of the scan's fields."""
    columns = _columns(scan)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(scan)}"]
    layout: dict[str, NDArray[Any]] = {}
    for name, values in columns.items():
        is_list = values.ndim > 1
        header.append(f"property {'list int ' * is_list}{_TYPE_NAMES[values.dtype.str[1:]]} {name}")
        if is_list:
            layout[f"{name} count"] = np.full(len(scan), values.shape[1], np.int32)
        layout[name] = values
    if scan.faces is not None:
        header += [f"element face {len(scan.faces)}", "property list uchar int vertex_indices"]
    file.write("\n".join([*header, "end_header\n"]).encode("latin-1"))
    file.write(_packed(layout))
    if scan.faces is not None:
        counts = np.full(len(scan.faces), 3, np.uint8)
        file.write(_packed({"count": counts, "rows": scan.faces.astype(np.int32)}))


def _columns(scan: Scan) -> dict[str, NDArray[Any]]:
    """Return the file's own columns with the scan's positions, and colours if it had none."""
    columns, spelling = dict(scan.fields), {name.lower(): name for name in scan.fields}
    single = np.allclose(scan.xyz.astype(np.float32), scan.xyz, rtol=0, atol=1e-5, equal_nan=True)
    for axis, values in zip("xyz", scan.xyz.T, strict=True):
        name = spelling.get(axis, axis)
        if name in columns and columns[name].dtype.kind == "f":
            columns[name] = values.astype(columns[name].dtype)
        else:
            columns[name] = values.astype(np.float32 if single else np.float64)
    if scan.rgb is not None and _colour_names(spelling) is None:
        columns |= zip(_COLOUR_NAMES[0], scan.rgb.T, strict=True)
    return columns


def _packed(columns: dict[str, NDArray[Any]]) -> bytes:
    row = [
        (name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in columns.items()
    ]
    return np.rec.fromarrays(list(columns.values()), row).tobytes()
