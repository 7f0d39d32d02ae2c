"""Rates with intervals that respect how sentences cluster in rooms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pruneground.research.evaluation.records import room_of

_RESAMPLES = 2000


@dataclass(frozen=True)
class Rate:
    """A percentage with its 95% interval, over `count` sentences in `rooms` rooms."""

    value: float
    low: float
    high: float
    count: int
    rooms: int


def rate(values: Sequence[float], scenes: Sequence[str]) -> Rate:
    """Return the mean of per-sentence values, with an interval from resampling whole rooms."""
    _, room = np.unique([room_of(scene) for scene in scenes], return_inverse=True)
    sums, counts = np.bincount(room, np.asarray(values, float)), np.bincount(room)
    draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
    mean = sums.sum() / counts.sum()
    value, low, high = (round(100 * float(share), 1) for share in (mean, low, high))
    return Rate(value, low, high, len(values), len(counts))
