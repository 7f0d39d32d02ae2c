"""Put right the tags that rules settle better than the network: measures, contents and parts."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from pruneground.language.areas import kind_of_room
from pruneground.language.measures import COMPARING, is_number, is_unit
from pruneground.language.relations import Relation
from pruneground.language.tags import MEASURES, Role, Word
from pruneground.language.words import is_plural, singular

_DIMENSIONS = {
    word: role
    for role, words in {
        Role.LENGTH: "long longer",
        Role.WIDTH: "wide wider narrower",
        Role.HEIGHT: "tall taller",
    }.items()
    for word in words.split()
}
_PARTS = frozenset("door drawer window seat shelf rack".split())
_SIDES = frozenset("top bottom side back front corner end middle centre center surface".split())
_IDLE = frozenset("unit section piece set area structure".split())
_OF_A_SIDE = frozenset("left right far near upper lower hand very other".split())
_ARTICLES = frozenset("the a my our this that".split())


def mended(words: list[Word], is_a_name: Callable[[list[str]], bool]) -> list[Word]:
    """Return the words with better tags. `is_a_name` says whether some words are one known name."""
    words = list(words)
    for place, (letter, after) in enumerate(pairwise(words)):
        if len(letter.text) == 1 and after.text in ("shape", "shaped"):  # "an L" is no litre
            words[place] = Word(letter.text, Role.UNCHECKABLE, segment=letter.segment)
            if place and words[place - 1].role in MEASURES:
                words[place - 1] = Word(words[place - 1].text, segment=letter.segment)
    for span in [*_measures(words)]:
        _as_one_measure(words, span)
    for head in [n for n, word in enumerate(words) if word.is_target and n]:
        _holder_as_head(words, head, is_a_name)
        _whole_as_anchor(words, head, is_a_name)
        _side_as_uncheckable(words, head)
        _name_as_head(words, head, is_a_name)
    return words


def _measures(words: list[Word]) -> Iterator[range]:
    """Yield each run of measuring words, grown to take in its number, unit and comparison."""
    marked = [word.role in MEASURES for word in words]
    for place in range(len(words) - 1, 0, -1):
        before, word = words[place - 1 : place + 1]
        if is_number(before.text) and is_unit(word.text) and not _is_spoken_for(word):
            # "In" is rarely inches.
            marked[place - 1 : place + 1] = [word.text != "in" or marked[place]] * 2
        elif marked[place] and (before.text in COMPARING or is_number(before.text)):
            marked[place - 1] = not before.is_target
    start = None
    for place, is_marked in enumerate([*marked, False]):
        if start is not None and (not is_marked or _starts_anew(words, start, place)):
            yield range(start, place)
            start = None
        if is_marked and start is None:
            start = place


def _is_spoken_for(word: Word) -> bool:
    return word.is_target or (len(word.text) == 1 and word.role == Role.UNCHECKABLE)


def _starts_anew(words: list[Word], start: int, place: int) -> bool:
    """Whether a second measure begins, as in "1 m long 2 m from the door"."""
    is_whole = any(is_unit(word.text) for word in words[start:place])
    return is_whole and words[place - 1].text in {*_DIMENSIONS, "high", "away"}


def _as_one_measure(words: list[Word], span: range) -> None:
    own = words[span.start : span.stop]
    votes = Counter(word.role for word in own if word.role in MEASURES)
    stated = (_DIMENSIONS.get(word.text) for word in words[span.start : span.stop + 1])
    role = next(filter(None, stated), max(votes, key=votes.__getitem__, default=Role.UNCHECKABLE))
    words[span.start : span.stop] = [
        word._replace(role=role, continues=n > 0, segment=own[-1].segment)
        for n, word in enumerate(own)
    ]


def _holder_as_head(words: list[Word], head: int, is_a_name: Callable[[list[str]], bool]) -> None:
    """Take "a bottle of wine" for a bottle, as no scan shows wine."""
    holder, link, contents = words[max(head - 2, 0)], words[head - 1], words[head]
    is_held = link.text == "of" and holder.role == Role.NOUN
    if is_held and is_a_name([holder.text]) and not is_a_name([contents.text]):
        unseen = (
            Word(w.text, Role.UNCHECKABLE, segment=contents.segment) for w in (link, contents)
        )
        words[head - 2 : head + 1] = [contents._replace(text=holder.text), *unseen]


def _whole_as_anchor(words: list[Word], head: int, is_a_name: Callable[[list[str]], bool]) -> None:
    """Take "the fridge door" for a part of the fridge, and not for any door."""
    whole, part = words[head - 1 : head + 1]
    is_compound = whole.role == Role.NOUN and singular(part.text) in _PARTS
    is_a_thing = is_compound and is_a_name([whole.text]) and not kind_of_room(whole.text)
    if is_a_thing and not is_a_name([whole.text, part.text]):
        whole = whole._replace(relation=Relation.PART_OF, nested=False, negated=False)
        words[head - 1 : head + 1] = [whole, part._replace(continues=False)]


def _name_as_head(words: list[Word], head: int, is_a_name: Callable[[list[str]], bool]) -> None:
    """Take "the cabinet unit" for a cabinet, and "the table top" for a table."""
    name, last = words[head - 1 : head + 1]
    is_idle = last.is_target and singular(last.text) in _IDLE | _SIDES and name.role == Role.NOUN
    is_a_thing = is_idle and is_a_name([name.text]) and not kind_of_room(name.text)
    if is_a_thing and not is_a_name([name.text, last.text]):
        words[head - 1 : head + 1] = [
            last._replace(text=name.text, continues=name.continues),
            Word(last.text, Role.UNCHECKABLE, segment=last.segment),
        ]


def _side_as_uncheckable(words: list[Word], head: int) -> None:
    """Answer "the left side of the couch" with the whole, and own up to that."""
    texts, segment = [word.text for word in words], words[head].segment
    start = head
    while start and words[start - 1].role in (Role.NOUN, Role.ADJECTIVE):
        start -= 1
    side = start - 3
    if side < 1 or texts[side] not in _SIDES or texts[side + 1] != "of" or is_plural(texts[head]):
        return
    first = side
    while first > 1 and texts[first - 1] in _OF_A_SIDE:
        first -= 1
    if {texts[first - 1], texts[side + 2]} <= _ARTICLES:
        words[first : side + 1] = [
            Word(text, Role.UNCHECKABLE, segment=segment) for text in texts[first : side + 1]
        ]
