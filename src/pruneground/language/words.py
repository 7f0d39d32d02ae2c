"""Split text into words, and bring nouns to one form."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from pruneground.base.errors import InputError

MAX_CHARACTERS = 1000
_TOKEN = re.compile(r"n't|'s\b|[^\W\d_]+(?=n't)|\d+(?:st|nd|rd|th)?|[^\W\d_]+|[.,;:!?()]")
_PUNCTUATION = {";": ".", "!": ".", "?": ".", ":": ",", "(": ",", ")": ","}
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


def tokenize(text: str) -> list[str]:
    """Return lower-case words without accents, and the commas and full stops between them."""
    text = unicodedata.normalize("NFKD", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    text = "".join(c for c in text if not unicodedata.combining(c)).casefold()
    return [_PUNCTUATION.get(t) or _SPELT_OUT.get(t, t) for t in _TOKEN.findall(text)]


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
