"""Capture a room as real sensors do, with their blind spots and their errors."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.layout import lengths
from pruneground.research.training.rooms.things import SPACING, waves

_PIXELS = 150  # across each face of the cube around an eye


class Capture(NamedTuple):
    """Points with colours from 0 to 1. `owners` number their things, and `exact` has no errors."""

    xyz: Floats
    rgb: Floats
    owners: Ints
    exact: Floats

    def select(self, kept: Mask) -> "Capture":
        rows = np.flatnonzero(kept)
        return Capture._make(own[rows] for own in self) if len(rows) >= 200 else self

    def shaken(self, errors: Floats) -> "Capture":
        return self._replace(xyz=self.xyz + errors.astype(np.float32))


def swept(room: Capture, random: np.random.Generator) -> Capture:
    """What someone sees who walks around with a scanner."""
    area = np.ptp(room.xyz[::50, :2], axis=0).prod()
    seen = np.zeros(len(room.xyz), bool)
    for _ in range(int(np.clip(random.uniform(0.15, 0.6) * area, 3, 12))):
        seen |= _visible(room.xyz - _eye(room.xyz, random))
    return room.select(seen)


def photographed(room: Capture, random: np.random.Generator, aim: Floats) -> Capture:
    """One frame of a depth camera, or a few from one place, looking towards `aim`."""
    eye = max((_eye(room.xyz, random) for _ in range(2)), key=lambda own: lengths(own - aim))
    eye = (aim + (eye - aim) * (random.uniform(1.3, 6) / lengths(eye - aim)).clip(max=1)).astype(
        "f4"
    )
    rays, ahead = room.xyz - eye, (aim - eye) / lengths(aim - eye)
    right = np.cross(ahead, [0, 0, 1]) / (np.hypot(*ahead[:2]) + 1e-6)
    depth, x, y = np.array([ahead, right, np.cross(right, ahead)], np.float32) @ rays.T
    wide = random.uniform(0.5, 0.9) * random.choice([1, 1, 2.5])
    framed = (depth > 0.4) & (np.abs(x) < wide * depth) & (np.abs(y) < 0.45 * depth)
    framed[framed] = _visible(rays[framed])
    # Depth comes in steps that grow with the square of the distance.
    step = random.uniform(0.0003, 0.003)
    errors = random.normal(0, 0.4, len(depth)) + 0.6 * waves(rays, 0.08, 1, random)[:, 0]
    return room.shaken(rays * (errors * step * depth.clip(0, 6))[:, None]).select(framed)


def ringed(room: Capture, random: np.random.Generator) -> Capture:
    """A spinning lidar's rings, from a few places."""
    seen, apart = np.zeros(len(room.xyz), bool), random.uniform(0.012, 0.035)
    for _ in range(random.integers(1, 5)):
        rays = room.xyz - _eye(room.xyz, random)
        reach = np.hypot(rays[:, 0], rays[:, 1])
        rise = np.arctan2(rays[:, 2], reach)
        seen |= (rise % apart * reach < SPACING * 0.8) & (np.abs(rise) < 0.7) & _visible(rays)
    return noisy(room.select(seen), random, random.uniform(0.002, 0.012))


def melted(room: Capture, random: np.random.Generator) -> Capture:
    """A phone's coarse mesh, or a reconstruction from photographs: smooth, but wavy."""
    return room.shaken(
        waves(room.xyz, random.uniform(0.05, 0.25), 3, random) * random.uniform(0.004, 0.016)
    )


def noisy(room: Capture, random: np.random.Generator, deviation: float) -> Capture:
    return room.shaken(random.standard_normal(room.xyz.shape, np.float32) * deviation)


def holed(room: Capture, random: np.random.Generator) -> Capture:
    """Glass, gloss and haste leave holes."""
    fields = waves(room.xyz, random.uniform(0.12, 0.5), 2, random)
    return room.select(np.minimum(fields[:, 0], fields[:, 1]) < random.uniform(0.7, 1.6))


def reflected(room: Capture, random: np.random.Generator, mirror: int, scrap: int) -> Capture:
    """Put what faces the thing numbered `mirror` behind it, as part of the thing `scrap`."""
    if not (is_glass := room.owners == mirror).any():
        return room
    low, high = bounds(room.xyz[is_glass])
    across, middle = (high - low)[:2].argmin(), (low + high) / 2
    away = np.abs(room.xyz - middle)
    spread = (high - low) / 2 + away[:, across, None] * 0.2
    spread[:, across] = random.uniform(0.5, 2)
    rows = np.flatnonzero((away < spread).all(axis=1) & (away[:, across] > 0.15))
    image = room.xyz[rows]
    image[:, across] = 2 * middle[across] - image[:, across]
    added = image, room.rgb[rows], np.full(len(rows), scrap), image
    return Capture._make(np.concatenate(pair) for pair in zip(room, added, strict=True))


def _eye(xyz: Floats, random: np.random.Generator) -> Floats:
    """Return a place at the height of a hand, clear of the furniture."""
    some = xyz[:: len(xyz) // 1500 + 1]
    low, high = np.quantile(some, [0.05, 0.95], axis=0)
    places = np.c_[random.uniform(low, high, (4, 3))[:, :2], random.uniform(0.9, 1.8, 4)]
    return places[lengths(places[:, None] - some).min(axis=1).clip(max=0.5).argmax()].astype("f4")


@njit(cache=True, nogil=True, fastmath=True)
def _visible(rays: Floats) -> Mask:
    """Mark the points that no nearer one hides from the origin."""
    nearest = np.full((6, _PIXELS + 12, _PIXELS + 12), np.inf, np.float32)
    places, depths = np.empty((len(rays), 3), np.int32), np.empty(len(rays), np.float32)
    for row in range(len(rays)):
        x, y, z = abs(rays[row, 0]), abs(rays[row, 1]), abs(rays[row, 2])
        axis = 0 if x >= max(y, z) else 1 if y >= z else 2
        depth = depths[row] = max(x, y, z, 1e-3)
        face, scale = 2 * axis + (rays[row, axis] > 0), _PIXELS / 2 / depth
        u = int(rays[row, (axis + 1) % 3] * scale + _PIXELS / 2) + 5
        v = int(rays[row, (axis + 2) % 3] * scale + _PIXELS / 2) + 5
        places[row, 0], places[row, 1], places[row, 2] = face, u, v
        reach = min(int(SPACING * 0.75 * scale + 0.5), 4)
        for i in range(u - reach, u + reach + 1):
            for j in range(v - reach, v + reach + 1):
                nearest[face, i, j] = min(nearest[face, i, j], depth)
    seen = np.empty(len(rays), np.bool_)
    for row in range(len(rays)):
        front = nearest[places[row, 0], places[row, 1], places[row, 2]]
        seen[row] = depths[row] < front * 1.05 + 0.03
    return seen
