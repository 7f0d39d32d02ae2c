"""Turn the evidence about candidates into chances, with weights fitted on held-out rooms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, sigmoid, softmax
from pruneground.geometry.layout import Layout
from pruneground.language.description import Parse
from pruneground.language.kinds import Kinds


class Evidence(NamedTuple):
    """What each of the calibrator's answers is linear in.

    Attributes:
        choice: (K, F) for which candidate is meant, if one is.
        present: (F,) for whether one is.
        of_the_kind: (K, F) for whether each is what the target is called.
        fitting: (K, F) for whether the rest of the sentence is true of each.
    """

    choice: Floats
    present: Floats
    of_the_kind: Floats
    fitting: Floats


def evidence(
    choice: Floats,
    truth: Floats,
    candidates: Layout,
    parse: Parse,
    naming: Kinds,
    *,
    is_given: bool,
) -> Evidence:
    """Gather the scorer's two logits for some candidates, and how surely each is of the kind."""
    kinds, sure = (own(candidates, parse.target) for own in (naming.chances, naming.sureness))
    logs, one = choice - np.logaddexp.reduce(choice), np.ones(len(choice))
    has_conditions, brevity = float(parse.has_conditions), 6 / (len(parse.phrase.tags) + 5)
    named, common = np.log(kinds + 1e-3), np.log(naming.lexicon.share(parse.target_name) + 1e-3) + 5
    true = -np.logaddexp(0, -truth) * has_conditions
    best, weights = named.max(), np.exp(logs)
    # Any lump gets some chance of being a chair, but a label that the user gave is sure.
    doubt, truest = 1 - sure.max(), (true + (named - best) / 2).max()
    present = [1, is_given, has_conditions, brevity * has_conditions, common * doubt]
    present += [best, best * brevity, best * is_given, kinds.max(), doubt, doubt < 0.01]
    present += [np.log(weights @ kinds + 1e-3) - best, truest, truest * brevity, truest * doubt]
    choosing = [own * factor for own in (logs, named) for factor in (1, brevity, has_conditions)]
    return Evidence(
        np.column_stack([*choosing, true, np.log(candidates.scores + 0.01)]),
        np.array(present),
        np.column_stack(
            [one, one * is_given, named, named - best, kinds, sure, common * (1 - sure)]
        ),
        np.column_stack([one, truth, truth - truth[(truth + 3 * (named - best)).argmax()]]),
    )


class Calibrator:
    def __init__(self, weights: Mapping[str, Sequence[float]]) -> None:
        self._weights = Evidence(*(np.array(weights[name]) for name in Evidence._fields))

    def chances(self, seen: Evidence) -> Evidence:
        """Return the chance of each of the things that the evidence is for."""
        choice, *others = (own @ weights for own, weights in zip(seen, self._weights, strict=True))
        return Evidence(softmax(choice), *map(sigmoid, others))
