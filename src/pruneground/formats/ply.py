"""PLY point clouds and meshes."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pruneground.errors import InputError
from pruneground.formats.ply_elements import TYPES, read_header, read_tables
from pruneground.geometry.arrays import Ints
from pruneground.geometry.scan import MAX_POINTS, Scan

_COLOUR_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), "rgb")


def parse_ply(content: bytes) -> Scan:
    """Read the points, colours and faces in a file's bytes."""
    header = read_header(content)
    declared = {element.name: element for element in header.elements}.get("vertex")
    if declared is None or not declared.count:
        raise InputError("the scan holds no points")
    if declared.count > MAX_POINTS:
        raise InputError(f"the scan has more than {MAX_POINTS:,} points")
    columns = {column.name for column in declared.properties if not column.count_type}
    if not columns >= set("xyz"):
        raise InputError("the PLY vertices have no x, y and z")

    tables = read_tables(content, header)
    if len(tables["vertex"]) > 1:
        raise InputError("the PLY vertices hold lists of varying length, which cannot be read")
    (vertices,) = tables["vertex"]
    colours = next((names for names in _COLOUR_NAMES if columns >= set(names)), None)
    rgb = colours and np.column_stack([vertices[name] for name in colours])
    fans = [fan for polygons in tables.get("face", []) for fan in _triangles(polygons)]
    xyz = np.column_stack([vertices[axis] for axis in "xyz"])
    return Scan.from_arrays(xyz, rgb, np.concatenate(fans) if fans else None)


def _triangles(polygons: NDArray[Any]) -> list[Ints]:
    for name in ("vertex_indices", "vertex_index"):
        if f"{name} count" in (polygons.dtype.names or ()):
            corners = polygons[name]
            return [corners[:, [0, n, n + 1]] for n in range(1, corners.shape[1] - 1)]
    return []


def write_ply(scan: Scan, file: BinaryIO) -> None:
    """Write a binary PLY, in double precision only if single would move a point."""
    single = np.allclose(scan.xyz.astype(np.float32), scan.xyz, rtol=0, atol=1e-5, equal_nan=True)
    fields: list[tuple[str, str, Any]] = [
        (axis, "float" if single else "double", scan.xyz[:, n]) for n, axis in enumerate("xyz")
    ]
    if scan.rgb is not None:
        fields += [(name, "uchar", scan.rgb[:, n]) for n, name in enumerate(_COLOUR_NAMES[0])]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(scan)}"]
    header += [f"property {kind} {name}" for name, kind, _ in fields]
    if scan.faces is not None:
        header += [f"element face {len(scan.faces)}", "property list uchar int vertex_indices"]
    file.write("\n".join([*header, "end_header\n"]).encode())

    points = np.empty(len(scan), [(name, "<" + TYPES[kind]) for name, kind, _ in fields])
    for name, _, values in fields:
        points[name] = values
    file.write(points.tobytes())
    if scan.faces is not None:
        faces = np.empty(len(scan.faces), [("count", "u1"), ("rows", "<i4", 3)])
        faces["count"], faces["rows"] = 3, scan.faces
        file.write(faces.tobytes())
