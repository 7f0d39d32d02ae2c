"""Words as vectors, and the repair of typos."""

from __future__ import annotations

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.language.words import singular


class Vocabulary:
    """A dictionary with a vector for each word.

    Args:
        path: The file of word vectors.
        familiar: The words that the parser was trained on, commonest first.
    """

    def __init__(self, path: Path, familiar: Sequence[str]) -> None:
        with np.load(path) as arrays:
            self.words: list[str] = arrays["words"].tobytes().decode().split()
            self._vectors = np.pad(arrays["vectors"], ((1, 0), (0, 0)))
        self._rows = {word: row for row, word in enumerate(self.words, 1)}
        self.familiar = {word: number for number, word in enumerate(familiar, 1)}

    def inputs(self, words: Sequence[str]) -> dict[str, Any]:
        """Return each word's vector and its number among the familiar words; zeros if unknown."""
        rows = [self._rows.get(word) or self._rows.get(singular(word), 0) for word in words]
        return {
            "vectors": self._vectors[rows] / np.float32(32),
            "numbers": np.array([self.familiar.get(word, 0) for word in words], np.int64),
        }

    def correct(self, word: str, also_known: Container[str] = ()) -> str:
        """Return a real word as it is, and a misspelt one as the closest familiar word."""
        forms = (word, singular(word))
        if not word.isalpha() or any(f in self._rows or f in also_known for f in forms):
            return word
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        allowed = 2 if len(word) >= 8 else 1
        close = process.extract(
            word, list(self.familiar), scorer=OSA.distance, score_cutoff=allowed, limit=None
        )
        # One slip turns a short word into too many others, so only swapped letters count there.
        guesses = (
            g for g, *_ in close if g in self._rows and (len(word) > 3 or sorted(g) == sorted(word))
        )
        return next(guesses, word)
