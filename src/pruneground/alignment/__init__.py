"""Find the room frame of a scan that is in metres with z up: its floor and its walls."""

import numpy as np

from pruneground.geometry.arrays import Floats, Mask, spread_sample
from pruneground.geometry.box import turn_about_z
from pruneground.geometry.frame import Frame

_SAMPLE = 20_000
_SLAB = 0.05  # metres


def without_strays(xyz: Floats) -> Mask:
    """Mark the finite points that are not far outside the bulk of the scan."""
    finite = np.isfinite(xyz).all(axis=1)
    low, high = np.quantile(spread_sample(xyz[finite], _SAMPLE), [0.01, 0.99], axis=0)
    margin = np.maximum((high - low) / 2, 1.5)
    return np.asarray(((xyz >= low - margin) & (xyz <= high + margin)).all(axis=1))


def find_frame(xyz: Floats) -> Frame:
    """Return the frame with its origin on the floor and its axes along the walls."""
    sample = spread_sample(xyz, _SAMPLE)
    origin = np.r_[np.median(sample[:, :2], axis=0), floor_height(sample[:, 2])]
    sample = sample - origin
    return Frame(origin, turn_about_z(_wall_angle(sample[sample[:, 2] > 0.15, :2])))


def floor_height(heights: Floats) -> float:
    """Return the height of the densest slab near the bottom."""
    bottom = np.quantile(heights, 0.005)
    lowest = np.sort(heights[heights <= bottom + 0.3])
    ends = np.searchsorted(lowest, lowest + _SLAB)
    start = (ends - np.arange(len(lowest))).argmax()
    return float(np.median(lowest[start : ends[start]]))


def _wall_angle(xy: Floats) -> float:
    """Return the turn under which the points pile up most sharply along both axes."""
    if len(xy) < 100:
        return 0.0

    def sharpness(degrees: int) -> float:
        turned = turn_about_z(np.radians(degrees))[:2, :2].T @ xy.T / _SLAB
        piles = (np.bincount((axis - axis.min()).astype(np.int64)) for axis in turned)
        return float(sum(pile @ pile for pile in piles))

    coarse = max(range(-45, 45, 3), key=sharpness)
    best = max(range(coarse - 2, coarse + 3), key=sharpness)
    already_aligned = abs(best) <= 3 or sharpness(best) < 1.1 * sharpness(0)
    return 0.0 if already_aligned else float(np.radians(best))
