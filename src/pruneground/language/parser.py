"""Read a sentence: a small network tags its words, and the lexicon supplies the nouns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, softmax
from pruneground.language.description import SPEAKER_NAME, Mention, Parse
from pruneground.language.kinds import Kinds
from pruneground.language.lexicon import Lexicon
from pruneground.language.relations import Relation
from pruneground.language.synonyms import ANYTHING, SPEAKER
from pruneground.language.vocabulary import Vocabulary
from pruneground.language.words import (
    check_sentence,
    is_plural,
    noun_key,
    ordinal_rank,
    singular,
    tokenize,
)

MAX_MENTIONS = 30
RELATIONS = tuple(Relation)
_NEGATIONS = frozenset({"not", "non", "no"})


class Role(IntEnum):
    """What a word does in the sentence."""

    OTHER = 0
    NOUN = 1
    ADJECTIVE = 2  # of the target
    PLACE = 3  # part of a phrase that places the target in the room
    ANCHOR_ADJECTIVE = 4


def find_mentions(
    lexicon: Lexicon, words: Sequence[str], labels: tuple[str, ...] = ()
) -> list[Mention]:
    """Return the words that may name things, the speaker included."""
    found = lexicon.find(words, labels)
    mentions = [
        Mention(span, "thing" if name in ANYTHING else name, is_plural(words[span[-1]]))
        for span, name in found
    ]
    taken = {place for mention in mentions for place in mention.span}
    mentions += [
        Mention(range(place, place + 1), SPEAKER_NAME)
        for place, word in enumerate(words)
        if word in SPEAKER and place not in taken
    ]
    return sorted(mentions, key=lambda mention: mention.span.start)


def parser_inputs(
    vocabulary: Vocabulary, words: Sequence[str], mentions: Sequence[Mention]
) -> dict[str, Any]:
    """Return the network's inputs for one sentence."""
    hints = np.zeros((len(words), 5), np.float32)
    seen = set()
    for mention in mentions:
        if mention.name != SPEAKER_NAME:
            last = mention.span[-1]
            hints[mention.span, 0] = 1
            hints[last, 1:] = 1, mention.plural, mention.name in seen, mention.name in ANYTHING
            seen.add(mention.name)
    return vocabulary.inputs(words) | {"hints": hints}


class Parser:
    """Turns text into a `Parse`."""

    def __init__(self, models: Models) -> None:
        self._network = models.network("parser")
        metadata = self._network.metadata
        self.vocabulary = Vocabulary(models.path("words.npz"), metadata["familiar"])
        self.lexicon = Lexicon(metadata["names"], metadata["confusions"], metadata.get("shares"))
        self.kinds = Kinds(self.lexicon)

    @staticmethod
    @cache
    def of(models: Models) -> Parser:
        """Return a shared instance."""
        return Parser(models)

    def parse(self, text: str, labels: tuple[str, ...] = ()) -> Parse:
        """Read a sentence about a scene whose objects have these labels."""
        check_sentence(text)
        typed = tokenize(text)
        own_words = _words_of(labels)
        words = [self.vocabulary.correct(word, own_words) for word in typed]
        corrections = tuple((a, b) for a, b in zip(typed, words, strict=True) if a != b)
        mentions = find_mentions(self.lexicon, words, labels)
        if len(mentions) > MAX_MENTIONS:
            raise InputError(f"the sentence names more than {MAX_MENTIONS} things")
        inputs = parser_inputs(self.vocabulary, words, mentions)
        outputs = self._network({key: value[None] for key, value in inputs.items()})
        readings, pointer, role_logits, relations, flags, wants_all = (o[0] for o in outputs)

        mentions, target = self._with_unknown_nouns(words, mentions, pointer, role_logits)
        roles = role_logits.argmax(axis=1).tolist()
        read = []
        for index, mention in enumerate(mentions):
            last = mention.span[-1]
            if index == target:
                adjectives = _target_adjectives(words, roles, flags[:, 1] > 0, mention)
                read.append(replace(mention, adjectives=adjectives))
                continue
            is_thing = roles[last] == Role.NOUN
            read.append(
                replace(
                    mention,
                    relation=RELATIONS[relations[last].argmax()] if is_thing else Relation.NONE,
                    nested=bool(flags[last, 0] > 0 and index > 0),
                    negated=bool(flags[last, 1] > 0),
                    adjectives=_anchor_adjectives(words, roles, mention),
                )
            )
        runs = groupby(zip(words, roles, strict=True), key=lambda pair: pair[1] == Role.PLACE)
        return Parse(
            text=text,
            mentions=tuple(read),
            target=target,
            places=tuple(" ".join(word for word, _ in run) for is_place, run in runs if is_place),
            wants_all=bool(wants_all > 0),
            rank=ordinal_rank(words),
            readings=readings[[mention.span[-1] for mention in mentions]],
            corrections=corrections,
        )

    def _with_unknown_nouns(
        self, words: list[str], mentions: list[Mention], pointer: Floats, role_logits: Floats
    ) -> tuple[list[Mention], int]:
        """Add the nouns that only their place in the sentence reveals, and pick the target."""
        owner = {place: mention for mention in mentions for place in mention.span}
        unfamiliar = np.array([w.isalpha() and w not in self.vocabulary.familiar for w in words])
        nouns = softmax(role_logits)[:, Role.NOUN]
        named = [
            place in owner and owner[place].name != SPEAKER_NAME for place in range(len(words))
        ]
        possible = named | unfamiliar | [word in ("one", "ones") for word in words] | (nouns > 0.9)
        possible &= [word.isalpha() and (word not in SPEAKER) for word in words]
        chosen = int((pointer - 100 * ~possible).argmax())
        if words[chosen] in SPEAKER:
            del owner[chosen]
        for place in {chosen, *np.flatnonzero(unfamiliar & (nouns > 0.9)).tolist()} - set(owner):
            name = singular(words[place])
            owner[place] = Mention(range(place, place + 1), "thing" if name == "one" else name)
        mentions = sorted(set(owner.values()), key=lambda mention: mention.span.start)
        return mentions, mentions.index(owner[chosen])


@lru_cache(maxsize=256)
def _words_of(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for label in labels for word in noun_key(label).split())


def _target_adjectives(
    words: list[str], roles: list[int], negated: Any, target: Mention
) -> tuple[str, ...]:
    places = [p for p, role in enumerate(roles) if role == Role.ADJECTIVE and p not in target.span]
    kept = (p for p in places if words[p].isalpha() and words[p] not in _NEGATIONS)
    return tuple(dict.fromkeys(f"not {words[p]}" if negated[p] else words[p] for p in kept))


def _anchor_adjectives(words: list[str], roles: list[int], anchor: Mention) -> tuple[str, ...]:
    start = anchor.span.start
    while start and roles[start - 1] == Role.ANCHOR_ADJECTIVE:
        start -= 1
    return tuple(words[start : anchor.span.start])
