"""Read requests for a place and not a thing: "an empty spot on the table"."""

import re
from collections.abc import Callable
from dataclasses import replace

from pruneground.language.description import Parse, Spot
from pruneground.language.measures import is_number, is_unit, read_measure
from pruneground.language.relations import Relation
from pruneground.language.tags import Role
from pruneground.language.words import Token, tokens

_PLACES = "spot space place area patch somewhere floor ground room"
_RELATIONS = {
    Relation.LEFT: "(?:(?:to|on|at) the )?left(?: side)? of",
    Relation.RIGHT: "(?:(?:to|on|at) the )?right(?: side)? of",
    Relation.FRONT: "in front of",
    Relation.BEHIND: "behind",
    Relation.NEAR: "next to|beside|by|near|close to|around",
    Relation.UNDER: "under|underneath|beneath",
    Relation.BETWEEN: "(?:in )?between",
    Relation.ON: "on top of|on|upon",
}
_FREE = r"(?: (?:free|empty|clear|open|left(?! of| side)|that is|which is|right|just|directly))*?"
_ASKED = re.compile(
    rf"\b(?P<head>{_PLACES.replace(' ', '|')}){_FREE}(?P<floor> (?:on|of) the (?:floor|ground))?"
    rf"(?:{_FREE} (?P<relation>{'|'.join(_RELATIONS.values())}) (?P<anchor>[^,.]+)|(?(floor)|$^))"
)
_LEAD = re.compile(
    r"(please )?(\w+ (over )?to |find |show me |where is )?(the|an?|some) ((free|empty|clear) )?"
)
_LEADING = "for of a an the my our this about at least enough big large with to fit".split()


def with_spot(parse: Parse, parsed: Callable[[str], Parse]) -> Parse:
    """Mark the thing asked for, or the destination, if it is a place."""
    if not re.search(_PLACES.replace(" ", "|"), parse.text, re.IGNORECASE) or not parse.is_english:
        return parse
    asked = parse.destination or parse
    head, (kept, size) = asked.target.typed.lower().split(), _without_size(tokens(parse.text))
    plain = " ".join(token.word for token in kept)
    # In "room for a 40 cm tray on the table", the tray passes for the thing asked for.
    is_for = size is not None and re.search(r"\b(for|fit)\b", parse.text, re.IGNORECASE)
    each = (
        o
        for o in _ASKED.finditer(plain)
        if o["head"] in head or is_for or _LEAD.fullmatch(plain[: o.start()])
    )
    found = next(each, None)
    if (
        found is None
        or asked.target.kinds
        or (found["head"] == "room" and _is_a_room(plain[: found.start()]))
    ):
        return parse
    is_floor = found["floor"] or found["head"] in ("floor", "ground")
    said = found["relation"] or "on"
    relation = next(own for own, words in _RELATIONS.items() if re.fullmatch(words, said))
    phrases = ["the floor"]
    if found["anchor"]:
        first, last = (plain[:end].count(" ") for end in found.span("anchor"))
        last -= found["anchor"].endswith(" ")
        phrases = [" ".join(parse.text[own.start : own.end] for own in kept[first : last + 1])]
    if relation == Relation.BETWEEN:
        phrases = re.split(" and ", phrases[0], maxsplit=1, flags=re.IGNORECASE)
    if not all(any(map(str.isalpha, own)) for own in phrases):
        return parse
    is_on_a_thing = relation == Relation.ON and found["anchor"]
    if (relation == Relation.BETWEEN and len(phrases) < 2) or (is_floor and is_on_a_thing):
        return parse
    spot = Spot(relation, tuple(map(parsed, phrases)), size)
    if parse.destination:
        return replace(parse, destination=replace(parse.destination, spot=spot))
    return replace(parse, spot=spot)


def _is_a_room(before: str) -> bool:
    """ "Is there room" asks for a place, and "the room" does not."""
    return not re.search(r"(^|\b(there|enough|some|any|find|make|free|need) )$", before)


def _without_size(words: list[Token]) -> tuple[list[Token], tuple[float, float] | None]:
    """Take out a size that is the place's own: one before its noun, or after "for" or "of"."""
    plain = [token.word for token in words]
    units = [n for n in range(1, len(plain)) if is_number(plain[n - 1]) and is_unit(plain[n])]
    if not units:
        return words, None
    start, stop = units[0] - 1, units[0] + 1
    while start > 1 and plain[start - 1] in ("by", "x") and is_number(plain[start - 2]):
        start -= 2
    if plain[stop : stop + 1] in (["by"], ["x"]) and stop + 2 in units:
        stop += 3
    measure, lead = read_measure(plain[start:stop], Role.LENGTH), start
    while lead and plain[lead - 1] in _LEADING:
        lead -= 1
    is_before_noun = not {*plain[:start]} & {*_PLACES.split()}
    if measure is None or not (is_before_noun or {*plain[lead:start]} & {"for", "of", "fit"}):
        return words, None
    # The noun of "for a 30 cm box" goes too.
    while not is_before_noun and stop < len(plain) and plain[stop].isalpha():
        if re.match(rf"({'|'.join(_RELATIONS.values())})\b", " ".join(plain[stop:])):
            break
        stop += 1
    sides = (measure.low, *measure.others, measure.low)
    return words[: start if is_before_noun else lead] + words[stop:], (sides[0], sides[1])
