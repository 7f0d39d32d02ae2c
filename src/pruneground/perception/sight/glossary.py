"""The names among which SigLIP chooses for a photograph, so that any other noun has rivals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, softmax

SHARPNESS = 117.0  # SigLIP's own, which turns similarities into logits
_SIGHT_WEIGHT, _SHAPE_WEIGHT = 0.9, 0.6
_UNSUSPECTED = 0.002  # the chance of a name that the detector did not think of


class Glossary(NamedTuple):
    """What `glossary.npz` holds: names, and (names, width) their phrases, encoded."""

    names: tuple[str, ...]
    vectors: Floats

    @classmethod
    def read(cls, path: Path) -> Glossary:
        with np.load(path) as file:
            return cls(tuple(file["names"].tolist()), file["vectors"].astype(np.float32))

    def with_names(self, names: Sequence[str], vectors: Floats) -> Glossary:
        return Glossary((*self.names, *names), np.vstack([self.vectors, *vectors]))

    def chances(self, picture: Floats, by_shape: Mapping[str, float]) -> Floats:
        """Return each name's chance, from a photograph and from the detector's chances."""
        shape = np.log([by_shape.get(name, 0) + _UNSUSPECTED for name in self.names])
        return softmax(self.vectors @ picture * SHARPNESS * _SIGHT_WEIGHT + shape * _SHAPE_WEIGHT)
