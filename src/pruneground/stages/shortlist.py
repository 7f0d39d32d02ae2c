"""Pick the few objects of a building or a hall that the scorer should see.

It does not judge the sentence. It takes the extremes of each measure that one might speak of.
"""

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout, colour_axes, lengths
from pruneground.language.description import Parse
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.language.synonyms import COLOURS

_FEW, _LIKELIEST, _NEAREST, _FARTHEST = 16, 5, 4, 2  # targets
_ANCHORS, _BESIDE = 2, 3  # for each target: of each anchor's kind, and of any
_MOST_PAIRS = 40_000
_ELSEWHERE = 1000.0  # metres, to what is in another room


class Shortlist:
    def __init__(self, layout: Layout, room_of: Ints, kinds: Kinds, parse: Parse) -> None:
        self._layout, self._room_of, self._parse = layout, room_of, parse
        chances = (kinds.chances(layout, name) for name in parse.describe().anchors)
        rows = (np.flatnonzero(own >= max(PLAUSIBLE, own.max() / 4)) for own in chances)
        self._anchors = sorted((own for own in rows if len(own)), key=len)

    def targets(self, weights: Floats, speaker: Floats | None) -> Ints:
        """Return a few of the weightiest rows. `speaker` is measured from the room's middle."""
        layout, rows = self._layout, np.flatnonzero(weights >= weights.max() / 4)
        rows = rows[np.argsort(-weights[rows], kind="stable")]
        if len(rows) <= _FEW:
            return rows
        chosen, together = [rows[:_LIKELIEST]], np.zeros(len(rows))

        def take(values: Floats, count: int = 1) -> None:
            chosen.append(rows[np.argsort(values, kind="stable")[:count]])

        for anchors in self._anchors:
            # The rarest anchor comes first, and thins the field for the common ones.
            kept = np.sort(
                np.argsort(together, kind="stable")[: _MOST_PAIRS // len(anchors) + _FEW]
            )
            rows, apart = rows[kept], self._apart(rows[kept], anchors).min(axis=1)
            together = together[kept] + apart
            take(together, _NEAREST)
            take(-apart * (apart < _ELSEWHERE), _FARTHEST)
        words = self._parse.mentions[self._parse.target].adjectives
        for colour in colour_axes(np.reshape([COLOURS[w] for w in words if w in COLOURS], (-1, 3))):
            take(lengths(layout.colours[rows] - colour) + together / 4, _NEAREST)
        if speaker is not None:
            take(lengths(layout.off_center[rows] - speaker), _FEW)
        if words or self._parse.places:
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
                take(values + together // _ELSEWHERE * _ELSEWHERE)
        return np.array([*dict.fromkeys(np.concatenate(chosen).tolist())])

    def with_surroundings(self, targets: Ints) -> Ints:
        """Return the rows of targets, their nearest anchors and their neighbours, in order."""
        is_near = np.isin(self._room_of, self._room_of[targets])
        groups = [(own[is_near[own]], _ANCHORS) for own in self._anchors]
        groups.append((np.flatnonzero(is_near & (self._layout.scores > 0.3)), _BESIDE))
        rows = [targets]
        for others, count in groups:
            if len(others) > count:
                others = others[np.argpartition(self._apart(targets, others), count)[:, :count]]
            rows.append(others.ravel())
        return np.unique(np.concatenate(rows))

    def _apart(self, targets: Ints, others: Ints) -> Floats:
        (x, y), (u, v) = (self._layout.centers[r, :2].T.astype("f4") for r in (targets, others))
        apart = np.sqrt(np.square(x[:, None] - u) + np.square(y[:, None] - v))
        same_room = self._room_of[targets, None] == self._room_of[others]
        return np.where(same_room & (targets[:, None] != others), apart, _ELSEWHERE)
