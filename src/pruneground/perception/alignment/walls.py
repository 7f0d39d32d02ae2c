"""Find the floor and the walls of a scan whose up and unit are known."""

import numpy as np

from pruneground.geometry.arrays import Floats, span_of, spread_sample
from pruneground.geometry.box import turn_about_z
from pruneground.geometry.frame import Frame, axes_around

_SAMPLE = 20_000
_SLAB = 0.05  # metres


def squared(level: Frame, xyz: Floats) -> Frame:
    """Move and turn a level frame onto the floor and along the walls of points in the file."""
    sample = level.to_room(spread_sample(xyz, _SAMPLE))
    origin = np.r_[np.median(sample[:, :2], axis=0), floor_height(sample[:, 2])]
    sample = sample - origin
    turn = turn_about_z(_wall_angle(sample[sample[:, 2] > 0.15, :2]))
    return Frame(level.to_file(origin), level.rotation @ turn, level.metres_per_unit)


def floor_height(heights: Floats) -> float:
    """Return the height of the densest slab near the bottom."""
    bottom = np.quantile(heights, 0.005)
    lowest = np.sort(heights[heights <= bottom + 0.3])
    ends = np.searchsorted(lowest, lowest + _SLAB)
    start = (ends - np.arange(len(lowest))).argmax()
    return float(np.median(lowest[start : ends[start]]))


def flattest_up(xyz: Floats, up: Floats, rival: Floats) -> Floats:
    """Return the direction near `up`, or else its `rival`, along which floors pile up most sharply.

    Over a building, this is far more exact than the normals of a few rooms. Points are in metres.
    """
    xyz = spread_sample(xyz, _SAMPLE)
    span, nudges = span_of(xyz), np.mgrid[-2:3, -2:3].reshape(2, -1).T
    for step in np.radians(2) / 2 ** np.arange(7):
        ways = up + step * nudges @ axes_around(up)[:, :2].T
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        slab = max(span * step / 2, _SLAB)
        up = ways[np.argmax([_piling(heights / slab) for heights in ways @ xyz.T])]
    return max(rival, up, key=lambda way: _piling(xyz @ way / _SLAB))


def _piling(places: Floats) -> float:
    """Return how many pairs of places are within about 1 of each other, wherever the grid falls."""
    piles = np.convolve(np.bincount(((places - places.min()) * 4).astype(np.int64)), np.ones(4))
    return float(piles @ piles)


def _wall_angle(xy: Floats) -> float:
    """Return the turn under which the points pile up most sharply along both axes."""
    if len(xy) < 100:
        return 0.0

    def sharpness(degrees: float) -> float:
        turned = turn_about_z(np.radians(degrees))[:2, :2].T @ xy.T / _SLAB
        piles = (np.bincount((axis - axis.min()).astype(np.int64)) for axis in turned)
        return float(sum(pile @ pile for pile in piles))

    # The longer the walls, the smaller the turn that blurs them.
    step = float(np.clip(30 / np.ptp(xy, axis=0).max(initial=1), 0.5, 3))
    coarse = max(np.arange(-45, 45, step).tolist(), key=sharpness)
    best = max((coarse + step / 6 * n for n in range(-4, 5)), key=sharpness)
    already_aligned = abs(best) <= step or sharpness(best) < 1.1 * sharpness(0)
    return 0.0 if already_aligned else float(np.radians(best))
