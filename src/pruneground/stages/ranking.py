"""The order in which a room's objects fit a sentence."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Ranking:
    """Candidate targets, best first.

    Attributes:
        rows: (K,) their rows among the scan's objects.
        scores: (K,) the chance that each is the one meant, or for "all the ..." one of them.
        anchors: For each, the row that each anchor mention most likely means.
        is_there: Whether anything is of the target's kind.
        found: Whether the sentence is likely true of one of them.
    """

    rows: Ints
    scores: Floats
    anchors: tuple[dict[int, int], ...]
    is_there: bool = False
    found: bool = False

    def within(self, allowed: Mask) -> "Ranking":
        """Keep the candidates whose rows are marked."""
        kept = np.flatnonzero(allowed[self.rows])
        anchors = tuple(self.anchors[k] for k in kept)
        return replace(self, rows=self.rows[kept], scores=self.scores[kept], anchors=anchors)
