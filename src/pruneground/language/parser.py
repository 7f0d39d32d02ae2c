"""Read a sentence: a network tags its words, rules mend the tags, and a `Parse` is gathered."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cache, lru_cache, partial

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.language.description import Parse
from pruneground.language.gathering import Sentence
from pruneground.language.kinds import Kinds
from pruneground.language.lexicon import Lexicon
from pruneground.language.mending import mended
from pruneground.language.spots import with_spot
from pruneground.language.tagging import Tagger, Tags
from pruneground.language.tags import Intent, Segment
from pruneground.language.words import Token, check_sentence, noun_key, singular, tokens

MAX_MENTIONS = 30
_PLAIN_NOUN = "box"
_LONGEST_NAME = 8  # words


class Parser:
    """Turns text into a `Parse`."""

    def __init__(self, models: Models) -> None:
        self.tagger, metadata = Tagger(models), models.network("parser").metadata
        self.lexicon = Lexicon(metadata["names"], metadata["confusions"], metadata["shares"])
        self.kinds = Kinds(self.lexicon)
        self._given_names = lru_cache(maxsize=256)(self._names_given)

    @staticmethod
    @cache
    def of(models: Models) -> Parser:
        """Return a shared instance."""
        return Parser(models)

    def parse(self, text: str, labels: tuple[str, ...] = ()) -> Parse:
        """Read a sentence about a scene whose objects have these labels."""
        return with_spot(self._parse(labels, text), partial(self._parse, labels))

    def _parse(self, labels: tuple[str, ...], text: str) -> Parse:
        check_sentence(text)
        given = self._given_names(labels)
        found, own_words = _with_names_joined(tokens(text), given), _words_of(labels)
        words = [
            own.word if own.word in given else self.tagger.vocabulary.correct(own.word, own_words)
            for own in found
        ]
        tags = self._tags(words, own_words, given)
        tags = tags._replace(words=mended(tags.words, partial(self._is_one_name, labels)))
        if tags.asking == "foreign":
            words = [token.word for token in found]  # they were no typos
            tags = self.tagger.tags(words)._replace(asking="foreign")
        sentence = Sentence(
            self.tagger, self.lexicon, text, [(t.start, t.end) for t in found], tags, labels
        )
        parse = sentence.about(Segment.THING)
        if len(parse.mentions) > MAX_MENTIONS:
            raise InputError(f"the sentence names more than {MAX_MENTIONS} things")
        read_as = ((token.word, word) for token, word in zip(found, words, strict=True))
        parse = replace(parse, corrections=tuple((a, b) for a, b in read_as if a != b))
        if tags.asking in ("none", "foreign"):
            unread = tuple(text[t.start : t.end] for t in found if t.word.isalnum())
            intent = Intent.NONE if tags.asking == "none" else Intent.FIND
            return replace(parse, intent=intent, is_english=tags.asking == "none", ignored=unread)
        if any(word.is_target and word.segment == Segment.DESTINATION for word in tags.words):
            parse = replace(parse, destination=sentence.about(Segment.DESTINATION))
        intent = Intent.FIND if tags.asking == "all" else Intent(tags.asking)
        return replace(parse, intent=intent, wants_all=tags.asking in ("all", "count"))

    def _tags(self, words: list[str], own_words: frozenset[str], given: dict[str, str]) -> Tags:
        """Tag the words. A scene's own labels are nouns, however strange they look."""
        if not given.keys().isdisjoint(words):
            return self._tagged_as(words, [given.get(word, word) for word in words])
        tags = self.tagger.tags(words)
        if tags.asking not in ("none", "foreign") and any(word.is_target for word in tags.words):
            return tags
        strange = {w for w in words if singular(w) in own_words and not self._is_one_name((), [w])}
        if not strange:
            return tags
        return self._tagged_as(words, [_PLAIN_NOUN if own in strange else own for own in words])

    def _tagged_as(self, words: list[str], plainer: list[str]) -> Tags:
        tags = self.tagger.tags(plainer)
        restored = (own._replace(text=word) for own, word in zip(tags.words, words, strict=True))
        return tags._replace(words=[*restored])

    def _names_given(self, labels: tuple[str, ...]) -> dict[str, str]:
        """Return a plain noun for each label that people made up, by its letters."""
        names = (noun_key(label).split() for label in labels)
        return {
            "".join(words): words[-1] if self._is_one_name((), words[-1:]) else _PLAIN_NOUN
            for words in names
            if len(words) > 1 and not self._is_one_name((), words)
        }

    def _is_one_name(self, labels: tuple[str, ...], words: list[str]) -> bool:
        return any(len(span) == len(words) for span, _ in self.lexicon.find(words, labels))


def _with_names_joined(found: list[Token], names: Collection[str]) -> list[Token]:
    """Make one word of a name such as "Grandma's vase", or a part of it would be set aside."""
    joined, start = [], 0
    while names and start < len(found):
        token, stop = found[start], start + 1
        for end in range(start + 2, min(start + _LONGEST_NAME, len(found)) + 1):
            words = (own.word for own in found[start:end] if own.word != "'s")
            if (letters := "".join(map(singular, words))) in names and token.word != "'s":
                token, stop = Token(letters, found[start].start, found[end - 1].end), end
        joined.append(token)
        start = stop
    return joined or found


@lru_cache(maxsize=256)
def _words_of(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for label in labels for word in noun_key(label).split())
