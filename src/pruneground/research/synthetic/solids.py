"""Rounded solids, and the points that a scanner would see of them."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats

type Triple = tuple[float, float, float]

# A superellipsoid's exponents, across and up.
BLOCK = (60.0, 60.0)
CUSHION = (7.0, 5.0)
CYLINDER = (2.0, 40.0)
BALL = (2.0, 2.0)


@dataclass(frozen=True)
class Solid:
    """A shape of `size` whose base is centred on `base`."""

    base: Triple
    size: Triple
    rgb: Triple
    shape: tuple[float, float] = BLOCK
    fuzz: float = 0.0

    @property
    def center(self) -> Floats:
        return np.array(self.base) + np.array([0, 0, self.size[2] / 2])

    def radius(self, points: Floats) -> Floats:
        """Return a measure that is under 1 inside the solid and 1 on its surface."""
        x, y, z = np.minimum(np.abs(points - self.center) * 2 / self.size, 2).T
        across, up = self.shape
        return ((x**across + y**across) ** (up / across) + z**up) ** (1 / up)

    def sample(self, spacing: float, random: np.random.Generator) -> Floats:
        """Return points on the top and sides, about `spacing` apart."""
        faces = []
        for axis, side in ((0, -1), (0, 1), (1, -1), (1, 1), (2, 1)):
            counts = np.ceil(np.array(self.size) / spacing).astype(int)
            counts[axis] = 1
            cells = np.indices(counts).reshape(3, -1).T
            face = (cells + random.uniform(0.25, 0.75, cells.shape)) / counts - 0.5
            face[:, axis] = side / 2
            faces.append(face * self.size)
        offsets = np.concatenate(faces)
        offsets /= self.radius(offsets + self.center)[:, None]
        return self.center + offsets + random.normal(0, self.fuzz, offsets.shape)


def visible_points(
    solids: list[Solid], spacing: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the positions and colours of the surface points that no other solid swallows."""
    samples = [solid.sample(spacing, random) for solid in solids]
    owners = np.repeat(np.arange(len(solids)), [len(sample) for sample in samples])
    xyz = np.concatenate(samples)
    seen = np.ones(len(xyz), bool)
    for index, solid in enumerate(solids):
        near = (np.abs(xyz - solid.center) * 2 < solid.size).all(axis=1) & (owners != index)
        seen[near] &= solid.radius(xyz[near]) > 0.99
    return xyz[seen], np.array([solid.rgb for solid in solids], float)[owners[seen]]
