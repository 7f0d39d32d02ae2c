"""Pick the few objects that the scorer should see.

It does not judge the sentence. From a crowd, it takes the extremes of each measure that one might
speak of.
"""

from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout, colour_axes, lengths
from pruneground.language.description import Parse
from pruneground.language.synonyms import COLOURS

FEW = 28  # rivals, up to which all are seen
_SEEN, _NEIGHBOURS = 24, 14  # objects, and others than rivals, to which the list is filled up
_GOOD, _POOR = 0.25, 0.02  # of the best fit
_LEAST_FIT = 0.003
_LONG_SHOTS, _LIKELIEST, _NEAREST, _FARTHEST, _ANCHORS = 8, 4, 5, 2, 6
_MOST_PAIRS = 40_000
_ELSEWHERE = 1000.0  # metres, to what is in another room


class Shortlist(NamedTuple):
    """What to choose from. `speaker` is measured from the middle of their room."""

    layout: Layout
    parse: Parse
    anchor_fits: Floats
    room_of: Ints | None = None
    speaker: Floats | None = None
    few: int = FEW

    def targets(self, fits: Floats) -> Ints:
        """Return the rows that fit well, or the extremes of many, and then a few long shots."""
        order, best = np.argsort(-fits, kind="stable"), float(fits.max())
        good = int((fits >= max(_GOOD * best, _LEAST_FIT)).sum())
        if good > self.few:
            return self._extremes(order[:good])
        poor = int((fits >= max(_POOR * best, _LEAST_FIT)).sum())
        return order[: max(good, min(poor, _LONG_SHOTS), 1)]

    def around(self, targets: Ints) -> Ints:
        """Return the targets' rows, then those of their likely anchors and of their neighbours."""
        layout, chosen = self.layout, [targets]
        others = np.arange(len(layout))
        if self.room_of is not None:
            others = others[np.isin(self.room_of, self.room_of[targets])]
        apart = self._apart(targets, others)
        for fits in self.anchor_fits[:, others]:
            likely = np.flatnonzero(fits >= max(0.1 * fits.max(), _LEAST_FIT))
            costs = (apart[:, likely] + 0.7) / fits[likely]
            # First each target's own nearest, then the best of the rest.
            own = costs[: self.few].argmin(axis=1) if len(likely) else likely
            rest = np.argsort(costs.min(axis=0, initial=np.inf))[:_ANCHORS]
            chosen.append(others[likely[np.r_[own, rest]]])
        needed = [*dict.fromkeys(np.concatenate(chosen).tolist())]
        nearest = others[
            np.argsort((apart.min(axis=0) + 0.5) / (layout.scores[others] + 0.01))[: 2 * _SEEN]
        ]
        rows = [*dict.fromkeys([*needed, *nearest.tolist()])]
        count = max(len(needed), _SEEN, len(targets) + _NEIGHBOURS)
        return np.array(rows[: min(count, len(targets) + _SEEN)])

    def _extremes(self, rows: Ints) -> Ints:
        layout, chosen, together = self.layout, [rows[:_LIKELIEST]], np.zeros(len(rows))

        def take(values: Floats, count: int = 1) -> None:
            chosen.append(rows[np.argsort(values, kind="stable")[:count]])

        likely = (np.flatnonzero(f >= max(_GOOD * f.max(), _LEAST_FIT)) for f in self.anchor_fits)
        for anchors in sorted((own for own in likely if len(own)), key=len):
            # The rarest anchor comes first, and thins the field for the common ones.
            kept = np.sort(
                np.argsort(together, kind="stable")[: _MOST_PAIRS // len(anchors) + self.few]
            )
            rows, apart = rows[kept], self._apart(rows[kept], anchors).min(axis=1)
            together = together[kept] + apart
            take(together, _NEAREST + self.parse.rank)
            take(-apart * (apart < _ELSEWHERE), _FARTHEST + self.parse.rank)
        words, elsewhere = self.parse.target.adjectives, together // _ELSEWHERE * _ELSEWHERE
        for colour in colour_axes(np.reshape([COLOURS[w] for w in words if w in COLOURS], (-1, 3))):
            take(lengths(layout.colours[rows] - colour) + together / 4, _NEAREST)
        if self.speaker is not None:
            take(lengths(layout.off_center[rows] - self.speaker), 2 * _NEAREST)
        if words or self.parse.places:
            volumes, (x, y) = layout.sides[rows].prod(axis=1), layout.off_center[rows].T
            for values in (
                volumes,
                -volumes,
                layout.corner_gaps[rows],
                np.hypot(x, y),
                x,
                -x,
                y,
                -y,
            ):
                take(values + elsewhere)
        take(together, self.few)
        listed = [*dict.fromkeys(np.concatenate(chosen).tolist())]
        return np.array(listed[: max(self.few, len({*np.concatenate(chosen[:-1]).tolist()}))])

    def _apart(self, targets: Ints, others: Ints) -> Floats:
        """Return (targets, others) metres from the ones' centres to the others' boxes."""
        layout = self.layout
        beyond = np.abs(layout.centers[targets, None] - layout.centers[others]).astype("f4")
        apart = lengths(
            np.maximum(beyond - (layout.high[others] - layout.low[others]).astype("f4") / 2, 0)
        )
        is_there = targets[:, None] != others
        if self.room_of is not None:
            is_there &= self.room_of[targets, None] == self.room_of[others]
        return np.where(is_there, apart, _ELSEWHERE)
