"""Rewrite what trimesh skips in a glTF: sparse accessors, fans, and the materials of points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.formats.meshes import fanned
from pruneground.geometry.scan import check_count

DRACO = "KHR_draco_mesh_compression"
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_UINT = 5125
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", _UINT: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


def make_plain(tree: dict[str, Any], buffers: list[bytes]) -> None:
    """Make a model's accessors dense, and its fans and points lists of triangles."""
    store = _Store(tree, buffers)
    for primitive in (p for mesh in tree.get("meshes", ()) for p in mesh["primitives"]):
        used = {**primitive["attributes"], "indices": primitive.get("indices")}
        for accessor in (tree["accessors"][n] for n in used.values() if n is not None):
            if "sparse" in accessor:
                store.fill_in(accessor)
        mode = primitive.get("mode")
        if mode == _POINTS:
            store.set_triangles(primitive, np.zeros(0))
        elif mode == _STRIP and DRACO in primitive.get("extensions", ()):
            primitive["mode"] = _TRIANGLES  # as Draco decodes them
        elif mode == _FAN:
            if "indices" in primitive:
                corners = store.values(tree["accessors"][primitive["indices"]]).ravel()
            else:
                corners = np.arange(tree["accessors"][used["POSITION"]]["count"])
            store.set_triangles(primitive, corners[fanned(np.array([len(corners)]))])


class _Store:
    def __init__(self, tree: dict[str, Any], buffers: list[bytes]) -> None:
        self._tree, self._buffers, self._rows = tree, buffers, 0

    def values(self, accessor: dict[str, Any]) -> NDArray[Any]:
        """Return a copy of an accessor's rows, without its sparse changes."""
        kind = np.dtype(_TYPES[accessor["componentType"]])
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        if "bufferView" not in accessor:
            return np.zeros(shape, kind)
        view = self._tree["bufferViews"][accessor["bufferView"]]
        held = memoryview(self._buffers[view["buffer"]])[view.get("byteOffset", 0) :]
        steps = view.get("byteStride", shape[1] * kind.itemsize), kind.itemsize
        start = accessor.get("byteOffset", 0)
        return np.ndarray(shape, kind, held[: view["byteLength"]], start, steps).copy()

    def fill_in(self, accessor: dict[str, Any]) -> None:
        sparse, values = accessor.pop("sparse"), self.values(accessor)
        rows = self.values(sparse["indices"] | {"count": sparse["count"], "type": "SCALAR"})
        changes = accessor | {"count": sparse["count"], "byteOffset": 0} | sparse["values"]
        values[rows.ravel()] = self.values(changes)
        accessor |= self._kept(values)

    def set_triangles(self, primitive: dict[str, Any], faces: NDArray[Any]) -> None:
        primitive |= {"mode": _TRIANGLES, "indices": len(self._tree["accessors"])}
        accessor = {"componentType": _UINT, "count": faces.size, "type": "SCALAR"}
        self._tree["accessors"].append(accessor | self._kept(faces.astype(_TYPES[_UINT])))

    def _kept(self, values: NDArray[Any]) -> dict[str, int]:
        """Give values a buffer of their own, and return how an accessor refers to it."""
        self._rows += len(values)
        check_count(self._rows, "values in sparse accessors and fans")
        views = self._tree.setdefault("bufferViews", [])
        views.append({"buffer": len(self._buffers), "byteLength": values.nbytes})
        self._buffers.append(values.tobytes())
        return {"bufferView": len(views) - 1, "byteOffset": 0}
