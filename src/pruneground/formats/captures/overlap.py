"""Measure how well frames agree where they see the same surfaces."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints

_PAIRS, _POINTS = 16, 150  # of a sequence, and of a frame
_SLIGHT = 0.1  # pairs
_WIDTH = 320  # pixels
_TURN = 20  # degrees between the frames of a pair, if there is a choice
_NEAR, _THROUGH = 0.05, 0.08  # shares of the depth


class View(NamedTuple):
    """A depth image in metres, with 0 for no reading, and the intrinsics for its pixels."""

    depth: Floats
    intrinsics: Floats

    def shrunk(self) -> "View":
        """Return a view with about as many pixels as a comparison needs."""
        step = max(1, self.depth.shape[1] // _WIDTH)
        return View(self.depth[::step, ::step].copy(), self.intrinsics / step)


class Fit(NamedTuple):
    """What became of the points of some frames when they were carried into other frames.

    Each value is a sum over the pairs of frames, so it grows with the evidence.

    Attributes:
        score: Grows with how many met a surface, and how closely. It is 0 without overlap.
        near: The share that met a surface.
        through: The share that the other camera would have had to look through.
    """

    score: float
    near: float
    through: float

    def beats(self, other: "Fit") -> bool:
        """Tell whether this is clearly better."""
        return self.score - other.score > max(0.2 * self.score, _SLIGHT)

    def clashes(self, share: float) -> bool:
        """Tell whether more than this share of the points that could be checked contradict."""
        return self.through > max(share * (self.near + self.through), _SLIGHT)


class Overlap:
    """Pairs of frames, ready to be compared under many readings of their poses.

    Attributes:
        depth: The frames' median depth.
    """

    def __init__(self, view: Callable[[int], View], pairs: Sequence[tuple[int, int]]) -> None:
        self._sources, self._targets = np.array([*pairs, *(pair[::-1] for pair in pairs)]).T
        used = {number: view(number) for number in set(self._sources)}
        samples = {number: _sample(own) for number, own in used.items()}
        self._points = np.array([samples[number] for number in self._sources])
        self._has_points = self._points[:, 2] > 0
        self.depth = float(np.median(self._points[:, 2]))
        sizes = [own.depth.size for own in used.values()]
        starts = dict(zip(used, np.cumsum([0, *sizes]), strict=False))
        self._depths = np.concatenate([own.depth.ravel() for own in used.values()])
        cameras = [(*used[n].intrinsics, *used[n].depth.shape, starts[n]) for n in self._targets]
        self._cameras = np.array(cameras).T[..., None]

    def baseline(self, poses: Floats) -> float:
        """Return the usual distance between the cameras of a pair."""
        shifts = poses[self._sources, :3, 3] - poses[self._targets, :3, 3]
        return float(np.median(np.linalg.norm(shifts, axis=1)))

    def fit(self, poses: Floats) -> Fit:
        return self.fits(poses, [1])[0]

    def fits(self, poses: Floats, stretches: Sequence[float] | Floats) -> list[Fit]:
        """Return the fit for each factor on the distances between the cameras."""
        between = np.linalg.inv(poses[self._targets]) @ poses[self._sources]
        turned = np.ascontiguousarray((between[:, :3, :3] @ self._points).transpose(1, 0, 2))
        shifts = between[:, :3, 3].T[..., None]
        with np.errstate(all="ignore"):
            return [self._fit(turned + stretch * shifts) for stretch in stretches]

    def _fit(self, points: Floats) -> Fit:
        (x, y, z), (fx, fy, cx, cy, height, width, start) = points, self._cameras
        u, v = np.rint(x / z * fx + cx), np.rint(y / z * fy + cy)
        inside = self._has_points & (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        pixels: Ints = (start + v * width + u)[inside].astype(int)
        seen = self._depths[pixels]
        errors = ((z[inside] - seen) / np.maximum(seen, self.depth))[seen > 0]
        # A point behind the surface may be hidden by it, but one in front of it cannot be there.
        gains = np.maximum(np.log(0.06 / (np.abs(errors) + 0.003)), -0.3)
        through = np.count_nonzero(errors < -_THROUGH)
        near = np.count_nonzero(np.abs(errors) < _NEAR)
        return Fit(*(float(own) / (2 * _POINTS) for own in (gains.sum() - through, near, through)))


def compared_pairs(poses: Floats, sequences: list[str]) -> list[tuple[int, int]]:
    """Pair evenly spaced frames with others that differ, but are too close for much drift."""
    count, names = len(poses), np.array(sequences)
    # The angle between two cameras is the same under every convention.
    turns = poses[:, :3, :3].reshape(count, 9)
    turns = turns / np.linalg.norm(turns, axis=1, keepdims=True)
    pairs: set[tuple[int, int]] = set()
    groups = [np.flatnonzero(names == name) for name in dict.fromkeys(sequences)]
    share = np.linspace(0, 1, np.clip(2 * _PAIRS // len(groups), 1, _PAIRS))
    for first in sorted({int(own[int(k * (len(own) - 1))]) for own in groups for k in share}):
        angles = np.degrees(np.arccos(((3 * turns @ turns[first] - 1) / 2).clip(-1, 1)))
        apart = np.abs(np.arange(count) - first) / count
        costs = (
            np.abs(angles / _TURN - 1) + 4 * np.abs(apart - 0.03) + 100 * (names != names[first])
        )
        partners = (int(n) for n in np.argsort(costs, kind="stable") if n != first)
        fresh = (pair for n in partners if (pair := (min(first, n), max(first, n))) not in pairs)
        pairs.update(islice(fresh, 1))
    return sorted(pairs)


def _sample(view: View) -> Floats:
    """Return (3, N) points of a frame, which lie in its camera if it has none."""
    if not len(pixels := np.flatnonzero(view.depth)):
        return np.zeros((3, _POINTS))
    v, u = np.divmod(np.random.default_rng(0).choice(pixels, _POINTS), view.depth.shape[1])
    fx, fy, cx, cy = view.intrinsics
    return np.array([(u - cx) / fx, (v - cy) / fy, np.ones(_POINTS)]) * view.depth[v, u]
