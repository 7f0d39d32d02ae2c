"""The geometry objects of trimesh and Open3D, read without importing Open3D."""

from typing import Any

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.scan import Declared, Scan


def is_geometry(thing: object) -> bool:
    """Whether a value is a `Scan`, or an object of one of those libraries."""
    return isinstance(thing, Scan) or _library(thing) is not None


def scan_of(thing: Any) -> Scan:
    """Return the points, colours and faces of such a value."""
    if isinstance(thing, Scan):
        return thing
    return _from_trimesh(thing) if _library(thing) == "trimesh" else _from_open3d(thing)


def _library(thing: object) -> str | None:
    if isinstance(thing, np.ndarray):  # trimesh has its own kind of array
        return None
    packages = {kind.__module__.split(".")[0] for kind in type(thing).__mro__}
    return next((name for name in ("trimesh", "open3d") if name in packages), None)


def _from_trimesh(thing: Any) -> Scan:
    from pruneground.formats.meshes import Palette, Part, placed

    palette, parts = Palette(), []
    instances = [(np.eye(4), thing)]
    if hasattr(thing, "graph"):
        nodes = (thing.graph[node] for node in thing.graph.nodes_geometry)
        instances = [(matrix, thing.geometry[name]) for matrix, name in nodes]
    for matrix, shape in instances:
        if hasattr(shape, "entities") or not hasattr(shape, "vertices"):
            continue
        faces, visual = np.array(getattr(shape, "faces", ()), int).reshape(-1, 3), shape.visual
        rgb, image, uv = None, -1, None
        if visual.kind == "texture":
            material = visual.material
            picture = getattr(material, "baseColorTexture", None) or getattr(
                material, "image", None
            )
            if picture is not None and visual.uv is not None:
                image, uv = palette.picture(picture), np.asarray(visual.uv)[faces]
            else:
                image = palette.flat(material.main_color[:3] / 255)
        elif visual.kind and len(visual.vertex_colors) == len(shape.vertices):
            rgb = np.asarray(visual.vertex_colors)
        parts.append(Part(placed(np.asarray(shape.vertices), matrix), faces, rgb, image, uv))
    return palette.joined(parts, Declared())


def _from_open3d(thing: Any) -> Scan:
    thing = thing.to_legacy() if hasattr(thing, "to_legacy") else thing
    if hasattr(thing, "triangles"):
        xyz, rgb, faces = thing.vertices, thing.vertex_colors, np.asarray(thing.triangles)
    elif hasattr(thing, "points"):
        xyz, rgb, faces = thing.points, thing.colors, None
    else:
        raise InputError(f"Open3D's {type(thing).__name__} is neither a point cloud nor a mesh")
    return Scan.from_arrays(np.asarray(xyz), np.asarray(rgb) if len(rgb) else None, faces)
