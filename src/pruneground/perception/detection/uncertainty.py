"""Treat a detector's scored boxes as guesses: its labels may be wrong, and its boxes repeat."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import shared_volume
from pruneground.geometry.layout import Layout

_LEAST_DOUBT, _MOST_DOUBT = 0.12, 0.4  # in the label of a box that scores 1, and 0
_REPEAT_LOSS = 0.8  # of its score, for a box that coincides with a better one of its label


def as_guesses(layout: Layout, guesses: Floats, labels: Sequence[str]) -> Layout:
    """Let each box also be what the namer `guesses`, and weaken repeats.

    A list without scores, or with its own chances of each label, is taken at its word.
    """
    if (layout.scores == 1).all() or (layout.label_probabilities.max(axis=1) < 1).all():
        return layout
    low, high, stated = layout.low - 0.01, layout.high + 0.01, layout.label_probabilities
    rows, others = np.arange(len(layout))[:, None], layout.company
    volumes, kinds = (high - low).prod(axis=1), stated.argmax(axis=1)
    shared = shared_volume(low[rows], high[rows], low[others], high[others])
    union = volumes[rows] + volumes[others] - shared
    repeats = np.maximum(2 * shared / union, 0.7 * shared / volumes[rows])
    outscored = (layout.scores[others] > layout.scores[rows]) * stated[others, kinds[rows]]
    scores = layout.scores * (1 - _REPEAT_LOSS * (outscored * repeats.clip(max=1)).max(axis=1))

    names = tuple(dict.fromkeys([*labels, *layout.names]))
    columns = {name: column for column, name in enumerate(names)}
    doubt = np.interp(layout.scores, [0, 1], [_MOST_DOUBT, _LEAST_DOUBT])[:, None]
    chances = np.zeros((len(layout), len(names)))
    chances[:, : len(labels)] = guesses * doubt
    chances[:, [columns[name] for name in layout.names]] += stated * (1 - doubt)
    return replace(layout, names=names, label_probabilities=chances, scores=scores)
