"""Even out the density of a scan: thin dense points, and fill large faces."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.geometry.arrays import Floats, Ints, bounds
from pruneground.geometry.scan import Scan

_AT_ONCE = 500_000  # samples


def voxel_of_each(xyz: Floats, size: float) -> Ints:
    """Number the occupied voxels from 0, and return each point's number."""
    low, _ = bounds(xyz)
    keys = np.zeros(len(xyz), np.int64)
    for column, start in zip(xyz.T, low, strict=True):
        cells = ((column - start) / size).astype(np.int64)
        keys = keys * (cells.max() + 1) + cells
    return np.unique(keys, return_inverse=True)[1]


def one_per_voxel(xyz: Floats, edge: float) -> Ints:
    """Return the row of each occupied voxel's first point."""
    return np.unique(voxel_of_each(xyz, edge), return_index=True)[1]


def face_areas(scan: Scan) -> Floats:
    """Return the area of each triangle; a point cloud has none."""
    if scan.faces is None:
        return np.zeros(0)
    first, second, third = scan.xyz[scan.faces.T]
    return np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2


def fill_faces(scan: Scan, spacing: float) -> Scan:
    """Append points inside the triangles that are too large for their corners to stand for them."""
    if scan.faces is None:
        return scan
    random = np.random.default_rng(0)
    wanted = face_areas(scan) / spacing**2
    counts = np.where(wanted > 2, wanted + random.random(len(wanted)), 0).astype(np.int64)
    if not counts.any():
        return scan
    faces = np.repeat(np.arange(len(counts)), counts)
    xyz, rgb, nearest = [scan.xyz], [] if scan.rgb is None else [scan.rgb], [np.arange(len(scan))]
    for own in np.array_split(faces, len(faces) // _AT_ONCE + 1):
        corners, weights = scan.faces[own], random.dirichlet(np.ones(3), len(own))
        xyz.append(_blended(scan.xyz, corners, weights))
        if scan.rgb is not None:
            blend = np.rint(_blended(scan.rgb, corners, weights)).astype(np.uint8)
            rgb.append(scan.paint.painted(blend, own, weights) if scan.paint else blend)
        # Labels cannot be blended, so a sample takes its fields from the nearest corner.
        nearest.append(corners[np.arange(len(corners)), weights.argmax(axis=1)])
    rows = np.concatenate(nearest)
    return replace(
        scan,
        xyz=np.concatenate(xyz),
        rgb=np.concatenate(rgb) if rgb else None,
        fields={name: column[rows] for name, column in scan.fields.items()},
        source_rows=np.r_[scan.origins(), np.full(len(faces), -1)],
    )


def _blended(values: NDArray[Any], corners: Ints, weights: Floats) -> Floats:
    return np.einsum("nc,ncd->nd", weights, values[corners])
