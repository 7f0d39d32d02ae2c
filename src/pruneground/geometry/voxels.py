"""Even out the density of a scan: thin dense points, and fill large faces."""

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, bounds
from pruneground.geometry.scan import Scan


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
    corners = np.repeat(scan.faces, counts, axis=0)
    weights = random.dirichlet(np.ones(3), len(corners))

    def extended(values: Floats) -> Floats:
        inside = np.einsum("nc,ncd->nd", weights, values[corners])
        return np.concatenate([values, inside])

    rgb = None if scan.rgb is None else np.rint(extended(scan.rgb.astype(np.float32)))
    # Labels cannot be blended, so a sample takes its fields from the nearest corner.
    nearest = np.r_[np.arange(len(scan)), corners[np.arange(len(corners)), weights.argmax(axis=1)]]
    return Scan(
        extended(scan.xyz),
        None if rgb is None else rgb.astype(np.uint8),
        scan.faces,
        {name: column[nearest] for name, column in scan.fields.items()},
        np.r_[scan.origins(), np.full(len(corners), -1)],
    )
