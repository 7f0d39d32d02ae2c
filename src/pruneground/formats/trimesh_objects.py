"""The meshes, clouds and scenes of trimesh, coloured as their files would be."""

from dataclasses import replace
from typing import Any

import numpy as np

from pruneground.formats.gltf_colours import with_material
from pruneground.formats.meshes import Palette, Part, diffuse_tint, placed, with_face_colours
from pruneground.geometry.scan import Declared, Scan


def from_trimesh(thing: Any) -> Scan:
    """Return the points, colours and faces of an object, each where its scene puts it."""
    palette, instances = Palette(), [(np.eye(4), thing)]
    if hasattr(thing, "graph"):
        nodes = (thing.graph[node] for node in thing.graph.nodes_geometry)
        instances = [(matrix, thing.geometry[name]) for matrix, name in nodes]
    shapes = {
        id(s): s for _, s in instances if hasattr(s, "vertices") and not hasattr(s, "entities")
    }
    parts = {key: _part(shape, palette) for key, shape in shapes.items()}
    return palette.joined(
        [
            replace(part, xyz=placed(part.xyz, matrix))
            for matrix, shape in instances
            if (part := parts.get(id(shape)))
        ],
        Declared(),
    )


def _part(shape: Any, palette: Palette) -> Part:
    faces, visual = np.array(getattr(shape, "faces", ()), int).reshape(-1, 3), shape.visual
    part = Part(np.asarray(shape.vertices), faces)
    if visual.kind == "face":
        return with_face_colours(part, palette, np.asarray(visual.face_colors)[:, :3])
    if visual.kind != "texture":
        is_coloured = visual.kind and len(visual.vertex_colors) == len(part.xyz)
        return replace(part, rgb=np.asarray(visual.vertex_colors)) if is_coloured else part
    part = replace(part, uv=None if visual.uv is None else np.asarray(visual.uv)[faces])
    if not hasattr(visual.material, "materials"):
        return _painted(part, visual.material, visual.vertex_attributes.get("color"), palette)
    places = [_painted(part, own, None, palette).images for own in visual.material.materials]
    return replace(part, images=np.array(places)[visual.face_materials])


def _painted(part: Part, material: Any, colours: Any, palette: Palette) -> Part:
    is_gltfs = hasattr(material, "baseColorTexture")
    picture = material.baseColorTexture if is_gltfs else material.image
    if picture is None or part.uv is None:
        part = replace(part, uv=None)
    else:
        part = replace(part, images=palette.picture(picture))
    if is_gltfs:
        factor = None if material.baseColorFactor is None else material.baseColorFactor / 255
        return with_material(part, palette, colours, factor, is_by_trimesh=True)
    colour = material.main_color[:3]
    if part.uv is None:
        return replace(part, images=palette.flat(colour))
    return replace(part, images=palette.tinted(int(part.images), diffuse_tint(colour)))
