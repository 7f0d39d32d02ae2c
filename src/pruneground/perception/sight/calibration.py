"""Turn SigLIP's similarities, which were learned on photographs, into chances for drawn scans."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask

_CHANCES = (0.25, 0.65)  # of being right, at the threshold and at `_WELL_PAST` it
_WELL_PAST = 1.5
SIDES, _MOST_LOOKED_AGAIN = 3, 4
_WORTH_ANOTHER_LOOK, _RULED_OUT = -1.0, -20.0  # log odds

# Gives the vectors of some of the objects, each from its clearest side or from that of a rank.
type Look = Callable[[Ints, int], Floats]


class Calibration(NamedTuple):
    """What `sight.npz` holds.

    Attributes:
        model: The encoder that it was fitted to.
        labels: The common kinds, which any other noun has to beat.
        label_vectors: (labels, width) their phrases, encoded.
        priors: (labels,) the log of how common each is.
        typical: (width,) a share of the mean picture: some words resemble any drawn scan.
        sharpness: Turns similarities into logits.
        threshold: The log odds that the best object in a room seldom reaches for an absent kind.
    """

    model: str
    labels: tuple[str, ...]
    label_vectors: Floats
    priors: Floats
    typical: Floats
    sharpness: float
    threshold: float

    @classmethod
    def read(cls, path: Path) -> Calibration:
        with np.load(path) as file:
            values = {key: file[key] if file[key].ndim else file[key].item() for key in cls._fields}
        return cls(**values)._replace(labels=tuple(values["labels"].tolist()))

    def logits(self, pictures: Floats, phrases: Floats) -> Floats:
        """Return how well each of (N, width) pictures shows each phrase, or the one phrase."""
        return (pictures - self.typical) @ phrases.T * self.sharpness

    def odds(self, look: Look, count: int, noun: Floats, rivals: Mask) -> Floats:
        """Return the log odds that each of `count` objects is the noun and none of the `rivals`.

        One side can deceive, so the likeliest few are judged from several, and the rest ruled out.
        """
        first = self._odds_of(look(np.arange(count), 0), noun, rivals)
        odds, likeliest = np.full(count, _RULED_OUT), np.argsort(-first)[:_MOST_LOOKED_AGAIN]
        if len(rows := likeliest[first[likeliest] > _WORTH_ANOTHER_LOOK]):
            others = (self._odds_of(look(rows, rank), noun, rivals) for rank in range(1, SIDES))
            odds[rows] = (first[rows] + sum(others)) / SIDES
        return odds

    def _odds_of(self, pictures: Floats, noun: Floats, rivals: Mask) -> Floats:
        others = self.logits(pictures, self.label_vectors[rivals]) + self.priors[rivals]
        return self.logits(pictures, noun) - np.logaddexp.reduce(others, axis=1)

    def chances(self, odds: Floats) -> Floats:
        """Return the chances that go with these `odds`, and 0 below the threshold."""
        excess = odds - self.threshold
        return np.interp(excess, (0, _WELL_PAST), _CHANCES) * (excess > 0)
