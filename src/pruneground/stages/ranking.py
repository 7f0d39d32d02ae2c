"""The order in which a room's objects fit a sentence."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask, sigmoid, softmax

ALL_MARGIN = 3.0  # for "all the ...", objects that score within this of the best are meant


@dataclass(frozen=True, eq=False)
class Ranking:
    """Candidate targets, best first.

    Attributes:
        rows: (K,) their rows among the scan's objects.
        logits: (K,) log odds that the sentence is true of each, if it is of the right kind.
        anchors: For each, the row that each anchor mention most likely means.
        sharpness: Scales the logits so that their shares are true chances.
        margin: For "all the ...", those that score within this of the best are meant.
    """

    rows: Ints
    logits: Floats
    anchors: tuple[dict[int, int], ...]
    sharpness: float = 1.0
    margin: float = ALL_MARGIN

    def within(self, allowed: Mask) -> "Ranking":
        """Keep the candidates whose rows are marked."""
        kept = np.flatnonzero(allowed[self.rows])
        anchors = tuple(self.anchors[k] for k in kept)
        return replace(self, rows=self.rows[kept], logits=self.logits[kept], anchors=anchors)

    @property
    def truth(self) -> float:
        """The chance that the sentence is true of any of the candidates."""
        return float(sigmoid(np.logaddexp.reduce(self.logits)))

    def chances(self, wants_all: bool) -> Floats:
        """Return each candidate's chance of being meant. For "all the ..." they are independent."""
        return (
            sigmoid((self.logits - self.logits[0] + self.margin) * ALL_MARGIN / self.margin)
            if wants_all
            else softmax(self.logits * self.sharpness)
        )
