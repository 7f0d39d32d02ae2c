"""glTF's rule for colour: a texture, a factor and the vertices' colours multiply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.formats.meshes import WHITE, Palette, Part
from pruneground.geometry.arrays import Floats
from pruneground.geometry.paint import from_linear, multiplied

_TRIMESH_GREY = 0.4  # the factor that it gives a material for which none was chosen


def with_material(
    part: Part,
    palette: Palette,
    colours: NDArray[Any] | None,
    factor: Sequence[float] | None = None,
    is_by_trimesh: bool = False,
) -> Part:
    """Colour a part, which may have a texture, by its vertices' colours and a linear factor."""
    tint = WHITE if factor is None else from_linear(factor[:3])
    if part.uv is None and colours is None:
        return part if factor is None else replace(part, images=palette.flat(tint))
    if is_by_trimesh and (tint == from_linear(_TRIMESH_GREY)).all():
        tint = WHITE
    if colours is not None:
        # The format asks for linear colours, but without a texture, bytes are a photo's.
        is_photo = part.uv is None and colours.dtype == np.uint8
        rgb = colours[:, :3] if is_photo else from_linear(fractions(colours[:, :3]))
        if part.uv is None:
            return replace(part, rgb=multiplied(rgb, tint))
        part = replace(part, tints=rgb[part.faces])
    return replace(part, images=palette.tinted(int(part.images), tint))


def fractions(values: NDArray[Any]) -> Floats:
    """Return the numbers that a normalised attribute stands for."""
    return values / np.iinfo(values.dtype).max if values.dtype.kind in "iu" else values
