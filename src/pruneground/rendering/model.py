"""A scan as things that can be drawn: triangles, or discs that close the gaps between points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.box import TRIANGLES, Box
from pruneground.geometry.scan import Scan
from pruneground.rendering.discs import fit_discs, voxel_means

_FINEST_VOXEL = 0.012  # metres
_DISCS_ACROSS = 900  # finer than this cannot be seen in a picture of the whole scan
_LARGEST_FACE = 0.02  # square metres
_WHITE = 215  # for a plain material, which would otherwise vanish into the background
_DARK, _WELL_LIT = 0.36, 0.48  # median brightness, from 0 to 1


@dataclass(frozen=True, eq=False)
class Model:
    """Its elements are triangles when there are `faces`, and otherwise one disc per point.

    Attributes:
        xyz: (N, 3) positions.
        rgb: (N, 3) colours from 0 to 255.
        centers: (elements, 3) the middle of each.
        normals: (elements, 3), with no preferred sign.
        radii: (N,) of the discs.
        faces: (F, 3) rows of `xyz`.
        has_colour: False if `rgb` is only a tint by height.
    """

    xyz: Floats
    rgb: Floats
    centers: Floats
    normals: Floats
    radii: Floats
    faces: Ints | None
    has_colour: bool

    @classmethod
    def of(cls, scan: Scan) -> Model:
        """Return the drawable form of a scan in the room frame."""
        if not len(scan):
            raise InputError("the map is still empty, so there is nothing to draw")
        xyz = scan.xyz.astype(np.float32, order="C")
        rgb, has_colour = _colours(scan)
        # A texture shows only in the samples of the faces.
        if scan.faces is not None and not (scan.paint and scan.paint.is_textured):
            return cls.of_mesh(xyz, rgb, scan.faces, has_colour)[0]
        low, high = bounds(xyz)
        # Without colour, shading is all there is to see, and wider voxels give it steadier normals.
        voxel = max(
            _FINEST_VOXEL * (1 if has_colour else 1.6), float((high - low).max()) / _DISCS_ACROSS
        )
        xyz, rgb = voxel_means(xyz, rgb, low, voxel)
        return cls(xyz, rgb, xyz, *fit_discs(xyz, low, voxel), None, has_colour)

    @classmethod
    def of_mesh(cls, xyz: Floats, rgb: Floats, faces: Ints, has_colour: bool) -> tuple[Model, Ints]:
        """Return the model of a mesh in float32, and which face each element is a part of."""
        faces, wholes = faces.astype(np.uint32, order="C"), np.arange(len(faces))
        # Elements are kept or left out whole, so none may be large.
        while (large := (measures := _measure(xyz, faces))[2] > _LARGEST_FACE).any():
            xyz, rgb, faces = _quartered(xyz, rgb, faces, large)
            wholes = np.r_[wholes[~large], wholes[large], wholes[large].repeat(3)]
        return cls(xyz, rgb, *measures[:2], np.zeros(0), faces, has_colour), wholes

    @classmethod
    def of_boxes(cls, boxes: Sequence[Box], colours: Sequence[Floats]) -> Model:
        """Return solid boxes, with colours from 0 to 255."""
        faces = np.concatenate([TRIANGLES + 8 * place for place in range(len(boxes))])
        xyz = np.concatenate([box.corners() for box in boxes])
        return cls.of(Scan(xyz, np.repeat(np.array(colours, np.uint8), 8, axis=0), faces))

    def brightened(self) -> Model:
        """Return the model as if it were well lit, or this same one if it is not dark."""
        brightness = self.rgb[:: len(self.rgb) // 2000 + 1].max(axis=1) / 255
        middle, top = np.maximum(np.quantile(brightness, [0.5, 0.95]), 1 / 255).tolist()
        if middle >= _DARK:
            return self
        # Dim light scales all colours alike. A lamp or window leaves no room to undo that fully,
        # so a curve lifts the rest.
        gain = max(0.85 / top, 1)
        curve = min(np.log(_WELL_LIT) / np.log(middle * gain), 1)
        before = np.maximum(np.maximum.reduce(list(self.rgb.T)), 1)[:, None]
        after = 255 * np.minimum(before * (gain / 255), 1) ** float(curve)
        return replace(self, rgb=self.rgb * (after / before))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _measure(xyz: Floats, faces: Ints) -> tuple[Floats, Floats, Floats]:
    """Return each triangle's centre, normal and area."""
    areas = np.empty(len(faces), np.float32)
    centers, normals = np.empty(faces.shape, np.float32), np.empty(faces.shape, np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
        vx, vy, vz = xyz[c, 0] - xyz[a, 0], xyz[c, 1] - xyz[a, 1], xyz[c, 2] - xyz[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(x * x + y * y + z * z) + np.float32(1e-20)
        normals[face, 0], normals[face, 1], normals[face, 2] = x / length, y / length, z / length
        areas[face] = length / 2
        for axis in range(3):
            centers[face, axis] = (xyz[a, axis] + xyz[b, axis] + xyz[c, axis]) * np.float32(1 / 3)
    return centers, normals, areas


def _quartered(xyz: Floats, rgb: Floats, faces: Ints, large: Mask) -> tuple[Floats, Floats, Ints]:
    """Replace each of the marked triangles by four."""
    corners = faces[large]
    following = np.roll(corners, -1, axis=1)
    middles = np.arange(corners.size, dtype=np.uint32).reshape(-1, 3) + len(xyz)
    tips = np.stack([corners, middles, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 3)
    xyz, rgb = (np.vstack([v, (v[corners.ravel()] + v[following.ravel()]) / 2]) for v in (xyz, rgb))
    return xyz, rgb, np.vstack([faces[~large], middles, tips])


def _colours(scan: Scan) -> tuple[Floats, bool]:
    """Return what to draw a scan's points in, and whether that is more than a tint by height."""
    # Exporters fill the colour fields of a colourless scan with one value.
    if scan.rgb is None or all(np.ptp(channel) <= 5 for channel in scan.rgb.T):
        return _tint(scan.xyz).astype(np.float32, order="C"), False
    rgb = scan.rgb.astype(np.float32, order="C")
    return np.minimum(rgb, _WHITE) if scan.paint and not scan.paint.is_textured else rgb, True


def _tint(xyz: Floats) -> Floats:
    height = np.clip(xyz[:, 2:] / 1.6, 0, 1)
    return (1 - height) * [158, 168, 184] + height * [245, 230, 204]
