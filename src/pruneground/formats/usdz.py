"""USDZ, as phones export it: textured meshes, or RoomPlan's named boxes."""

import io
import re
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Sdf, Usd, UsdGeom, UsdShade

from pruneground.base.errors import InputError
from pruneground.formats.meshes import WHITE, Palette, Part, fanned, placed
from pruneground.formats.reading import References, check_size, decoding
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import TRIANGLES, Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.paint import from_linear
from pruneground.geometry.scan import Declared, Scan, check_count

_LAYERS = (".usd", ".usda", ".usdc")
_PREFIX = "pruneground-usdz-"
_ROOMPLAN_NAMES = {"storage": "cabinet", "washer dryer": "washing machine", "opening": "doorway"}

# USD keeps a binary layer open and mapped, and Windows cannot delete such a file. A detached layer
# is read at once and closed. The rule matches only our own folders.
Sdf.Layer.SetDetachedLayerRules(Sdf.Layer.GetDetachedLayerRules().Include([_PREFIX]))


def parse_usdz(content: bytes) -> Scan:
    """Read the visible meshes, cubes and points of a package."""
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX) as name,
        decoding("a USDZ file"),
        np.errstate(all="ignore"),
    ):
        folder = Path(name).resolve()
        stage = Usd.Stage.Open(str(_unpacked(content, folder)))
        package = _Package(folder)
        parts, objects, count = [], list[SceneObject](), 0
        for prim, matrix in _shapes(stage):
            parts.append(part := package.part(prim, matrix))
            check_count(count := count + len(part.xyz))
            if label := _category(prim):
                objects.append(SceneObject(len(objects), label, _box(part.xyz, matrix)))
        up = (0, 0, 1) if UsdGeom.GetStageUpAxis(stage) == "Z" else (0, 1, 0)
        declared = Declared(up, UsdGeom.GetStageMetersPerUnit(stage), objects=tuple(objects))
        return package.palette.joined(parts, declared)


def _unpacked(content: bytes, folder: Path) -> Path:
    """Extract a package and return its root layer, unless a layer draws on a file outside."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        paths = [Path(archive.extract(member, folder)) for member in archive.infolist()]
    layers = [path for path in paths if path.suffix.lower() in _LAYERS]
    if not layers:
        raise InputError("the package holds no USD layer")
    for path in layers:
        for name in filter(None, Sdf.Layer.FindOrOpen(str(path)).GetCompositionAssetDependencies()):
            if (path.parent / name).resolve() not in layers:
                raise InputError(f"it refers to {name[:80]}, which is not a layer of the package")
    return layers[0]


def _shapes(stage: Any) -> Iterator[tuple[Any, Floats]]:
    transforms = UsdGeom.XformCache()
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        if prim.HasAuthoredMetadata("clips"):  # they name further files
            raise InputError("animation clips cannot be read; export a single frame")
        if prim.GetTypeName() in ("Mesh", "Cube", "Points"):
            shape = UsdGeom.Imageable(prim)
            if shape.ComputeVisibility() != "invisible" and shape.ComputePurpose() != "guide":
                yield prim, np.array(transforms.GetLocalToWorldTransform(prim)).T


def _category(prim: Any) -> str | None:
    """Return the name that RoomPlan gave a shape: "Chair(type: dining)" is a chair."""
    stated = prim.GetCustomDataByKey("Category") or prim.GetParent().GetCustomDataByKey("Category")
    if not isinstance(stated, str):
        return None
    # A wall shares one group, and so one category, with its windows and doors.
    built = re.match(r"Wall|Window|Door|Opening", prim.GetName())
    words = re.findall(r"[A-Za-z][a-z]*", built[0] if built else stated.split("(")[0])
    return _ROOMPLAN_NAMES.get(name := " ".join(words).lower(), name) or None


def _box(xyz: Floats, matrix: Floats) -> Box:
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return Box.along(left @ right, xyz)


class _Package:
    def __init__(self, folder: Path) -> None:
        self._folder, self._files, self.palette = folder, References(folder), Palette()

    def part(self, prim: Any, matrix: Floats) -> Part:
        if prim.GetTypeName() == "Cube":
            size = np.full(3, UsdGeom.Cube(prim).GetSizeAttr().Get())
            xyz = placed(Box(np.zeros(3), size).corners(), matrix)
            return Part(xyz, TRIANGLES, images=self._image(prim, textured=False))
        xyz = placed(_values(prim.GetAttribute("points"), float).reshape(-1, 3), matrix)
        primvars = UsdGeom.PrimvarsAPI(prim)
        display = primvars.FindPrimvarWithInheritance("displayColor")
        shown = from_linear(np.reshape(display.ComputeFlattened() or (), (-1, 3)))
        is_on_faces = len(shown) > 1 and display.GetInterpolation() in ("uniform", "faceVarying")
        rgb = shown if len(shown) == len(xyz) > 1 and not is_on_faces else None
        if prim.GetTypeName() == "Points":
            return Part(xyz, rgb=rgb)
        sizes = _values(prim.GetAttribute("faceVertexCounts"), int)
        vertices = _values(prim.GetAttribute("faceVertexIndices"), int)
        if sizes.sum() != len(vertices) or (sizes < 0).any():
            raise InputError(f"the faces of {prim.GetName()} do not match their corners")
        corners, polygons = (
            fanned(sizes),
            np.repeat(np.arange(len(sizes)), np.maximum(sizes - 2, 0)),
        )
        uv, flat = _uv(primvars, vertices, corners), rgb is None and not is_on_faces
        images = np.full(len(sizes), self._image(prim, uv is not None, flat))
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            own = self._image(subset.GetPrim(), uv is not None, flat)
            images[_values(subset.GetIndicesAttr(), int)] = own
        images, tints = images[polygons], None
        # The display colour is for the faces to which no material gives one.
        if is_on_faces:
            tints = shown[polygons[:, None] if display.GetInterpolation() == "uniform" else corners]
            tints[images >= 0] = WHITE
        if is_on_faces or len(shown) == 1:
            images[images < 0] = self.palette.flat(WHITE if is_on_faces else shown[0])
        return Part(xyz, vertices[corners], rgb, images, uv, tints)

    def _image(self, prim: Any, textured: bool, flat: bool = True) -> int:
        """Return the place in the palette of a shape's diffuse colour, or -1."""
        # Phones bind materials without applying the schema, on which USD's own lookup warns.
        bindings = (p.GetRelationship("material:binding") for p in _upwards(prim))
        targets: list[Any] = next(
            (own for binding in bindings if binding and (own := binding.GetTargets())), []
        )
        material = targets and UsdShade.Material(prim.GetStage().GetPrimAtPath(targets[0]))
        shader = material and material.ComputeSurfaceSource()[0]
        diffuse = shader and shader.GetInput("diffuseColor")
        for source in diffuse.GetValueProducingAttributes() if diffuse else ():
            reader = UsdShade.Shader(source.GetPrim())
            if (
                source.GetName().startswith("outputs:")
                and textured
                and (file := _input(reader, "file"))
            ):
                place, scale = self._texture(file), _input(reader, "scale") or (1, 1, 1)
                return -1 if place is None else self.palette.tinted(place, from_linear(scale)[:3])
            if flat and source.Get() is not None:
                return self.palette.flat(from_linear(source.Get())[:3])
        return -1

    def _texture(self, asset: Any) -> int | None:
        path = Path(asset.resolvedPath or asset.path)
        name = str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)
        return self.palette.texture(name, partial(self._files.read, name))


def _input(shader: Any, name: str) -> Any:
    sources = own.GetValueProducingAttributes() if (own := shader.GetInput(name)) else ()
    return sources[0].Get() if sources else None


def _upwards(prim: Any) -> Iterator[Any]:
    while prim and not prim.IsPseudoRoot():
        yield prim
        prim = prim.GetParent()


def _values(attribute: Any, kind: type) -> Any:
    return np.array(attribute.Get(Usd.TimeCode.EarliestTime()) or (), kind)


def _uv(primvars: Any, vertices: Ints, corners: Ints) -> Floats | None:
    for primvar in primvars.GetPrimvarsWithValues():
        if primvar.GetTypeName() in ("texCoord2f[]", "float2[]"):
            is_per_corner = primvar.GetInterpolation() == "faceVarying"
            return np.array(primvar.ComputeFlattened())[
                corners if is_per_corner else vertices[corners]
            ]
    return None
