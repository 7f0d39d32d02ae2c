"""The materials of a mesh."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask, group_rows

UNPAINTED = 190  # the grey of what has no colour, among what has
_INSET = 0.1  # towards a face's middle; at its very corner, an atlas may show another face


@dataclass(frozen=True, eq=False)
class Paint:
    """How each face is coloured.

    Attributes:
        images: (H, W, 3) textures. A flat colour is an image of one pixel.
        image_of_face: (F,) which one, or -1 for a face that takes its corners' colours.
        uv: (F, 3, 2) where each corner lies in it, from the bottom left. Textures repeat.
        tints: (F, 3, 3) a colour for each corner, by which the image is multiplied.
    """

    images: tuple[Bytes, ...]
    image_of_face: Ints
    uv: Floats
    tints: Bytes | None = None

    @property
    def has_pictures(self) -> bool:
        return any(image.size > 3 for image in self.images)

    @property
    def is_textured(self) -> bool:
        """Whether the colours of the vertices are too few to show it."""
        return self.tints is not None or self.has_pictures

    def select(self, faces: Mask) -> Paint:
        tints = None if self.tints is None else self.tints[faces]
        return replace(
            self, image_of_face=self.image_of_face[faces], uv=self.uv[faces], tints=tints
        )

    def painted(self, rgb: Bytes, faces: Ints, weights: Floats) -> Bytes:
        """Recolour points that lie on these faces, given (N, 3) weights of the corners."""
        rgb = rgb.copy()
        order, starts = group_rows(self.image_of_face[faces] + 1)
        for image, start, end in zip(self.images, starts[1:], starts[2:], strict=False):
            rows = order[start:end]
            uv = np.einsum("nc,ncd->dn", weights.take(rows, 0), self.uv.take(faces[rows], 0))
            (u, v), (height, width) = uv - np.floor(uv), image.shape[:2]
            down, across = ((1 - v) * height).astype(int), (u * width).astype(int)
            rgb[rows] = image[down % height, across % width]
        if self.tints is None:
            return rgb
        tints = np.rint(np.einsum("nc,ncd->nd", weights, self.tints[faces])).astype(np.uint8)
        return multiplied(rgb, tints)

    def on_vertices(self, rgb: Bytes, faces: Ints) -> Bytes:
        """Recolour each vertex by one of the faces around it."""
        corner_of = np.full(len(rgb), -1)
        corner_of[faces.ravel()] = np.arange(faces.size)
        used, rgb = corner_of >= 0, rgb.copy()
        face, corner = np.divmod(corner_of[used], 3)
        rgb[used] = self.painted(rgb[used], face, np.eye(3)[corner] * (1 - 3 * _INSET) + _INSET)
        return rgb


def from_linear(light: ArrayLike) -> Bytes:
    """Turn linear colours from 0 to 1 into sRGB, as a photo holds them."""
    values = np.nan_to_num(np.asarray(light, np.float32)).clip(0, 1)
    shown = np.where(values < 0.0031308, 12.92 * values, 1.055 * values ** (1 / 2.4) - 0.055)
    return np.rint(shown * 255).astype(np.uint8)


def multiplied(first: Bytes, second: Bytes) -> Bytes:
    """Multiply sRGB colours in linear light. White changes nothing."""
    return _products()[first, second]


@cache
def _products() -> Bytes:
    shown = np.arange(256) / 255
    light = np.where(shown < 0.04045, shown / 12.92, ((shown + 0.055) / 1.055) ** 2.4)
    return from_linear(np.outer(light, light))
