"""The textures and face colours of a PLY mesh, as MeshLab and others write them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.formats.meshes import Palette, Part, with_face_colours
from pruneground.formats.ply_elements import Fan, colours_in, columns_of
from pruneground.formats.reading import References
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.scan import Declared, Scan

_UV_NAMES = ("st", "uv", ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def painted(
    scan: Scan,
    vertices: NDArray[Any],
    fans: list[Fan],
    files: list[str],
    references: References | None,
) -> Scan:
    """Colour each face by its texture, or else by its vertices, or else by its own colour."""
    palette, part = Palette(), Part(scan.xyz, np.asarray(scan.faces), scan.rgb)
    if files and references:
        found = (palette.texture(name, partial(references.read, name)) for name in files)
        places = np.array([*(-1 if place is None else place for place in found), -1])
        numbers, uv = zip(*(_mapping(fan, vertices) for fan in fans), strict=True)
        images = places[np.concatenate(numbers).clip(-1, len(files))]
        part = replace(part, images=images, uv=np.concatenate(uv))
    if colours := [own for fan in fans if (own := colours_in(fan.polygons)) is not None]:
        part = with_face_colours(part, palette, np.concatenate(colours))
    return palette.joined([part], Declared())


def _mapping(fan: Fan, vertices: NDArray[Any]) -> tuple[Ints, Floats]:
    """Return the number of each triangle's texture, or -1, and where its corners lie in it."""
    polygons, columns, count = fan.polygons, columns_of(fan.polygons), len(fan.polygons)
    numbers = polygons["texnumber"].astype(int) if "texnumber" in columns else np.zeros(count, int)
    if "texcoord count" in columns and polygons["texcoord"].shape[1] >= 2 * (fan.corners[-1] + 1):
        return numbers, polygons["texcoord"][:, 2 * np.c_[fan.corners] + [0, 1]]
    if names := next((pair for pair in _UV_NAMES if columns_of(vertices) >= {*pair}), None):
        return numbers, np.stack([vertices[name][fan.faces.astype(int)] for name in names], axis=2)
    return np.full(count, -1), np.zeros((count, 3, 2))
