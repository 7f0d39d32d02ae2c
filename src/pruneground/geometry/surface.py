"""A scan thinned to voxels, with each voxel's neighbours and local shape."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from pruneground.base.threads import thread_count
from pruneground.geometry.arrays import Floats, Ints, group_means, span_of
from pruneground.geometry.planes import fit_plane
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import voxel_of_each

VOXEL = 0.03  # metres
_NEIGHBOURS = 12


@dataclass(frozen=True)
class Surface:
    """One row per voxel. Colours run from 0 to 1, and normals have no preferred sign."""

    xyz: Floats
    rgb: Floats
    has_colour: bool
    normals: Floats
    roughness: Floats
    areas: Floats
    neighbours: Ints
    distances: Floats
    voxel_of_point: Ints
    voxel: float


def thin(scan: Scan, voxel: float = VOXEL) -> Surface:
    """Average the scan's points by voxel, and fit a plane around each voxel."""
    voxel_of_point = voxel_of_each(scan.xyz, voxel)
    xyz = group_means(voxel_of_point, scan.xyz)
    rgb = np.zeros_like(xyz) if scan.rgb is None else group_means(voxel_of_point, scan.rgb) / 255
    tree = cKDTree(xyz, balanced_tree=False, compact_nodes=False)
    ranks = np.minimum(np.arange(2, _NEIGHBOURS + 2), len(xyz))
    distances, neighbours = tree.query(xyz, ranks, workers=thread_count())
    normals, roughness = _fit_planes(xyz, neighbours)
    return Surface(
        xyz=xyz,
        rgb=rgb,
        # Exporters fill the colour fields of a colourless scan with one value.
        has_colour=span_of(rgb) > 0.02,
        normals=normals,
        roughness=roughness,
        areas=np.pi * np.clip(distances[:, -1], voxel, 0.15) ** 2 / _NEIGHBOURS,
        neighbours=neighbours,
        distances=distances,
        voxel_of_point=voxel_of_point,
        voxel=voxel,
    )


@njit(cache=True, nogil=True, fastmath=True)
def _fit_planes(xyz: Floats, neighbours: Ints) -> tuple[Floats, Floats]:
    """Return each neighbourhood's normal, and the share of its variance along that normal."""
    normals, roughness = np.zeros((len(xyz), 3)), np.zeros(len(xyz))
    count = neighbours.shape[1] + 1
    for row in range(len(xyz)):
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for column in range(count - 1):
            other = neighbours[row, column]
            x = xyz[other, 0] - xyz[row, 0]
            y = xyz[other, 1] - xyz[row, 1]
            z = xyz[other, 2] - xyz[row, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        x, y, z, roughness[row] = fit_plane(count, sx, sy, sz, xx, yy, zz, xy, xz, yz)
        normals[row, 0], normals[row, 1], normals[row, 2] = x, y, z
    return normals, roughness
