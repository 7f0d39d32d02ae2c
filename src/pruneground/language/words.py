"""Split text into words, and bring nouns to one form."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pruneground.base.errors import InputError

MAX_CHARACTERS = 1000
_TOKEN = re.compile(
    r"n't|'s\b|(?<![^\W\d])(?:[cm]?m|ft)\^?[23²³](?![\d.,]\d|\d)|[^\W\d_½¼¾]+(?=n't)"
    r"|\d+/\d+|[½¼¾]|\d+(?:st|nd|rd|th)\b|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+"
    r"|(?<=\d)(?:''|['\"\N{PRIME}\N{DOUBLE PRIME}]|\s?[-\N{EN DASH}](?=\s?\d))"
    r"|(?:[^\W\d_½¼¾]|[\u0300-\u036f])+|[<>~](?==?\s?\.?\d)|[.,;:!?()\N{MULTIPLICATION SIGN}]",
    re.IGNORECASE,
)
_SIGNS = {
    **{";": ".", "!": ".", "?": ".", ":": ",", "(": ",", ")": ",", "<": "under", ">": "over"},
    **{"'": "feet", '"': "inches", "''": "inches", "-": "to", "~": "about"},
    **{"\N{PRIME}": "feet", "\N{PRIME}" * 2: "inches", "\N{EN DASH}": "to"},
    "\N{MULTIPLICATION SIGN}": "x",
}
NUMBERS = "one two three four five six seven eight nine ten".split()
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_SPELT_OUT = {
    "n't": "not",
    **{str(n): word for n, word in enumerate(NUMBERS, 1)},
    **{
        f"{n}{suffix}": word
        for n, word in enumerate(ORDINALS, 1)
        for suffix in ("st", "nd", "rd", "th")
    },
}
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "mice": "mouse", "feet": "foot"}
_NO_SINGULAR = frozenset({"clothes", "stairs", "blinds", "shorts", "pants", "headphones", "canvas"})


def check_sentence(text: str) -> None:
    """Refuse text that is too long or has no words."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the sentence is longer than {MAX_CHARACTERS:,} characters")
    if not any(word.isalpha() for word in tokenize(text)):
        raise InputError('the sentence has no words; try one like "the chair by the window"')


class Token(NamedTuple):
    """A word in lower case and without accents, and where it stands in the text."""

    word: str
    start: int
    end: int


def tokens(text: str) -> list[Token]:
    """Return the words and numbers, and the commas and full stops between them."""
    found = _TOKEN.finditer(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return [Token(word, *own.span()) for own in found if (word := _plain(own[0]))]


def tokenize(text: str) -> list[str]:
    """Return just the words of `tokens`."""
    return [token.word for token in tokens(text)]


@lru_cache(maxsize=65536)
def _plain(typed: str) -> str:
    parts = unicodedata.normalize("NFKD", typed.strip().replace("^", ""))
    word = "".join(c for c in parts if not unicodedata.combining(c)).casefold()
    return _SIGNS.get(word) or _SPELT_OUT.get(word, word.replace("\N{FRACTION SLASH}", "/"))


def ordinal_rank(words: Sequence[str]) -> int:
    """Return how many rivals come before the thing meant: 1 if the words say "second"."""
    return next((ORDINALS.index(word) for word in words if word in ORDINALS), 0)


@lru_cache(maxsize=65536)
def singular(word: str) -> str:
    """Return a noun's singular."""
    if word in _NO_SINGULAR or len(word) < 3 or word.endswith(("ss", "us", "is")):
        return word
    for plural, ending in (("ies", "y"), ("lves", "lf"), ("knives", "knife")):
        if word.endswith(plural):
            return word.removesuffix(plural) + ending
    if word.endswith(("ches", "shes", "xes", "sses")):
        return word[:-2]
    return _IRREGULAR.get(word, word.removesuffix("s"))


def is_plural(name: str) -> bool:
    """Whether a name's last word is a plural."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return bool(words) and singular(words[-1]) != words[-1]


@lru_cache(maxsize=65536)
def noun_key(name: str) -> str:
    """Return the spelling that names are looked up by: "Office_Chairs 2" is "office chair"."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    name = re.sub(r"[\W\d_]+$", "", name) or name
    return " ".join(singular(word) for word in tokenize(name) if word.isalnum())
