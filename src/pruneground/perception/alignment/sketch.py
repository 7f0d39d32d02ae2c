"""A scan thinned to a fixed number of points, whatever its unit, and the axes it is built along."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pruneground.geometry.arrays import Floats, group_means, span_of, spread_sample
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL, thin
from pruneground.geometry.voxels import voxel_of_each

_SAMPLE, _VOXELS = 50_000, 11_000
_FLAT = 0.04  # roughness
_MOST_PEAKS = 4


@dataclass(frozen=True)
class Sketch:
    """One row per voxel, in a unit that makes each voxel `VOXEL` wide.

    Attributes:
        xyz: (N, 3) positions around 0, along the file's axes.
        normals: (N, 3), with no preferred sign.
        flatness: (N,) from 1 on a plane to 0 in clutter.
        spans: (N, 2) the length and width of the plane that each lies on.
        unit: The length of that unit in the file's.
    """

    xyz: Floats
    normals: Floats
    flatness: Floats
    spans: Floats
    unit: float


def sketch(points: Floats) -> Sketch:
    """Thin points that do not all coincide, and fit planes to them."""
    xyz = spread_sample(points, _SAMPLE)
    xyz = xyz - np.median(xyz, axis=0)
    voxel = span_of(points[:: len(points) // _SAMPLE + 1]) / 60
    for _ in range(2):
        occupied = voxel_of_each(xyz, voxel).max() + 1
        voxel *= np.clip(np.sqrt(occupied / min(_VOXELS, len(xyz) / 2)), 0.25, 4)
    surface = thin(Scan(xyz * (VOXEL / voxel)))
    xyz, normals, near = surface.xyz, surface.normals, surface.neighbours[:, :5]
    flatness = np.maximum(1 - surface.roughness / (3 * _FLAT), 0)

    smooth = surface.roughness < _FLAT
    agree = np.abs(np.einsum("nd,nkd->nk", normals, normals[near])) > 0.97
    rows, links = np.nonzero(agree & smooth[:, None] & smooth[near])
    graph = coo_array((np.ones(len(rows), bool), (rows, near[rows, links])), (len(xyz),) * 2)
    plane = connected_components(graph, directed=False)[1]
    offsets = xyz - group_means(plane, xyz)[plane]
    spreads = group_means(plane, (offsets[:, :, None] * offsets[:, None]).reshape(-1, 9))
    large = np.bincount(plane) > 3
    spans = np.zeros((len(spreads), 2))
    spans[large] = np.linalg.eigvalsh(spreads[large].reshape(-1, 3, 3))[:, :0:-1]
    return Sketch(xyz, normals, flatness, np.sqrt(12 * np.abs(spans))[plane], voxel / VOXEL)


def candidate_ups(scan: Sketch) -> Floats:
    """Return (K, 3) directions that may be up, each followed by its opposite."""
    seeds = spread_sample(scan.normals, 300)
    near = np.abs(seeds.astype(np.float32) @ scan.normals.T.astype(np.float32)) > _cos(10)
    support = near @ scan.flatness.astype(np.float32)
    least, axes = support.max() / 12, list[Floats]()
    while len(axes) < _MOST_PEAKS and support.max() > least:
        peak = seeds[support.argmax()]
        axes.append(refined(peak, scan))
        support[np.abs(seeds @ peak) > _cos(25)] = 0
    # A view of two walls may show nothing level.
    if len(axes) > 1 and (length := np.linalg.norm(edge := np.cross(axes[0], axes[1]))) > 0.3:
        axes.append(refined(edge / length, scan))
    distinct: list[Floats] = []
    for axis in (*axes, *np.eye(3)[1:]):
        if all(abs(axis @ other) < _cos(8) for other in distinct):
            distinct.append(axis)
    return np.array([sign * axis for axis in distinct for sign in (1, -1)])


def refined(axis: Floats, scan: Sketch) -> Floats:
    """Turn an axis until the nearly level planes are level, and the nearly upright ones upright."""
    weights = scan.flatness * np.sqrt(scan.spans[:, 1] + VOXEL)
    for degrees in (12, 8, 5, 5):
        along = np.abs(scan.normals @ axis)
        pull = weights * ((along > _cos(degrees)) * 1.0 - (along < _cos(90 - degrees)))
        # The last term holds the axis still where no plane has a say.
        moments = (scan.normals.T * pull) @ scan.normals + 1e-3 * np.outer(axis, axis)
        turned = np.linalg.eigh(moments)[1][:, -1]
        axis = turned if turned @ axis > 0 else -turned
    return axis


def _cos(degrees: float) -> float:
    return float(np.cos(np.radians(degrees)))
