"""A scan as things that can be drawn: triangles, or discs that close the gaps between points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, bounds
from pruneground.geometry.box import Box
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import thin

_FINEST_VOXEL = 0.012  # metres
_DISCS_ACROSS = 900  # finer than this cannot be seen in a picture of the whole scan
_BOX_FACES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


@dataclass(frozen=True, eq=False)
class Model:
    """Triangles when there are `faces`, and otherwise one disc per point.

    Attributes:
        xyz: (N, 3) positions.
        rgb: (N, 3) colours from 0 to 1.
        normals: (elements, 3), with no preferred sign.
        radii: (N,) of the discs.
        faces: (F, 3) rows of `xyz`.
        has_colour: False if `rgb` is only a tint by height.
    """

    xyz: Floats
    rgb: Floats
    normals: Floats
    radii: Floats
    faces: Ints | None
    has_colour: bool

    @classmethod
    def of(cls, scan: Scan) -> Model:
        """Return the drawable form of a scan in the room frame."""
        if scan.faces is not None:
            first, second, third = scan.xyz[scan.faces.T]
            normals = np.cross(second - first, third - first)
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
            has_colour = scan.rgb is not None and bool(np.ptp(scan.rgb, axis=0).max() > 5)
            rgb = scan.rgb / 255 if scan.rgb is not None and has_colour else _tint(scan.xyz)
            return cls(scan.xyz, rgb, normals, np.zeros(0), scan.faces, has_colour)
        low, high = bounds(scan.xyz)
        # Without colour, shading is all there is to see, and wider voxels give it steadier normals.
        finest = _FINEST_VOXEL * (2 if scan.rgb is None else 1)
        surface = thin(scan, max(finest, (high - low).max() / _DISCS_ACROSS))
        radii = np.clip(surface.distances[:, 5] * 1.05, 0.008, 0.15)
        # A lone point's neighbours are far off, which says nothing about the surface around it.
        radii = np.minimum(radii, 2.5 * np.median(radii))
        rgb = surface.rgb if surface.has_colour else _tint(surface.xyz)
        return cls(surface.xyz, rgb, surface.normals, radii, None, surface.has_colour)

    @classmethod
    def of_boxes(cls, boxes: Sequence[Box], colours: Sequence[Floats]) -> Model:
        """Return solid boxes, with colours from 0 to 255."""
        triangles = np.concatenate([_BOX_FACES[:, :3], _BOX_FACES[:, [0, 2, 3]]])
        faces = np.concatenate([triangles + 8 * place for place in range(len(boxes))])
        xyz = np.concatenate([box.corners() for box in boxes])
        return cls.of(Scan(xyz, np.repeat(np.array(colours, np.uint8), 8, axis=0), faces))

    @cached_property
    def centers(self) -> Floats:
        """The middle of each triangle or disc."""
        return self.xyz if self.faces is None else np.asarray(self.xyz[self.faces.T].mean(axis=0))


def _tint(xyz: Floats) -> Floats:
    height = np.clip(xyz[:, 2:] / 1.6, 0, 1)
    return (1 - height) * [0.62, 0.66, 0.72] + height * [0.96, 0.9, 0.8]
