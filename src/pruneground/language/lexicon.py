"""Which words name things, and how well each name fits each label."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.synonyms import ANYTHING, GROUPS, HEADS, LOOKS, LOOSE, SYNONYMS
from pruneground.language.words import is_plural, noun_key, singular, tokenize

_LONGEST_NAME = 5  # words
_SYNONYM = 0.9
_NARROWER = 0.6  # "chair" for an office chair
_BROADER = 0.25  # "office chair" for a chair, or "desk" for a table
_DESCRIBED = 0.7  # of its last word's fit: "plastic bin" for any bin
_SIBLING = 0.25  # of its last word's fit: "coffee table" for an end table

_VAGUE = ("device", "equipment", "machine", "unit", "surface", "structure")
_USUAL_NAME = {noun_key(other): name for name, others in SYNONYMS.items() for other in others}


def usual_name(key: str) -> str:
    """Return the name that stands for all of a noun's synonyms."""
    return _USUAL_NAME.get(key, key)


class Lexicon:
    """Names, in `noun_key` form.

    Args:
        names: The labels of the training objects.
        confusions: For a name, the other labels that people call by it, with fits from 0 to 1.
        shares: For each common label, its share of the training objects.
    """

    def __init__(
        self,
        names: Iterable[str],
        confusions: Mapping[str, Mapping[str, float]],
        shares: Mapping[str, float] | None = None,
    ) -> None:
        self.names = sorted({*names, *SYNONYMS, *_USUAL_NAME, *GROUPS, *HEADS, *ANYTHING})
        self.confusions, self.shares = confusions, shares or {}
        self._by_letters = _by_letters(tuple(self.names))
        self.fits = lru_cache(maxsize=4096)(self._fits)
        self.share = lru_cache(maxsize=4096)(self._share)
        self.fit = lru_cache(maxsize=2**18)(self._fit)

    def find(
        self, words: Sequence[str], labels: tuple[str, ...] = ()
    ) -> Iterator[tuple[range, str]]:
        """Yield the longest names in a sentence. A scene's own `labels` count as names too."""
        own = _by_letters(labels)
        stems = [singular(word) for word in words]
        start = 0
        while start < len(stems):
            for stop in range(min(start + _LONGEST_NAME, len(stems)), start, -1):
                letters = "".join(stems[start:stop])
                name = self._by_letters.get(letters) or own.get(letters)
                # "Book shelf" is a bookshelf, but "cart on" is no carton.
                if name and (
                    stop - start == 1 or " " in name or min(map(len, stems[start:stop])) > 2
                ):
                    yield range(start, stop), name
                    start = stop - 1
                    break
            start += 1

    def is_vague(self, name: str) -> bool:
        """Whether a name leaves the kind open, as "appliance" and "place" do."""
        return name in GROUPS or name in _VAGUE or name.replace(" ", "") not in self._by_letters

    def noun_in(self, phrase: str, labels: tuple[str, ...] = ()) -> str:
        """Return the name in a phrase: "coffee table" in "black coffee table"."""
        found = [name for _, name in self.find(tokenize(phrase), labels)]
        return found[-1] if found else noun_key(phrase).rpartition(" ")[2]

    def _share(self, name: str) -> float:
        """Return the share of all objects that are of the common kinds that the name fits."""
        fits = self.fits(name, tuple(self.shares))[:, 0]
        return float(fits @ list(self.shares.values()))

    def _fits(self, name: str, labels: tuple[str, ...], plural: bool = False) -> Floats:
        """Return (labels, 3): how well the name fits, if it is that label, and if in its number."""
        keys = [self._by_letters.get(key.replace(" ", ""), key) for key in map(noun_key, labels)]
        fits = [
            (self.fit(name, key), name == key, name == key and is_plural(label) == plural)
            for key, label in zip(keys, labels, strict=True)
        ]
        return np.array(fits, float).reshape(-1, 3)

    def _fit(self, name: str, label: str) -> float:
        """Return from 0 to 1 how well a name fits a label."""
        if name in ANYTHING:
            return float(label not in STRUCTURE)
        if name == label:
            return 1.0
        usual, usual_label = usual_name(name), usual_name(label)
        if usual == usual_label:
            return _SYNONYM
        fit = self.confusions.get(usual, {}).get(usual_label, 0.0)
        narrower = any(
            f" {b}".endswith(f" {a}") for a in (name, usual) for b in (label, usual_label)
        )
        if narrower or usual_label in GROUPS.get(usual, ()):
            return max(fit, _NARROWER)
        first, _, head = name.rpartition(" ")
        if first in LOOKS:
            return max(fit, _DESCRIBED * self.fit(head, label))
        broader = any(a.endswith(f" {b}") for a in (name, usual) for b in (label, usual_label))
        if broader or usual in GROUPS.get(usual_label, ()) or usual_label in LOOSE.get(usual, ()):
            return max(fit, _BROADER)
        return max(fit, _SIBLING * self.fit(head, label)) if first else fit


@lru_cache(maxsize=4096)
def _by_letters(labels: tuple[str, ...]) -> dict[str, str]:
    """Index names without their spaces, so that "trashcan" and "night stand" are found."""
    # Of two spellings, the one that the tables of names use comes last, and so wins.
    keys = sorted(
        map(noun_key, labels), key=lambda k: (k in SYNONYMS or k in _USUAL_NAME, " " in k)
    )
    return {key.replace(" ", ""): key for key in keys if key}
