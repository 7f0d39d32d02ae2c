"""Words as the encoder's pieces, and the repair of typos."""

from collections.abc import Container, Sequence

import numpy as np
from tokenizers.models import WordPiece

from pruneground.geometry.arrays import Ints
from pruneground.language.words import singular

_MOST_PIECES = 4  # of one word


class Vocabulary:
    """The encoder's pieces, and the words that the parser was trained on, commonest first."""

    def __init__(self, pieces: Sequence[str], familiar: Sequence[str]) -> None:
        self._numbers = dict(zip(pieces, range(len(pieces)), strict=True))
        self._familiar = dict.fromkeys(familiar)
        self._splitter: WordPiece | None = None

    def pieces(self, words: Sequence[str]) -> tuple[Ints, Ints]:
        """Return a sentence's pieces, and where it and then each word starts among them."""
        split = [self._split(word) for word in ("[CLS]", *words, "[SEP]")]
        starts = np.cumsum([0, *map(len, split[:-2])])
        return np.array([piece for word in split for piece in word]), starts

    def _split(self, word: str) -> list[int]:
        if word in self._numbers:
            return [self._numbers[word]]
        self._splitter = self._splitter or WordPiece(self._numbers, unk_token="[UNK]")
        return [piece.id for piece in self._splitter.tokenize(word)][:_MOST_PIECES]

    def correct(self, word: str, also_known: Container[str] = ()) -> str:
        """Return a real word as it is, and a misspelt one as the closest familiar word."""
        known = (self._numbers, self._familiar, also_known)
        if not word.isalpha() or any(f in own for f in (word, singular(word)) for own in known):
            return word
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        allowed = 2 if len(word) >= 8 else 1
        close = process.extract(
            word, list(self._familiar), scorer=OSA.distance, score_cutoff=allowed, limit=None
        )
        # One slip turns a short word into too many others, so only swapped letters count there.
        return next((g for g, *_ in close if len(word) > 3 or sorted(g) == sorted(word)), word)
