"""Describe a scan as a graph of patches: what the segmenting network reads."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pruneground.base.threads import thread_count
from pruneground.geometry.arrays import Floats, Ints, bounds, group_means, group_rows
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL, Surface, thin
from pruneground.perception.detection.cutting import LINKS, cut

TOUCHING = 12
NEARBY = 192
CLOSE_VOXEL, CLOSE_MARGIN = 0.02, 0.5  # metres, of a second look and around its place
_NOISY = 0.035  # the roughness of the smoothest third of a scan
_COLUMN_WIDTH = 0.1  # metres
_COLUMN_LEVELS = np.array([0.08, 0.3, 0.55, 0.8, 1.05, 1.4, 1.8, 2.2])


class Patches(NamedTuple):
    """One row per patch, in the room frame.

    Attributes:
        centers: (P, 3) mean position.
        low: (P, 3) least x, y and z.
        high: (P, 3) greatest x, y and z.
        spreads: (P, 3, 3) covariance of the positions.
        facings: (P, 3, 3) mean outer product of the normals, which ignores their signs.
        areas: (P,) in square metres.
        colours: (P, 5) mean colour, its deviation, and 1; all 0 in a scan without colour.
        settings: (P, 22) roughness, the voxels' size and spacing, distance to the scan's edge, and
            what is above and below.
        touching: (P, TOUCHING) adjacent patches, then the nearest others.
        seams: (P, TOUCHING, 5) for each of those: links, and their mean bend, step, colour
            change and length.
        nearby: (P, NEARBY) patches by distance.
    """

    centers: Floats
    low: Floats
    high: Floats
    spreads: Floats
    facings: Floats
    areas: Floats
    colours: Floats
    settings: Floats
    touching: Ints
    seams: Floats
    nearby: Ints


def surface_of(scan: Scan, voxel: float = VOXEL) -> Surface:
    """Thin a scan. If noise makes its surfaces several voxels thick, flatten them."""
    surface = thin(scan, voxel)
    for _ in range(2):
        is_dense = np.median(surface.distances[:, -1]) < 3 * voxel
        if not is_dense or np.quantile(surface.roughness, 0.33) < _NOISY:
            break
        xyz = (surface.xyz + surface.xyz[surface.neighbours].sum(axis=1)) / (
            surface.neighbours.shape[1] + 1
        )
        flatter = thin(Scan(xyz, (surface.rgb * 255).round().astype(np.uint8)), voxel)
        surface = replace(flatter, voxel_of_point=flatter.voxel_of_point[surface.voxel_of_point])
    return surface


def describe_patches(surface: Surface) -> tuple[Patches, Ints]:
    """Cut the surface into patches. Return them, and each voxel's patch."""
    patch_of, changes = cut(surface)
    centers = group_means(patch_of, surface.xyz)
    rows, starts = group_rows(patch_of)
    sorted_xyz = surface.xyz[rows]
    ranks = np.minimum(np.arange(1, NEARBY + 1), len(centers))
    nearby = cKDTree(centers).query(centers, ranks, workers=thread_count())[1]
    touching, seams = _seams(surface, patch_of, changes, nearby)

    def mean_outer(vectors: Floats) -> Floats:
        outer = vectors.T[:, None] * vectors.T[None]
        return group_means(patch_of, outer.reshape(9, -1).T).reshape(-1, 3, 3)

    rgb = group_means(patch_of, surface.rgb)
    deviation = np.sqrt(group_means(patch_of, (surface.rgb - rgb[patch_of]) ** 2).mean(axis=1))
    low, high = bounds(surface.xyz[:, :2])
    to_edge = np.minimum(centers[:, :2] - low, high - centers[:, :2]).min(axis=1)
    setting = np.c_[
        np.sqrt(group_means(patch_of, np.abs(surface.roughness)[:, None])) * 4,
        np.full(len(centers), np.log(surface.voxel / VOXEL) * 3),
        np.log(group_means(patch_of, surface.distances[:, 3:4]) / surface.voxel + 0.1),
        np.minimum(to_edge, 1.5),
        _columns(surface.xyz, centers),
    ]
    patches = Patches(
        centers=centers,
        low=np.minimum.reduceat(sorted_xyz, starts[:-1]),
        high=np.maximum.reduceat(sorted_xyz, starts[:-1]),
        spreads=mean_outer(surface.xyz - centers[patch_of]),
        facings=mean_outer(surface.normals),
        areas=np.bincount(patch_of, surface.areas).astype(np.float32),
        colours=np.c_[rgb, deviation, np.ones(len(rgb))] * surface.has_colour,
        settings=setting,
        touching=touching,
        seams=seams,
        nearby=nearby,
    )
    narrowed = (a.astype(np.float32) if a.dtype.kind == "f" else a for a in patches)
    return Patches._make(narrowed), patch_of


def _seams(surface: Surface, patch_of: Ints, changes: Floats, nearby: Ints) -> tuple[Ints, Floats]:
    count = len(nearby)
    across = patch_of[surface.neighbours[:, :LINKS]]
    voxel, link = np.nonzero(across != patch_of[:, None])
    one, other = patch_of[voxel], across[voxel, link]
    values = np.c_[np.ones(len(one)), changes[voxel, link], surface.distances[voxel, link]]
    # The nearest patches come in with no links, to bridge holes in the scan.
    nearest = (np.arange(count)[:, None] * count + nearby[:, 1 : TOUCHING + 1]).ravel()
    pairs, pair_of = np.unique(
        np.r_[one * count + other, other * count + one, nearest], return_inverse=True
    )
    linked = pair_of[: 2 * len(one)]
    sums = np.stack([np.bincount(linked, np.r_[v, v], len(pairs)) for v in values.T], axis=1)
    sums = np.c_[sums[:, 0], sums[:, 1:] / np.maximum(sums[:, :1], 1)]
    priority = np.zeros(len(pairs))
    priority[pair_of[len(linked) :]] = np.tile(np.linspace(0.9, 0.1, TOUCHING), count)
    order = np.lexsort((-(sums[:, 0] + priority), pairs // count))
    starts = np.searchsorted(pairs // count, np.arange(count + 1))
    best = order[np.minimum(starts[:-1, None] + np.arange(TOUCHING), starts[1:, None] - 1)]
    return pairs[best] % count, sums[best]


def _columns(xyz: Floats, centers: Floats) -> Floats:
    """Return which heights are occupied in a narrow and a wide column through each centre."""
    low, _ = bounds(xyz[:, :2])
    margin = 3

    def cells(points: Floats) -> Ints:
        return ((points[:, :2] - low) / _COLUMN_WIDTH).astype(np.int64).T + margin

    x, y = cells(xyz)
    occupied = np.zeros((x.max() + margin + 2, y.max() + margin + 2, len(_COLUMN_LEVELS) + 1), bool)
    occupied[x, y, np.searchsorted(_COLUMN_LEVELS, xyz[:, 2])] = True
    x, y = cells(centers)[:, :, None, None]
    steps = np.arange(-margin, margin + 1)
    around = occupied[x + steps[:, None], y + steps]
    return np.c_[around[:, 2:-2, 2:-2].mean(axis=(1, 2)) * 2, around.mean(axis=(1, 2)) * 3]


def network_inputs(patches: Patches, shift: int = 0) -> dict[str, Any]:
    """Return the segmenter's inputs for one scan."""
    inputs = patches._asdict()
    around = np.stack([inputs["nearby"][:, columns] for columns in spread_columns(shift)])
    del inputs["nearby"]
    return inputs | {"around": around, "members": np.ones((len(patches.areas), 1), np.float32)}


def spread_columns(shift: int) -> tuple[slice, slice]:
    """Return which `nearby` patches are read at middle and long range."""
    return slice(shift % 3, 48, 3), slice(shift % 12, None, 12)
