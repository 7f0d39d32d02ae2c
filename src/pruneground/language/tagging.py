"""Run the encoder and the parser's network on words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, sigmoid
from pruneground.language.relations import Relation
from pruneground.language.tags import ASKINGS, RELATIONS, Role, Segment, Word
from pruneground.language.vocabulary import Vocabulary

_MOST_PIECES = 512  # that the encoder has places for; no real sentence within the limit has more
_SERVES = 0.25  # of the best kind's chance, from which another serves a need too
_UNUSUAL = np.array([{"none": 1.0, "foreign": 1.0}.get(asking, 0) for asking in ASKINGS])


class Tags(NamedTuple):
    """`asking` is one of `ASKINGS`, `kinds` serve a need, and `states` are the encoder's."""

    words: list[Word]
    asking: str
    kinds: tuple[tuple[str, float], ...]
    states: Floats


class Tagger:
    def __init__(self, models: Models) -> None:
        self._network, self._encoder = models.network("parser"), models.network("encoder")
        self._kinds = self._network.metadata["kinds"]
        pieces, familiar = self._encoder.metadata["pieces"], self._network.metadata["familiar"]
        self.vocabulary = Vocabulary(pieces, familiar)

    def states(self, words: Sequence[str]) -> Floats:
        """Return the encoder's state of the whole, and then of each word."""
        pieces, starts = self.vocabulary.pieces(words)
        return self._encoder({"pieces": pieces[None]})[0][0, starts]

    def tags(self, words: Sequence[str]) -> Tags:
        pieces, starts = self.vocabulary.pieces(words)
        if len(pieces) > _MOST_PIECES:
            raise InputError("the sentence has too many words and signs")
        (states,) = self._encoder({"pieces": pieces[None]})
        *by_piece, asking, kinds = (own[0] for own in self._network({"states": states}))
        pointers, segments, roles, relations, flags = (own[starts] for own in by_piece)
        segment_of, role_of = segments.argmax(axis=1), roles.argmax(axis=1)
        # Each pointer chooses a word, or else the whole, which stands for none.
        thing, destination = (
            pointers + np.outer(np.r_[0, [not w.isalpha() for w in words]], [-99, -99])
        ).argmax(axis=0)
        heads = {destination: Segment.DESTINATION, thing: Segment.THING}
        tagged = [
            Word(
                word,
                Role.NOUN if place in heads else Role(role_of[place]),
                Relation.NONE if place in heads else RELATIONS[relations[place].argmax()],
                nested=bool(flags[place, 0] > 0),
                negated=bool(flags[place, 1] > 0),
                is_target=place in heads,
                segment=heads.get(place, Segment(segment_of[place])),
                continues=bool(flags[place, 2] > 0),
            )
            for place, word in enumerate(words, 1)
        ]
        chances = sigmoid(kinds) / (sigmoid(kinds).max() + 1e-9)
        serving = [n for n in np.argsort(-chances)[:10] if chances[n] >= _SERVES]
        served = tuple((self._kinds[n], round(float(chances[n]), 2)) for n in serving)
        return Tags(tagged, ASKINGS[(asking - _UNUSUAL).argmax()], served, states[0, starts])
