"""A clause narrows down a set of rival objects in a setting."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.lexicon import usual_name
from pruneground.language.synonyms import SYNONYMS
from pruneground.language.tags import Role
from pruneground.language.words import noun_key, singular, tokenize
from pruneground.research.training.sentences.text import Text, noun

_LITERAL_SHARE = 0.4


@dataclass
class Clause:
    """Which rivals surely fit, which might, and the ways to say it. Some ways may be empty."""

    sure: Mask
    possible: Mask
    adjective: Text = field(default_factory=list)
    predicate: Text = field(default_factory=list)
    converse: tuple[Text, Text] | None = None
    stranded: Text = field(default_factory=list)
    preface: Text = field(default_factory=list)
    negated: bool = False
    painted: bool = False
    split: bool = False  # both halves are needed, as in "the closest chair to the door"
    view: Floats | None = None  # the way that the speaker must look for it to be true


class Setting:
    """The room that a sentence is about. Clauses on colour and shape repaint its objects.

    Some speakers are literal: they use the labels as written, so "doors" is no rival of "door".
    """

    def __init__(self, layout: Layout, random: Random, viewpoint: Viewpoint | None = None) -> None:
        self.layout = replace(layout, rgb=layout.rgb.copy(), squareness=layout.squareness.copy())
        self.random, self.viewpoint = random, viewpoint
        self._literal = random.random() < _LITERAL_SHARE
        spelt = (" ".join(tokenize(n)) if self._literal else noun_key(n) for n in layout.names)
        keys = [name or "object" for name in spelt]
        self.labels = [keys[column] for column in layout.label_probabilities.argmax(axis=1)]
        self.kinds = np.array([n if self._literal else usual_name(n) for n in self.labels])
        self.things = np.array(
            [
                row
                for row, label in enumerate(self.labels)
                if label not in STRUCTURE and label != "object"
            ],
            int,
        )
        self._painted: set[tuple[str, str]] = set()

    def rivals(self, row: int) -> Ints:
        return np.flatnonzero(self.kinds == self.kinds[row])

    def confusable(self) -> list[int]:
        """Return the rows that have rivals, and whose name ends like that of another kind."""
        counts = Counter(self.kinds[self.things].tolist())
        ends = {kind: singular(kind.rpartition(" ")[2]) for kind in counts}
        sharing = Counter(ends.values())
        kinds = [kind for kind, count in counts.items() if count > 1 and sharing[ends[kind]] > 1]
        return np.flatnonzero(np.isin(self.kinds, kinds)).tolist()

    def name(self, row: int, *, plural: bool = False) -> Text:
        label = self.labels[row]
        if self.random.random() < 0.3 and SYNONYMS.get(label) and not self._literal:
            label = self.random.choice(SYNONYMS[label])
        return noun(label, plural=plural)

    def first_paint(self, what: str, pool: Ints) -> bool:
        first = (what, self.kinds[pool[0]]) not in self._painted
        self._painted.add((what, self.kinds[pool[0]]))
        return first


def nth(values: Floats, rank: int, margin: float) -> tuple[Mask, Mask]:
    """Mark the value of this rank from the least, and all that are within `margin` of it."""
    apart = np.abs(values - np.sort(values)[rank])
    return apart == 0, apart < margin


def negate(clause: Clause) -> Clause:
    describing = (Role.ADJECTIVE, Role.PLACE)
    predicate = [w._replace(negated=True) if w.role in describing else w for w in clause.predicate]
    return replace(
        clause, sure=~clause.possible, possible=~clause.sure, predicate=predicate, negated=True
    )
