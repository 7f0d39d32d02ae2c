"""The geometry objects of trimesh and Open3D, read without importing Open3D."""

from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.scan import Scan


def is_geometry(thing: object) -> bool:
    """Whether a value is a `Scan`, or an object of one of those libraries."""
    return isinstance(thing, Scan) or _library(thing) is not None


def scan_of(thing: Any) -> Scan:
    """Return the points, colours and faces of such a value."""
    if isinstance(thing, Scan):
        return thing
    if _library(thing) == "open3d":
        return _from_open3d(thing)
    from pruneground.formats.trimesh_objects import from_trimesh

    return from_trimesh(thing)


def _library(thing: object) -> str | None:
    if isinstance(thing, np.ndarray):  # trimesh has its own kind of array
        return None
    packages = {kind.__module__.split(".")[0] for kind in type(thing).__mro__}
    return next((name for name in ("trimesh", "open3d") if name in packages), None)


def _from_open3d(thing: Any) -> Scan:
    thing = thing.to_legacy() if hasattr(thing, "to_legacy") else thing
    if hasattr(thing, "triangles"):
        xyz, rgb, faces = thing.vertices, thing.vertex_colors, np.asarray(thing.triangles)
    elif hasattr(thing, "points"):
        xyz, rgb, faces = thing.points, thing.colors, None
    else:
        raise InputError(f"Open3D's {type(thing).__name__} is neither a point cloud nor a mesh")
    return Scan.from_arrays(np.asarray(xyz), np.asarray(rgb) if len(rgb) else None, faces)
