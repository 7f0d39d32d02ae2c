"""Turn an example into the scorer's inputs, with the truth about each object that it sees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.language.description import Parse
from pruneground.language.kinds import Kinds
from pruneground.research.training.examples import Example
from pruneground.stages.builtin.inputs import scorer_inputs, weighed
from pruneground.stages.shortlist import Shortlist

_MOST_SEEN, _FEW = 26, 18  # fewer than in answering, as a batch is padded to its largest
_UNSURE = 0.15  # the weight of a rival as a counter-example, when a person might have meant it too


@dataclass(frozen=True)
class Lesson:
    """`known` are the labels that the scorer has a vector for."""

    example: Example
    parse: Parse
    kinds: Kinds
    known: tuple[str, ...]

    @cached_property
    def fits(self) -> Floats:
        fits = np.array([self.kinds.fits(self.example.layout, own) for own in self.parse.mentions])
        if self.example.is_unnamed:
            fits[0] = self.kinds.of_the_unnamed(self.example.layout)
        return fits

    @cached_property
    def shortlist(self) -> Shortlist:
        layout, viewpoint = self.example.layout, self.example.viewpoint
        speaker = viewpoint.position[:2] - layout.room.mean(axis=0) if viewpoint else None
        return Shortlist(
            layout, self.parse, self.fits[weighed(self.parse)[1:], :, 0], None, speaker, _FEW
        )

    @cached_property
    def targets(self) -> Ints:
        return self.shortlist.targets(self.fits[0, :, 0])

    def inputs(self, targets: Ints) -> tuple[Ints, dict[str, Any]]:
        """Return the rows that are seen, starting with these, and the network's inputs."""
        example = self.example
        rows = self.shortlist.around(targets)[
            : max(_MOST_SEEN - bool(example.viewpoint), len(targets))
        ]
        return rows, scorer_inputs(
            example.layout, rows, self.fits, self.parse, self.known, example.viewpoint
        )

    def taught(self) -> dict[str, Any] | None:
        """Return the inputs with the truth, unless the scorer would not see the answer."""
        example, targets, named = self.example, self.targets.copy(), self.fits[0, :, 0]
        is_left_out = len(example.answers) and not np.isin(example.answers, targets).any()
        if is_left_out and named[example.answers[0]] > 0.25 * named.max():  # one of a crowd
            targets[-1] = example.answers[0]
        rows, inputs = self.inputs(targets)
        if not (is_meant := np.isin(rows, example.answers)).any() and len(example.answers):
            return None
        of_the_kind = (named[rows] / (named.max() + 1e-6)) ** 2
        weights = np.where(is_meant, 1, of_the_kind * (1 if example.is_exact else _UNSURE))
        return inputs | {
            "truth": np.c_[is_meant, weights].astype(np.float32),
            "is_one": np.array([is_meant.any() and not example.wants_all]),
            "view": np.float32(np.zeros(2) if example.view is None else example.view),
        }
