"""Turn labelled shapes into something like a scan: an even density, and plausible colours."""

import numpy as np
from scipy.spatial import cKDTree

from pruneground.geometry.arrays import Floats, Ints, group_means
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel

_SPACING = 0.02  # metres
_BIG_OBJECT = 2000  # points; smaller objects were not thinned when the file was made


def even_out(scan: Scan, instances: Ints, random: np.random.Generator) -> tuple[Scan, Ints]:
    """Fill in sparse objects, thin dense ones and shuffle, so that sampling hides the labels."""
    parts = []
    for instance in np.unique(instances):
        xyz = scan.xyz[instances == instance]
        if len(xyz) >= _BIG_OBJECT:
            xyz = np.concatenate([xyz, _between_neighbours(xyz, random)])
        parts.append(np.c_[xyz, np.full(len(xyz), instance)])
    points = random.permutation(np.concatenate(parts))
    points = points[np.sort(one_per_voxel(points[:, :3], _SPACING))]
    return Scan(points[:, :3]), points[:, 3].astype(np.int64)


def _between_neighbours(xyz: Floats, random: np.random.Generator) -> Floats:
    distances, neighbours = cKDTree(xyz).query(xyz, 11)
    areas = np.pi * np.minimum(distances[:, -1], 0.3) ** 2 / 10
    first = np.repeat(np.arange(len(xyz)), random.poisson(np.maximum(areas / _SPACING**2 - 1, 0)))
    others = neighbours[first[:, None], random.integers(1, 11, (len(first), 2))]
    weights = random.dirichlet(np.ones(3), len(first))
    return np.einsum("nc,ncd->nd", weights, xyz[np.c_[first, others]])


def paint(
    scan: Scan, instances: Ints, objects: list[SceneObject], random: np.random.Generator
) -> Scan:
    """Colour each object around its mean, with parts, light and blur that hide its outline."""
    xyz = scan.xyz
    ids, owner = np.unique(instances, return_inverse=True)
    known = {item.id: item.rgb for item in objects if item.rgb is not None}
    means = np.array([known.get(int(i), random.uniform(60, 180) * np.ones(3)) for i in ids])

    def blotches(count: int, shared: bool, strength: float) -> Floats:
        places = xyz if shared else np.c_[xyz * [1, 1, 2], owner * 10.0]
        seeds = places[random.integers(len(xyz), size=count)]
        tints = random.laplace(0, strength, (count, 1)) + random.laplace(
            0, strength / 4, (count, 3)
        )
        return tints[cKDTree(seeds).query(places)[1]]

    waves = np.sin(xyz @ random.normal(0, 2.5, (3, 8)) + random.uniform(0, 7, 8)).sum(axis=1)
    busy = random.uniform(0.5, 1.8, len(ids))[owner, None] * random.uniform(0.6, 1.4)
    shade = busy * (blotches(400, False, 0.2) + blotches(6000, False, 0.2))
    factors = np.exp(np.clip(shade + blotches(1500, True, 0.1) + 0.08 * waves[:, None], -1.8, 1))
    rgb = factors * (means / group_means(owner, factors))[owner]
    # Colour cameras are never quite registered with the depth.
    blurred = cKDTree(xyz).query(xyz + random.normal(0, 0.018, 3), 4)[1]
    rgb = rgb[blurred].mean(axis=1) + random.normal(0, 3, rgb.shape)
    return Scan(xyz, np.clip(rgb, 0, 255).astype(np.uint8))
