"""Which floor of a building a phrase means."""

from pruneground.language.measures import read_number
from pruneground.language.words import ORDINALS, tokenize

_LOWEST = frozenset("ground downstairs lower lowest bottom basement cellar main down".split())
_HIGHEST = frozenset("top upstairs upper highest attic loft up".split())


def storey_meant(phrase: str, count: int) -> int | None:
    """Return the floor, counted from 0, unless a scan of `count` floors cannot tell.

    The lowest is "level 1", "the first floor" and "the ground floor" alike.
    """
    words = tokenize(phrase)
    number = next((ORDINALS.index(w) + 1 for w in words if w in ORDINALS), read_number(words))
    if number is None:
        number = count if _HIGHEST & {*words} else 1 if _LOWEST & {*words} else count + 1
    return max(int(number) - 1, 0) if count > 1 and number <= count else None
