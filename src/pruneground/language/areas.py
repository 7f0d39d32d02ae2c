"""Name a room, or a part of an open plan, from what is in it."""

from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout, lengths
from pruneground.language.lexicon import usual_name
from pruneground.language.synonyms import ROOMS
from pruneground.language.words import noun_key

KINDS = tuple(ROOMS)
CLEAR = 0.35  # the vote from which a place is called so
_NAMES = {
    noun_key(n): kind for kind, (others, *_) in reversed(ROOMS.items()) for n in (*others, kind)
}
_HINT, _MOST_HINTS = 0.15, 0.45
_REACH = 2.5  # metres, over which a thing says something about its surroundings
_MOST_WITNESSES = 400
_witnesses: WeakKeyDictionary[Layout, tuple[Ints, Floats]] = WeakKeyDictionary()


def kind_of_room(phrase: str) -> str | None:
    """Return "bathroom" for "the upstairs restroom"."""
    words = noun_key(phrase).split()
    ends = (" ".join(words[start:]) for start in range(len(words)))
    return next((_NAMES[end] for end in ends if end in _NAMES), None)


def votes(layout: Layout, points: Floats) -> Floats:
    """Return (points, `KINDS`): from 0 to about 1, how like each kind of room each place is."""
    if layout not in _witnesses:
        evidence = np.tensordot(layout.label_probabilities, _evidence(layout.names), 1)
        evidence *= np.minimum(layout.scores * 1.5, 1)[:, None, None]
        telling = np.argsort(-evidence.max(axis=(1, 2), initial=0))[:_MOST_WITNESSES]
        _witnesses[layout] = telling, evidence[telling]
    rows, evidence = _witnesses[layout]
    beyond = np.maximum(layout.low[rows] - points[:, None], points[:, None] - layout.high[rows])
    near = np.exp(-lengths(np.maximum(beyond[..., :2], 0)) / _REACH)
    proof = (near[..., None] * evidence[:, 0]).max(axis=1, initial=0)
    return proof + np.minimum(near @ evidence[:, 1] * _HINT, _MOST_HINTS) * (1 - proof / 2)


def kind_at(layout: Layout, point: Floats) -> str | None:
    """Return the kind of room that a place is in, if that is clear."""
    (own,) = votes(layout, point[None])
    return KINDS[own.argmax()] if own.max() >= CLEAR else None


@lru_cache(maxsize=256)
def _evidence(labels: tuple[str, ...]) -> Floats:
    """Return (labels, 2, kinds): which labels nearly prove each kind, and which suggest it."""
    table = np.zeros((len(labels), 2, len(KINDS)))
    for row, label in zip(table, labels, strict=True):
        for column, kind in _speaks_for().get(usual_name(noun_key(label)), ()):
            row[column, kind] = 1
    return table


@lru_cache(maxsize=1)
def _speaks_for() -> dict[str, list[tuple[int, int]]]:
    found: dict[str, list[tuple[int, int]]] = {}
    for kind, (_, *columns) in enumerate(ROOMS.values()):
        for column, names in enumerate(columns):
            for name in names:
                found.setdefault(usual_name(noun_key(name)), []).append((column, kind))
    return found
