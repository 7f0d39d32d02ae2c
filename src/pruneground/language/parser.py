"""Read a sentence: a network tags its words, rules mend the tags, and a `Parse` is gathered."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, lru_cache, partial

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.language.description import Parse
from pruneground.language.gathering import Sentence
from pruneground.language.kinds import Kinds
from pruneground.language.lexicon import Lexicon
from pruneground.language.mending import mended
from pruneground.language.tagging import Tagger, Tags
from pruneground.language.tags import Intent, Segment
from pruneground.language.words import check_sentence, noun_key, singular, tokens

MAX_MENTIONS = 30
_PLAIN_NOUN = "box"


class Parser:
    """Turns text into a `Parse`."""

    def __init__(self, models: Models) -> None:
        self.tagger, metadata = Tagger(models), models.network("parser").metadata
        self.lexicon = Lexicon(metadata["names"], metadata["confusions"], metadata["shares"])
        self.kinds = Kinds(self.lexicon)

    @staticmethod
    @cache
    def of(models: Models) -> Parser:
        """Return a shared instance."""
        return Parser(models)

    def parse(self, text: str, labels: tuple[str, ...] = ()) -> Parse:
        """Read a sentence about a scene whose objects have these labels."""
        check_sentence(text)
        found, own_words = tokens(text), _words_of(labels)
        words = [self.tagger.vocabulary.correct(token.word, own_words) for token in found]
        tags = self._tags(words, own_words)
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

    def _tags(self, words: list[str], own_words: frozenset[str]) -> Tags:
        """Tag the words. A scene's own labels are nouns, however strange they look."""
        tags = self.tagger.tags(words)
        if tags.asking not in ("none", "foreign") and any(word.is_target for word in tags.words):
            return tags
        strange = {w for w in words if singular(w) in own_words and not self._is_one_name((), [w])}
        if not strange:
            return tags
        tags = self.tagger.tags([_PLAIN_NOUN if word in strange else word for word in words])
        restored = (own._replace(text=word) for own, word in zip(tags.words, words, strict=True))
        return tags._replace(words=[*restored])

    def _is_one_name(self, labels: tuple[str, ...], words: list[str]) -> bool:
        return any(len(span) == len(words) for span, _ in self.lexicon.find(words, labels))


@lru_cache(maxsize=256)
def _words_of(labels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for label in labels for word in noun_key(label).split())
