"""Choose which boxes to ask the judge about, and settle its overlapping answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, sigmoid, softmax
from pruneground.geometry.box import iou
from pruneground.perception.detection.judging import Verdicts

_FEWEST_SEEDS, _MOST_SEEDS, _PATCHES_PER_SEED = 40, 400, 8
_LEAST_QUALITY = 0.05
_AGREEING = 0.6  # the overlap from which two answers are averaged
_SAME_SURFACE = 0.7  # overlap at which one candidate rules out another of any kind
_SAME_KIND = 0.9  # how much of its score a nested candidate of the same kind loses


class Claim(NamedTuple):
    """An object: its patches, the corners that the judge gives it, and its labels' logits."""

    patches: Ints
    corners: Floats
    score: float
    labels: Floats


def seeds(votes: Floats, merits: Floats) -> Ints:
    """Return patches with good votes. Each one taken weakens those that vote alike."""
    count = min(_FEWEST_SEEDS + len(votes) // _PATCHES_PER_SEED, _MOST_SEEDS, len(votes))
    low, high = (np.asfortranarray(own) for own in (votes[:, :3] - 0.01, votes[:, 3:] + 0.01))
    merits, chosen = merits.copy(), []
    for _ in range(count):
        chosen.append(best := merits.argmax())
        merits *= 1 - 0.9 * np.minimum(iou(low[best], high[best], low, high) / 0.6, 1)
        merits[best] = -1
    return np.array(chosen)


def claims(verdicts: Verdicts, areas: Floats) -> Iterator[Claim]:
    """Take answers from the best down. Each one taken weakens its repeats.

    An answer repeats another that covers the same surface, or that lies within it or around it and
    is of the same kind. So a chair's back gives way to the chair, but a pillow stays on its bed.
    """
    masks = verdicts.masks >= verdicts.masks.max(axis=1, keepdims=True).clip(max=0)
    common = (masks * areas) @ masks.T.astype(np.float32)
    sizes, roots = common.diagonal(), np.sqrt(softmax(verdicts.labels))
    overlaps = common / (sizes + sizes[:, None] - common)
    nested = common / np.minimum(sizes, sizes[:, None])
    distinct = np.sqrt(np.maximum(1 - overlaps / _SAME_SURFACE, 0))
    distinct *= 1 - _SAME_KIND * (roots @ roots.T) * nested
    scores = verdicts.qualities.copy()
    least = min(_LEAST_QUALITY, scores.max())
    while scores[best := scores.argmax()] >= least:
        rows = np.flatnonzero(overlaps[best] >= _AGREEING)
        weights = (verdicts.qualities[rows] * overlaps[best, rows] + 1e-6) ** 3
        weights /= weights.sum()
        chances = weights @ sigmoid(verdicts.masks[rows])
        patches = np.flatnonzero(chances >= min(chances.max(), 0.5))
        boxes, labels = weights @ verdicts.boxes[rows], weights @ verdicts.labels[rows]
        yield Claim(patches, boxes, float(scores[best]), labels)
        scores *= distinct[best]
        scores[best] = -1
