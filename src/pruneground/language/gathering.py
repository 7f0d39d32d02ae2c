"""Gather tagged words into a `Parse`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pruneground.language.areas import kind_of_room
from pruneground.language.description import EARLIER_NAME, SPEAKER_NAME, Mention, Parse, Phrase
from pruneground.language.lexicon import Lexicon
from pruneground.language.measures import read_measure, read_number
from pruneground.language.relations import Relation
from pruneground.language.synonyms import ANYTHING, CHECKABLE, COLOURS, PRONOUNS, SHADES, SPEAKER
from pruneground.language.tagging import Tagger, Tags
from pruneground.language.tags import MEASURES, RELATIONS, STEPS, Role, Segment, Word
from pruneground.language.words import is_plural, noun_key, ordinal_rank

_KNOWN_ADJECTIVES = CHECKABLE | SHADES | set(COLOURS)
_UNDIRECTED = (Relation.NEAR, Relation.FAR, Relation.NONE)
_AROUND_A_MEASURE = frozenset(
    """long wide tall high deep thick away across length width height depth area volume diameter
    size distance surface base measures measuring covers covering that which whose is 's are has
    having with of in a an the and at from off to located positioned above ground floor ,""".split()
)


@dataclass(frozen=True)
class Sentence:
    """`spans` are where each word stands in the text, and `labels` are the scene's."""

    tagger: Tagger
    lexicon: Lexicon
    text: str
    spans: list[tuple[int, int]]
    tags: Tags
    labels: tuple[str, ...]

    def about(self, segment: Segment) -> Parse:
        """Gather what is said of the thing, or of its destination."""
        words, runs = self.tags.words, [*self._runs(segment)]

        def of(*roles: Role) -> list[range]:
            return [run for run in runs if words[run[-1]].role in roles]

        def said(*roles: Role) -> list[str]:
            return [word for run in of(*roles) for word in self._words(run)]

        head = next((run for run in runs if words[run[-1]].is_target), None)
        nouns = [run for run in of(Role.NOUN) if run is not head]
        target, extra = self._target(head, of(Role.ADJECTIVE), bool(of(Role.NEED)))
        mentions = [target, *map(self._mention, nouns)]
        kept = {n for n, word in enumerate(words) if word.segment == segment} | {*(head or ())}

        stance = list(self._runs(Segment.SPEAKER)) if segment == Segment.THING else []
        standing = [run for run in stance if words[run[-1]].role == Role.NOUN]
        if stance and not any(own.name == SPEAKER_NAME for own in mentions):
            # "Facing the window, the left one" is about the view, and not about where one stands.
            kept |= {n for n, word in enumerate(words) if word.segment == Segment.SPEAKER}
            nouns += standing
            mentions += [_as_view(self._mention(run)) for run in standing]

        unread = [run for run in of(*MEASURES) if not self._attach(run, nouns, mentions, kept)]
        kept -= {n for run in of(Role.UNCHECKABLE, Role.FLOOR, Role.NUMBER, *STEPS) for n in run}
        places = sorted(kept) or [*range(len(words))]
        row_of = {place: row for row, place in enumerate(places, 1)}
        rows = [row_of.get(head[-1], 0) if head else 0, *(row_of.get(run[-1], -1) for run in nouns)]
        looks = filter(_is_unseen, [*extra, *said(Role.ADJECTIVE, Role.ANCHOR_ADJECTIVE)])
        ignored = [*map(self._typed, [*of(Role.UNCHECKABLE), *unread]), *looks]
        rooms = [*of(Role.ROOM), *(run for run in stance if words[run[-1]].role == Role.ROOM)]
        number = read_number(said(Role.NUMBER))
        return Parse(
            text=self.text,
            mentions=tuple(replace(m, place=row) for m, row in zip(mentions, rows, strict=True)),
            phrase=self._phrase(places),
            places=tuple(" ".join(self._words(run)) for run in of(Role.PLACE)),
            number=None if number is None else round(number),
            rank=ordinal_rank(said(Role.RANK, Role.ADJECTIVE, Role.PLACE)),
            room=next((self._typed(run) for run in rooms if not words[run[-1]].negated), ""),
            storey=" ".join(map(self._typed, of(Role.FLOOR))),
            stance=tuple(map(self._mention, standing)),
            steps=tuple((words[run[-1]].role, self._typed(run)) for run in of(*STEPS)),
            is_unnamed=not target.kinds and (head is None or words[head[-1]].text in PRONOUNS),
            ignored=tuple(dict.fromkeys(ignored)),
        )

    def _attach(
        self, run: range, nouns: list[range], mentions: list[Mention], kept: set[int]
    ) -> bool:
        """Move a measure from the `kept` words to its mention. Return whether it could be read."""
        last = self.tags.words[run[-1]]
        measure, is_distance = read_measure(self._words(run), last.role), last.role == Role.DISTANCE
        owner = _nearest(run, nouns, after=is_distance) + 1 if is_distance or last.nested else 0
        kept -= self._around(run)
        if measure is None or (is_distance and not owner):
            return False
        mentions[owner] = replace(mentions[owner], measures=(*mentions[owner].measures, measure))
        if is_distance and mentions[owner].relation in _UNDIRECTED:
            mentions[owner] = replace(mentions[owner], relation=Relation.NEAR)
            kept -= {*range(run.stop, nouns[owner - 1].stop), *nouns[owner - 1]}
        return True

    def _runs(self, segment: Segment) -> Iterator[range]:
        """Yield the phrases of a segment that have a role."""
        words, start = self.tags.words, 0
        for end, word in enumerate(words, 1):
            after = words[end] if end < len(words) else None
            runs_on = after and after.role == word.role and after.continues
            if runs_on and not word.is_target:
                continue
            if word.role != Role.OTHER and word.segment == segment:
                yield range(start, end)
            start = end

    def _target(
        self, head: range | None, looks: Sequence[range], is_need: bool
    ) -> tuple[Mention, list[str]]:
        """Return the thing meant, and the words of its name that no known name has."""
        words = self.tags.words
        target = self._mention(head) if head else Mention("thing")
        if target.name in (EARLIER_NAME, SPEAKER_NAME):
            target = replace(target, name="thing")
        is_vague = target.name == "thing" or self.lexicon.is_vague(target.name)
        if is_need and is_vague and self.tags.kinds:
            target = replace(target, name=self.tags.kinds[0][0], kinds=self.tags.kinds)
        adjectives = (
            f"not {word.text}" if words[run[-1]].negated else word.text
            for run in looks
            for word in (words[place] for place in run)
            if word.text.isalpha() and word.text not in ("not", "non", "no")
        )
        extra = list(target.adjectives) if head else []
        return replace(target, adjectives=tuple(dict.fromkeys([*extra, *adjectives]))), extra

    def _mention(self, run: range) -> Mention:
        words, lexicon = self.tags.words, self.lexicon
        texts = self._words(run)
        if "of" in texts[1:] and not self._is_a_name(texts):  # "a bottle of wine" is a bottle
            whole = run.start + texts.index("of", 1)
            words = [
                *words[: whole - 1],
                words[run[-1]]._replace(text=words[whole - 1].text),
                *words[whole:],
            ]
            run = range(run.start, whole)
        last = words[run[-1]]
        # The longest known name that ends here, or else just after: the network may miss a word.
        is_a_verb = {w.text for w in words[run.stop + 1 : run.stop + 2]} & {"a", "an", "the"}
        stop = min(run.stop + (not is_a_verb), len(words))
        near = range(max(min(run.start, run.stop - 3), 0), stop)
        named = [
            (among.start + span.start, name)
            for among in (near, run)
            for span, name in lexicon.find(self._words(among), self.labels)
            if run[-1] - among.start in span
        ]
        start, name = named[0] if named else (run.start, noun_key(" ".join(self._words(run))))
        if last.text in SPEAKER:
            name = SPEAKER_NAME
        elif last.text in PRONOUNS - {"one", "ones"}:
            name = EARLIER_NAME
        # Only a thing that could be found can rule out what is no part of it.
        is_unknown_whole = last.relation == Relation.PART_OF and not named
        first = run.start
        while not last.is_target and first and words[first - 1].role == Role.ANCHOR_ADJECTIVE:
            first -= 1
        return Mention(
            "thing" if name in ANYTHING or name in ("one", "") else name,
            is_plural(last.text),
            Relation.NEAR if is_unknown_whole and not kind_of_room(name) else last.relation,
            last.nested and not last.is_target,
            last.negated and not last.is_target,
            tuple(self._words(range(first, start))),
            self._typed(run),
        )

    def _is_a_name(self, words: list[str]) -> bool:
        return any(span.stop == len(words) for span, _ in self.lexicon.find(words, self.labels))

    def _around(self, measure: range) -> set[int]:
        """Return a measure's words, with those that only lead up to it or name its dimension."""
        words, start, stop = self.tags.words, measure.start, measure.stop

        def is_idle(place: int) -> bool:
            return words[place].text in _AROUND_A_MEASURE and words[place].role == Role.OTHER

        while start and is_idle(start - 1):
            start -= 1
        while (
            stop < len(words) and is_idle(stop) and words[stop].text not in ("the", "to", "in", "a")
        ):
            stop += 1
        return set(range(start, stop))

    def _phrase(self, places: list[int]) -> Phrase:
        words = [self.tags.words[place] for place in places]
        is_whole = len(words) == len(self.tags.words)
        states = self.tags.states if is_whole else self.tagger.states([w.text for w in words])
        return Phrase(states, np.array([(0, 0, 0), *map(_as_numbers, words)]))

    def _words(self, run: range) -> list[str]:
        return [self.tags.words[place].text for place in run]

    def _typed(self, run: range) -> str:
        return self.text[self.spans[run.start][0] : self.spans[run[-1]][1]]


def _as_view(thing: Mention) -> Mention:
    is_faced = thing.relation == Relation.FACING
    return replace(thing, relation=Relation.SEEN_FACING if is_faced else Relation.SEEN_FROM)


def _is_unseen(adjective: str) -> bool:
    """Whether a box and its colour cannot tell it."""
    return (
        adjective.isalpha() and adjective not in _KNOWN_ADJECTIVES and not ordinal_rank([adjective])
    )


def _as_numbers(word: Word) -> tuple[int, int, int]:
    is_noun = word.role == Role.NOUN
    flags = (word.nested and is_noun) + 2 * (word.negated and word.role != Role.OTHER)
    return word.role, RELATIONS.index(word.relation) * is_noun, 4 if word.is_target else flags


def _nearest(run: range, nouns: list[range], *, after: bool) -> int:
    """Return which noun is nearest to some words, on the usual side if there is one; else -1."""
    apart = [(noun.start - run.start) * (1 if after else -1) for noun in nouns]
    return min(range(len(nouns)), key=lambda n: (apart[n] < 0, abs(apart[n])), default=-1)
