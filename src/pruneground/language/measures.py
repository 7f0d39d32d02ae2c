"""Measures as people say them: "about six feet", "under 1,5 m", "two to three square metres"."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from pruneground.geometry.arrays import Floats, sigmoid
from pruneground.language.tags import Role
from pruneground.language.words import NUMBERS

_WORDS = {
    **{word: n for n, word in enumerate(NUMBERS, 1)},
    **{w: n for n, w in enumerate("eleven twelve thirteen fourteen fifteen".split(), 11)},
    **{w: n for n, w in enumerate("sixteen seventeen eighteen nineteen".split(), 16)},
    **{w: 10 * n for n, w in enumerate("twenty thirty forty fifty sixty".split(), 2)},
    **{"seventy": 70, "eighty": 80, "ninety": 90, "zero": 0, "couple": 2, "both": 2, "dozen": 12},
}
_SHARES = {"half": 0.5, "quarter": 0.25, "quarters": 0.25, "third": 1 / 3, "thirds": 1 / 3}
_UNITS = {
    r"m|met(er|re)s?|mtrs?": 1.0,
    r"cms?|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"dm|decimet(er|re)s?": 0.1,
    r"ft|feet|foot": 0.3048,
    r"in|inch(es)?": 0.0254,
    r"yds?|yards?": 0.9144,
    r"steps?|paces?": 0.75,
}
_VOLUMES = {r"l|lit(er|re)s?": 1e-3, r"ml|millilit(er|re)s?": 1e-6, r"gal(lons?)?": 3.785e-3}
_LESS = r"less|under|below|within|most|max\w*|up to|(short|small|low|narrow|clos|near|thinn)er"
_MORE = r"more|over|above|beyond|least|min\w*|exceed\w*|plus"
_MORE += r"|(tall|high|long|larg|wid|bigg|great|farth|furth|deep|thick)er"
COMPARING = frozenset("than less more under over within least most about around".split())
_NEARLY = r"just|slightly|little|bit|barely|nearly|almost"
_SPREAD, _LEAST_SPREAD = 0.12, 0.03  # of "about": a share, and metres
_BLUR = 0.015  # of a bound


@dataclass(frozen=True)
class Measure:
    """A stated value, or range, in metres or their square or cube.

    Attributes:
        low: Equal to `high` for "about".
        others: The further sides of "2 by 1 m".
    """

    of: Role
    low: float
    high: float
    others: tuple[float, ...] = ()

    def fit(self, values: Floats) -> Floats:
        """Return from 0 to 1 how well each value agrees."""
        power = {Role.AREA: 2, Role.VOLUME: 3}.get(self.of, 1)
        values, low, high = (np.maximum(v, 0) ** (1 / power) for v in (values, self.low, self.high))
        if low == high:
            return 1 / (1 + ((values - low) / (_SPREAD * low + _LEAST_SPREAD)) ** 2 / 4) ** 4
        blur = _BLUR * (values + 0.2)
        return sigmoid((values - low) / blur + 1 + 9 * (low == 0)) * sigmoid(
            (high - values) / blur + 1
        )


def read_measure(words: Sequence[str], of: Role) -> Measure | None:
    """Return what the words say, or None if they state no number with a unit."""
    text, amounts = " ".join(words), _amounts(words)
    if not (units := [unit for _, unit in amounts if unit]):
        return None
    if re.search(r"\b(square|sq|squared|sqm|sqft|[a-z]+2)\b", text):
        of = Role.AREA
    if re.search(rf"\b(cubic|cu|cubed|[a-z]+3|{'|'.join(_VOLUMES)})\b", text):
        of = Role.VOLUME
    is_a_range = re.search(
        r"\b(between|to|or)\b", text.replace("up to", "").replace("close to", "")
    )
    is_sides = len(amounts) > 1 and re.search(r"\b(x|by)\b", text)
    power = 1 if is_sides else {Role.AREA: 2, Role.VOLUME: 3}.get(of, 1)
    values = [number * (unit or units[-1]) ** power for number, unit in amounts]
    if is_sides:
        longest, *others = sorted(values, reverse=True)
        return Measure(Role.SIZE, longest, longest, tuple(others))
    less, more = (bool(re.search(rf"\b({own})\b", text)) for own in (_LESS, _MORE))
    if len(values) > 1 and (is_a_range or (less and more)):
        return Measure(of, min(values), max(values))
    if len(amounts) > 1 and not amounts[-1][1]:  # "six foot two", "one metre twenty"
        values[-1] = amounts[-1][0] * (0.0254 if units[-1] == 0.3048 else 0.01)
    value = sum(values)
    if less == more or re.search(rf"\b({_NEARLY})\b", text):
        return Measure(of, value := value * (1 + 0.05 * (more - less)), value)
    is_upper_bound = less != bool(re.search(r"\b(no|not)\b", text))
    return Measure(of, 0, value) if is_upper_bound else Measure(of, value, np.inf)


def read_number(words: Sequence[str]) -> float | None:
    """Return the first number among the words."""
    return next((number for number, _ in _amounts(words)), None)


def is_number(word: str) -> bool:
    return word in _WORDS or word in _SHARES or word[0].isdigit()


def is_unit(word: str) -> bool:
    return bool(_unit(word))


def _amounts(words: Sequence[str]) -> list[tuple[float, float]]:
    """Return each number with its unit's length in metres, which is 0 if it has none."""
    amounts: list[tuple[float, float]] = []
    number, place, text = None, 0.0, " ".join(words)
    for word in re.sub(
        r"(?<=\w) and (a |one )?(?=half|quarter)|(?<=hundred) and ", " & ", text
    ).split():
        digits = _number(word)
        if word in _SHARES and number is None and amounts and place < 0:  # "a metre and a half"
            amounts[-1] = (amounts[-1][0] + _SHARES[word], amounts[-1][1])
        elif word in _SHARES:
            number = (number or 0) + _SHARES[word] if place < 0 else (number or 1) * _SHARES[word]
        elif word in ("point", "&"):
            place = 0.1 if word == "point" else -1
        elif word == "hundred":
            number = (number or 1) * 100
        elif digits is not None:
            number = (number or 0) + digits * (place if place > 0 else 1)
            place /= 10
        elif (unit := _unit(word)) and (number is not None or (not amounts and word != "in")):
            amounts.append((1 if number is None else number, unit))
            number, place = None, 0
        elif word in ("to", "and", "or", "x", "by", "but") and number is not None:
            amounts.append((number, 0))
            number, place = None, 0
    return amounts if number is None else [*amounts, (number, 0)]


def _number(word: str) -> float | None:
    if word in _WORDS:
        return _WORDS[word]
    plain = word.replace(",", "" if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", word) else ".")
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        return float(Fraction(plain))
    return None


@lru_cache(maxsize=4096)
def _unit(word: str) -> float:
    bare = word.rstrip("23").removeprefix("sq")
    units = _UNITS | {name: volume ** (1 / 3) for name, volume in _VOLUMES.items()}
    return next((metres for name, metres in units.items() if re.fullmatch(name, bare)), 0)
