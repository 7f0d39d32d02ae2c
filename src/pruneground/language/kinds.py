"""Which of a room's objects can be called by a name."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.description import Mention
from pruneground.language.lexicon import Lexicon

PLAUSIBLE = 0.04  # the least chance that an object can be called by a name
ACCEPTABLE_FIT = 0.2  # below this, a name is a slip of the tongue for a label


@dataclass(frozen=True)
class Kinds:
    lexicon: Lexicon

    def fits(self, layout: Layout, thing: Mention) -> Floats:
        """Return (N, 3): each object's chance of fitting, in the senses of `Lexicon.fits`."""
        return layout.label_probabilities @ self._of_labels(layout, thing) * layout.scores[:, None]

    def chances(self, layout: Layout, thing: Mention | str) -> Floats:
        """Return the chance that each object can fairly be called so, or serves a need."""
        fits = self._of_labels(layout, Mention(thing) if isinstance(thing, str) else thing)[:, 0]
        (fitting,) = (fits >= ACCEPTABLE_FIT).nonzero()
        return layout.label_probabilities[:, fitting] @ fits[fitting] * layout.scores

    def sureness(self, layout: Layout, thing: Mention) -> Floats:
        """Like `chances`, but a loose name counts in full: a desk may be called a table."""
        is_fitting = self._of_labels(layout, thing)[:, 0] >= ACCEPTABLE_FIT
        return layout.label_probabilities @ is_fitting * layout.scores

    def is_rare(self, thing: Mention, layout: Layout) -> bool:
        """Whether it names a household thing that the models were not taught to recognise."""
        lexicon = self.lexicon
        is_unlearned = not (
            thing.kinds or lexicon.share(thing.name) or lexicon.is_vague(thing.name)
        )
        return is_unlearned and not self._of_labels(layout, thing).any()

    def of_the_unnamed(self, layout: Layout) -> Floats:
        """Return stand-ins for `fits` of such a thing: it is solid, but its name is in doubt."""
        chances = layout.label_probabilities
        is_a_thing = chances @ [name not in STRUCTURE for name in layout.names]
        is_nameless = chances @ [name == "object" for name in layout.names]
        doubt = np.maximum(is_nameless, (1 - chances.max(axis=1)) * is_a_thing / 2)
        return np.outer(doubt * layout.scores, [1, 0.5, 0.5]) + 1e-4

    def _of_labels(self, layout: Layout, thing: Mention) -> Floats:
        if not thing.kinds:
            return self.lexicon.fits(thing.name, layout.names, thing.plural)
        each = np.array([self.lexicon.fits(kind, layout.names) for kind, _ in thing.kinds])
        # What is merely mistaken for a kind does not serve as one.
        each[..., 0] = np.where(each[..., 0] >= 0.6, each[..., 0], each[..., 0] / 3)
        return (each * np.array([weight for _, weight in thing.kinds])[:, None, None]).max(axis=0)
