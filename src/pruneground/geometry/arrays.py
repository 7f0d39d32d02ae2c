"""Array aliases and the few array idioms that several modules share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bytes = NDArray[np.uint8]
type Mask = NDArray[np.bool_]


def group_means(groups: Ints, values: NDArray[Any]) -> Floats:
    """Average (N, C) values by group. Groups are numbered from 0 with none missing."""
    sums = [np.bincount(groups, column) for column in values.T]
    return np.stack(sums, axis=1) / np.bincount(groups)[:, None]


def group_rows(groups: Ints) -> tuple[Ints, Ints]:
    """Return rows sorted by group, and where each group starts, with one extra at the end."""
    return np.argsort(groups, kind="stable"), np.r_[0, np.cumsum(np.bincount(groups))]


def bounds(points: Floats) -> tuple[Floats, Floats]:
    """Return the lowest and highest value in each column."""
    # NumPy reduces a tall, narrow array several times faster one column at a time.
    return np.array([c.min() for c in points.T]), np.array([c.max() for c in points.T])


def span_of(points: Floats) -> float:
    """Return the longest side of the box around the points."""
    low, high = bounds(points)
    return float((high - low).max())


def in_every_column(test: Callable[[Floats], Mask], points: Floats) -> Mask:
    """Mark the rows whose every value passes a test, without a large array in between."""
    passed = np.ones(len(points), bool)
    for column in points.T:
        passed &= test(column)
    return passed


def spread_sample[Value: np.generic](points: NDArray[Value], count: int) -> NDArray[Value]:
    """Return at most `count` rows, the same ones on every call."""
    if len(points) <= count:
        return points
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def rounded(values: Floats) -> Any:
    """Return nested lists for JSON, without float noise or negative zeros."""
    return (np.round(np.asarray(values, np.float64), 6) + 0.0).tolist()


def soft_log(values: Floats, knee: float) -> Floats:
    """Compress signed values: linear within `knee` of zero, logarithmic beyond."""
    return np.arcsinh(values / knee)


def softmax(logits: Floats) -> Floats:
    """Turn the last axis into probabilities."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def sigmoid(logits: Floats) -> Floats:
    """Turn log odds into probabilities."""
    return (np.tanh(logits / 2) + 1) / 2
