"""glTF and GLB. trimesh decodes the geometry; it is shown no file name and no image."""

import base64
import io
import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np
from trimesh.exchange.gltf import load_gltf

from pruneground.base.errors import InputError
from pruneground.formats.gltf_colours import fractions, with_material
from pruneground.formats.gltf_geometry import DRACO, make_plain
from pruneground.formats.meshes import Palette, Part, placed
from pruneground.formats.reading import References, check_promise, decoding
from pruneground.geometry.arrays import Floats
from pruneground.geometry.scan import Declared, Scan, check_count

_DRACO_RATIO = 200  # values in a byte, far above what it reaches on scans
_UNREADABLE = ("EXT_meshopt_compression", "KHR_meshopt_compression", "EXT_mesh_gpu_instancing")
_MOST_NODES = 200_000

# Without a handler, its warnings about a damaged file would be printed beside our one line.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


def parse_gltf(content: bytes, references: References) -> Scan:
    """Read the meshes and points of a model's scene, each where its node puts it."""
    with decoding("a glTF file"), np.errstate(all="ignore"):
        model = _Model(content, references)
        return model.palette.joined(model.parts(), Declared((0, 1, 0), 1))


class _Model:
    def __init__(self, content: bytes, references: References) -> None:
        self._references, self.palette = references, Palette()
        text, binary = _chunks(content) if content.startswith(b"glTF") else (content, None)
        self._tree = tree = json.loads(text)
        if needed := [name for name in _UNREADABLE if name in tree.get("extensionsRequired", ())]:
            raise InputError(f"{needed[0]} cannot be read; export it plain, or with Draco")
        self._is_by_trimesh = "trimesh" in tree.get("asset", {}).get("generator", "")
        self._buffers = []
        for buffer in tree.get("buffers", ()):
            held = self._at(buffer["uri"]) if "uri" in buffer else binary
            if held is None:
                raise InputError(
                    f"{buffer.get('uri', 'its data')[:80]} is not in the model's folder"
                )
            check_promise(buffer["byteLength"], len(held), "bytes")
            self._buffers.append(held)
        ratio = _DRACO_RATIO if DRACO in tree.get("extensionsUsed", ()) else 1
        for accessor in tree.get("accessors", ()):
            check_promise(accessor["count"], ratio * sum(map(len, self._buffers)), "values")

    def parts(self) -> list[Part]:
        loaded = self._load()
        instances = list(_instances(loaded["graph"], loaded["base_frame"]))
        geometry = {name: loaded["geometry"][name] for name, _ in instances}
        check_count(sum(len(geometry[name]["vertices"]) for name, _ in instances))
        check_count(sum(len(geometry[name].get("faces", ())) for name, _ in instances), "faces")
        parts = {name: self._part(own) for name, own in geometry.items() if "entities" not in own}
        return [
            replace(parts[name], xyz=placed(parts[name].xyz, matrix))
            for name, matrix in instances
            if name in parts
        ]

    def _load(self) -> dict[str, Any]:
        """Return trimesh's arrays for each primitive, and the edges of the scene's graph."""
        make_plain(self._tree, self._buffers)
        tree = {key: value for key, value in self._tree.items() if key not in ("images", "cameras")}
        tree["buffers"] = [{"uri": str(number)} for number in range(len(self._buffers))]
        tree["materials"] = [{"name": str(n)} for n in range(len(self._tree.get("materials", ())))]
        tree["nodes"] = [
            {k: v for k, v in n.items() if k != "camera"} for n in tree.get("nodes", ())
        ]
        for mesh in tree.get("meshes", ()):
            mesh["extras"] = {"normalised": self._normalised(mesh)}
            for primitive in mesh["primitives"]:
                self._expose_uv(primitive)
        resolver: Any = {str(number): held for number, held in enumerate(self._buffers)}
        loaded = load_gltf(io.BytesIO(json.dumps(tree).encode()), resolver=resolver)
        if DRACO in tree.get("extensionsRequired", ()) and not all(
            np.any(own["vertices"]) for own in loaded["geometry"].values()
        ):
            raise InputError("the file is damaged: its Draco data cannot be decoded")
        return loaded

    def _normalised(self, mesh: dict[str, Any]) -> list[str]:
        """Return the kinds of attribute whose whole numbers stand for fractions."""
        pairs = (
            pair for primitive in mesh["primitives"] for pair in primitive["attributes"].items()
        )
        return [
            name.split("_")[0] for name, n in pairs if self._tree["accessors"][n].get("normalized")
        ]

    def _expose_uv(self, primitive: dict[str, Any]) -> None:
        """Rename the texture's coordinates, since trimesh passes on a custom attribute as it is."""
        if "material" in primitive:
            name = f"TEXCOORD_{self._looks(primitive['material'])[0].get('texCoord', 0)}"
            for owner in (primitive, primitive.get("extensions", {}).get(DRACO, {})):
                if name in owner.get("attributes", ()):
                    owner["attributes"]["_uv"] = owner["attributes"].pop(name)

    def _looks(self, number: int) -> tuple[dict[str, Any], list[float] | None]:
        """Return a material's texture, which may be empty, and its colour."""
        material = self._tree["materials"][number]
        older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        surface = material.get("pbrMetallicRoughness", {})
        texture = surface.get("baseColorTexture") or older.get("diffuseTexture") or {}
        colour = surface.get("baseColorFactor") or older.get("diffuseFactor")
        # A scan's light is in its photos, so some tools make it black and let it glow.
        if colour and not any(colour[:3]) and "emissiveTexture" in material:
            return material["emissiveTexture"], material.get("emissiveFactor")
        return texture, colour

    def _part(self, own: dict[str, Any]) -> Part:
        xyz, visual, normalised = own["vertices"], own.get("visual"), own["metadata"]["normalised"]
        xyz = np.array(fractions(xyz) if "POSITION" in normalised else xyz, float)
        part = Part(xyz, own["faces"].astype(np.int64))
        if visual is None:
            return with_material(part, self.palette, own.get("vertex_colors"))
        texture, colour = self._looks(int(visual.material.name))
        uv = own.get("vertex_attributes", {}).get("_uv")
        is_mapped = texture and uv is not None and len(part.faces)
        if is_mapped and (image := self._image(texture)) is not None:
            uv = _transformed(fractions(uv) if "TEXCOORD" in normalised else uv, texture)
            part = replace(part, images=image, uv=uv[part.faces])
        colours = visual.vertex_attributes.get("color")
        return with_material(part, self.palette, colours, colour, self._is_by_trimesh)

    def _image(self, reference: dict[str, Any]) -> int | None:
        texture = self._tree["textures"][reference["index"]]
        sources = [texture, *texture.get("extensions", {}).values()]
        number = next((source["source"] for source in sources if "source" in source), None)
        if number is None:
            return None
        image = self._tree["images"][number]

        def read() -> bytes | None:
            if "uri" in image:
                return self._at(image["uri"])
            view = self._tree["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            return self._buffers[view["buffer"]][start : start + view["byteLength"]]

        is_file = not image.get("uri", "data:").startswith("data:")
        return self.palette.texture(image["uri"] if is_file else f"image {number}", read)

    def _at(self, uri: str) -> bytes | None:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return self._references.read(unquote(uri))


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """Return a GLB's JSON and its binary data."""
    total, length = (int.from_bytes(content[n : n + 4], "little") for n in (8, 12))
    check_promise(max(total, 20 + length), len(content), "bytes")
    return content[20 : 20 + length], content[28 + length : total]


def _instances(edges: list[dict[str, Any]], root: str) -> Iterator[tuple[str, Floats]]:
    """Yield each geometry in the scene with its transform, in the order of the nodes."""
    children = defaultdict(list)
    for edge in edges:
        children[edge["frame_from"]].append(edge)
    pending = [(edge, np.eye(4)) for edge in children[root]]
    for _ in range(_MOST_NODES):
        if not pending:
            return
        edge, above = pending.pop()
        matrix = above @ edge["matrix"]
        if "geometry" in edge:
            yield edge["geometry"], matrix
        pending += [(child, matrix) for child in children[edge["frame_to"]]]
    raise InputError(f"the model has more than {_MOST_NODES:,} nodes, or a loop among them")


def _transformed(uv: Floats, texture: dict[str, Any]) -> Floats:
    """Apply KHR_texture_transform, and count from the bottom left."""
    transform = texture.get("extensions", {}).get("KHR_texture_transform", {})
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    uv = (uv * transform.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)
    return uv * [1, -1] + [0, 1]
