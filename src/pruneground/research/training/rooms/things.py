"""A room as a list of things, each with its own points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.box import turn_about_z

SPACING = 0.02  # metres between points
_OFF_THE_FLOOR = 0.2  # metres


@dataclass(frozen=True, eq=False)
class Thing:
    """One object, in metres with z up.

    Attributes:
        label: Empty for a scrap that is no object.
        rgb: (N, 3) from 0 to 1, unless it has yet to be painted.
        palette: (K, 4) the colours to paint it in, each with its share.
        hides: Whether a scanner would miss the floor under it and the wall behind it.
    """

    label: str
    xyz: Floats
    rgb: Floats | None = None
    palette: Floats | None = None
    hides: bool = False

    @cached_property
    def corners(self) -> Floats:
        return np.array(bounds(self.xyz))

    @property
    def size(self) -> Floats:
        return self.corners[1] - self.corners[0] + 1e-3

    @property
    def center(self) -> Floats:
        return self.corners.mean(axis=0)

    @property
    def is_raised(self) -> bool:
        return bool(self.corners[0, 2] > _OFF_THE_FLOOR)

    def select(self, rows: Mask | Ints) -> "Thing":
        return replace(self, xyz=self.xyz[rows], rgb=None if self.rgb is None else self.rgb[rows])

    def moved(self, matrix: Floats, shift: Floats | float = 0.0) -> "Thing":
        return replace(self, xyz=self.xyz @ matrix.astype(np.float32) + np.float32(shift))

    def turned(self, angle: float) -> "Thing":
        """Turn it anticlockwise, in radians."""
        return self.moved(turn_about_z(angle).T)

    def fitted(self, center: Floats, size: Floats) -> "Thing":
        """Stretch it into a box."""
        scale = size / self.size
        return self.moved(np.diag(scale), center - self.center * scale)


def gathered(things: Sequence[Thing]) -> tuple[Floats, Ints]:
    """Return all the points, and the number of each one's thing."""
    owners = np.repeat(np.arange(len(things)), [len(thing.xyz) for thing in things])
    return np.concatenate([thing.xyz for thing in things], dtype=np.float32), owners


def within(points: Floats, low: Floats, high: Floats) -> Mask:
    inside = [(c > a) & (c < b) for c, a, b in zip(points.T, low, high, strict=True)]
    return np.asarray(np.logical_and.reduce(inside))


def waves(xyz: Floats, length: float, count: int, random: np.random.Generator) -> Floats:
    """Return (N, count) smooth random fields of variance 1, that change over about `length`."""
    rates = (random.standard_normal((3, 4 + 2 * count)) / length).astype(np.float32)
    phases = 7 * random.random(4 + 2 * count, np.float32)
    mix = random.normal(0, 1, (rates.shape[1], count))
    return np.sin(xyz @ rates + phases) @ np.float32(mix / np.linalg.norm(mix, axis=0) * 2**0.5)


def sheet(label: str, low: Floats, high: Floats, random: np.random.Generator) -> Thing:
    """Return a plane through the middle of a flat box."""
    thin = (high - low).argmin()
    counts = np.where(np.arange(3) == thin, 1, np.ceil((high - low) / SPACING / 1.15)).astype(int)
    cells = np.indices(counts.clip(1).tolist()).reshape(3, -1).T
    places = (cells + random.uniform(0.1, 0.9, cells.shape)) / counts.clip(1)
    places[:, thin] = 0.5
    return Thing(label, (low + places * (high - low)).astype(np.float32))
