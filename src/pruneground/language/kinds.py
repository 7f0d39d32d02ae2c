"""Which of a room's objects can be called by a name."""

from dataclasses import dataclass

from pruneground.geometry.arrays import Floats
from pruneground.geometry.layout import Layout
from pruneground.language.lexicon import Lexicon

PLAUSIBLE = 0.04  # the least chance that an object can be called by a name
ACCEPTABLE_FIT = 0.2  # below this, a name is a slip of the tongue for a label
_USUAL_SHARE = 0.01  # of all objects: a kind this common needs just the `PLAUSIBLE` chance
_LOWEST_BAR, _HIGHEST_BAR = 0.015, 0.3
_LISTED_BAR = 0.3  # a box that the user gave is surely something


@dataclass(frozen=True)
class Kinds:
    lexicon: Lexicon

    def chances(self, layout: Layout, name: str) -> Floats:
        """Return the chance that each object can fairly be called `name`."""
        fits = self.lexicon.fits(name, layout.names)[:, 0]
        (fitting,) = (fits >= ACCEPTABLE_FIT).nonzero()
        return layout.label_probabilities[:, fitting] @ fits[fitting] * layout.scores

    def least_chance(self, name: str, are_given: bool) -> float:
        """Return the chance of a kind from which an object can be put forward as the target.

        Any lump gets some chance of being a chair, so a common kind needs more than a rare one.
        """
        bar = PLAUSIBLE * (self.lexicon.share(name) / _USUAL_SHARE) ** 0.8
        return min(max(bar, _LOWEST_BAR), _HIGHEST_BAR) * (_LISTED_BAR if are_given else 1)
