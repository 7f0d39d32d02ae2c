"""Even out the density of a scan: thin dense points, and fill large faces."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.geometry.arrays import Floats, Ints, bounds, spread_sample
from pruneground.geometry.scan import Scan

_AT_ONCE, _MOST_SAMPLES = 500_000, 20_000_000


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


def fill_faces(scan: Scan, spacing: float, reach: float = np.inf) -> Scan:
    """Append points inside the triangles that are too large for their corners to stand for them.

    A face that is far wider than `reach` is filled only so far around the mesh's vertices.
    """
    if scan.faces is None:
        return scan
    random, areas = np.random.default_rng(0), face_areas(scan)
    is_vast = areas > 2 * reach**2
    owners, parts, shares = _parts_near_vertices(scan, np.flatnonzero(is_vast), reach)
    wanted = np.r_[areas * ~is_vast, areas[owners] * shares]
    wanted /= max(spacing**2, wanted.sum() / _MOST_SAMPLES)
    counts = np.where(wanted > 2, wanted + random.random(len(wanted)), 0).astype(np.int64)
    if not counts.any():
        return scan
    faces = np.repeat(np.arange(len(counts)), counts)
    xyz, rgb = [scan.xyz], [] if scan.rgb is None else [scan.rgb]
    nearest: list[Ints] = [np.arange(len(scan))]
    for own in np.array_split(faces, len(faces) // _AT_ONCE + 1):
        weights, in_part = random.dirichlet(np.ones(3), len(own)), own >= len(areas)
        part = own[in_part] - len(areas)
        weights[in_part] = np.einsum("nc,ncd->nd", weights[in_part], parts[part])
        own[in_part] = owners[part]
        corners = scan.faces[own]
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


def _parts_near_vertices(scan: Scan, faces: Ints, reach: float) -> tuple[Ints, Floats, Floats]:
    """Halve faces until the parts are small, and drop those far from every vertex.

    Return each part's face, its (3, 3) corners as weights of the face's, and its share of the area.
    """
    parts, shares = np.tile(np.eye(3), (len(faces), 1, 1)), np.ones(len(faces))
    if scan.faces is None or not len(faces):
        return faces, parts, shares
    from scipy.spatial import cKDTree

    vertices = cKDTree(spread_sample(scan.xyz, _AT_ONCE))
    while True:
        corners = parts @ scan.xyz[scan.faces[faces]]
        edges = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        near = vertices.query(corners.mean(axis=1))[0] < reach + edges.max(axis=1) / 2
        faces, parts, shares, edges = faces[near], parts[near], shares[near], edges[near]
        if not (long := edges.max(axis=1) > reach / 2).any():
            return faces, parts, shares
        order = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(parts[long], order[..., None], axis=1).swapaxes(0, 1)
        halves = [np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b)]
        parts = np.concatenate([parts[~long], *halves])
        faces = np.r_[faces[~long], faces[long], faces[long]]
        shares = np.r_[shares[~long], shares[long] / 2, shares[long] / 2]


def _blended(values: NDArray[Any], corners: Ints, weights: Floats) -> Floats:
    return np.einsum("nc,ncd->nd", weights, values[corners])
