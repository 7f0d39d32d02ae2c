"""PLY point clouds, meshes and Gaussian splats."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats import splats
from pruneground.formats.columns import as_declared
from pruneground.formats.ply_elements import (
    COLOUR_NAMES,
    TYPES,
    colour_names,
    colours_in,
    columns_of,
    fans_of,
    read_header,
    read_tables,
)
from pruneground.formats.reading import References, decoding
from pruneground.geometry.arrays import sigmoid
from pruneground.geometry.scan import Scan, check_count

_HARMONICS = ("f_dc_0", "f_dc_1", "f_dc_2")
_TYPE_NAMES = {code: name for name, code in reversed(TYPES.items())}


def parse_ply(content: bytes, references: References | None = None) -> Scan:
    """Read the points, their fields and the faces in a file's bytes."""
    header = read_header(content)
    declared = {element.name: element for element in header.elements}.get("vertex")
    if declared is None or not declared.count:
        raise InputError("the scan holds no points")
    check_count(declared.count)
    columns = {column.name for column in declared.properties if not column.count_type}
    if not (columns >= set("xyz") or "packed_position" in columns):
        raise InputError("the PLY vertices have no x, y and z")

    tables = read_tables(content, header)
    if len(tables["vertex"]) > 1:
        raise InputError("the PLY vertices hold lists of varying length, which cannot be read")
    (vertices,) = tables["vertex"]
    if "packed_position" in columns:
        with decoding("a compressed splat PLY"), np.errstate(all="ignore"):
            return splats.from_chunks(vertices, tables["chunk"][0])
    fans = [fan for polygons in tables.get("face", []) for fan in fans_of(polygons)]
    with np.errstate(invalid="ignore", over="ignore"):
        xyz = np.stack([vertices[axis] for axis in "xyz"], axis=1, dtype=np.float64)
        rgb, faint = colours_in(vertices), None
        if columns >= {*_HARMONICS, "opacity"}:
            rgb = splats.base_colours(np.column_stack([vertices[name] for name in _HARMONICS]))
            faint = sigmoid(vertices["opacity"]) < splats.FAINT
        fields = {
            column.spelling: vertices[column.name]
            if header.byte_order
            else as_declared(vertices[column.name], column.type)
            for column in declared.properties
        }
    faces = np.concatenate([fan.faces for fan in fans]) if fans else None
    scan = Scan.from_arrays(xyz, rgb, faces, copy=False)
    if fans and (header.textures or colour_names(columns_of(fans[0].polygons))):
        from pruneground.formats.ply_paint import painted

        with decoding("a PLY file"), np.errstate(all="ignore"):
            scan = painted(scan, vertices, fans, header.textures, references)
    if scan.paint:  # an export must show the paint, and not the colours under it
        hidden = colour_names(columns) or ()
        fields = {name: own for name, own in fields.items() if name.lower() not in [*hidden]}
    return replace(scan, fields=fields, declared=replace(scan.declared, faint=faint))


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
    if scan.rgb is not None and colour_names(spelling) is None:
        columns |= zip(COLOUR_NAMES[0], scan.rgb.T, strict=True)
    return columns


def _packed(columns: dict[str, NDArray[Any]]) -> bytes:
    row = [
        (name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in columns.items()
    ]
    return np.rec.fromarrays(list(columns.values()), row).tobytes()
