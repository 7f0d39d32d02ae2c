"""Turn the evidence about candidates into chances, with weights fitted on held-out rooms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, sigmoid, softmax
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.description import Parse
from pruneground.language.kinds import Kinds

# Of a kind that the real rooms lack. The detector met it among the furniture models, so a small
# chance of it is no more telling than a small chance of a common kind.
_USUAL_SHARE = 0.01
_NEVER = (-9, 0, 0, 0, 0, 0, 0)  # for `unnamed`, in a model that was not fitted for it


class Evidence(NamedTuple):
    """What each of the calibrator's answers is linear in.

    Attributes:
        choice: (K, F) for which candidate is meant, if one is.
        there: (F,) for whether the room holds anything of the kind.
        holding: (F,) for whether, if so, the rest of the sentence is true of one.
        of_the_kind: (K, F) for whether each is what the target is called.
        fitting: (K, F) for whether the rest of the sentence is true of each.
        unnamed: (K, F) for whether each is meant, if only the rest of the sentence can tell.
    """

    choice: Floats
    there: Floats
    holding: Floats
    of_the_kind: Floats
    fitting: Floats
    unnamed: Floats


def unconditioned(fits: Floats) -> tuple[Floats, Floats]:
    """Return the logits for a bare name, which gives no reason to prefer one of its bearers."""
    return np.log(fits + 1e-9), np.zeros(len(fits))


def evidence(
    choice: Floats,
    truth: Floats,
    candidates: Layout,
    parse: Parse,
    naming: Kinds,
    fits: Floats,
    *,
    is_given: bool,
) -> Evidence:
    """Gather the scorer's two logits for some candidates, and how surely each is of the kind.

    `fits` is (mentions, N): how well each object in the room fits each noun.
    """
    kinds, sure = (own(candidates, parse.target) for own in (naming.chances, naming.sureness))
    logs, one = choice - np.logaddexp.reduce(choice), np.ones(len(choice))
    has_conditions, brevity = float(parse.has_conditions), 6 / (len(parse.phrase.tags) + 5)
    named, common = (
        np.log(kinds + 1e-3),
        np.log((naming.lexicon.share(parse.target_name) or _USUAL_SHARE) + 1e-3) + 5,
    )
    true = -np.logaddexp(0, -truth) * has_conditions
    best, weights = named.max(), np.exp(logs)
    # Any lump gets some chance of being a chair, but a label that the user gave is sure.
    doubt, truest = 1 - sure.max(), (true + (named - best) / 2).max()
    surest = (sure + kinds + 1e-6 * weights).argmax()
    rivalled = np.log(candidates.label_probabilities[surest].max())
    met, missed = _anchors_seen(parse, naming, fits)
    doubts = [1, is_given, common, has_conditions, 1 - brevity, met, missed, max(truest, -4)]
    doubts += [rivalled, np.log(candidates.scores[surest] + 0.01), best, best * is_given]
    holding = [1, is_given, brevity, doubt, truest, truest * brevity, truest * doubt]
    holding += [truest * is_given, np.log(weights @ kinds + 1e-3) - best]
    choosing = [own * factor for own in (logs, named) for factor in (1, brevity, has_conditions)]
    sizes = np.log(candidates.sides[:, 0] + 0.1)
    return Evidence(
        np.column_stack([*choosing, true, np.log(candidates.scores + 0.01)]),
        np.r_[1, doubt < 0.01, doubt * np.array(doubts)],
        np.array(holding),
        np.column_stack(
            [one, one * is_given, named, named - best, kinds, sure, common * (1 - sure)]
        ),
        np.column_stack([one, truth, truth - truth[(truth + 3 * (named - best)).argmax()]]),
        np.column_stack([one, logs, truth, *np.outer([brevity, met, missed], one), sizes]),
    )


def _anchors_seen(parse: Parse, naming: Kinds, fits: Floats) -> Floats:
    """Return about how many of the other things named are in the room, and how many are not."""
    names = {parse.mentions[n].name: n for n in parse.anchors()}
    telling = [
        n for name, n in names.items() if name not in STRUCTURE and naming.lexicon.share(name)
    ]
    seen = np.sqrt(fits[telling].max(axis=1))
    return np.log1p([seen.sum(), (1 - seen).sum()])


class Calibrator:
    def __init__(self, weights: Mapping[str, Sequence[float]]) -> None:
        self._weights = Evidence(*(np.array(weights.get(n, _NEVER)) for n in Evidence._fields))

    def chances(self, seen: Evidence) -> Evidence:
        """Return the chance of each of the things that the evidence is for."""
        choice, *others = (own @ weights for own, weights in zip(seen, self._weights, strict=True))
        return Evidence(softmax(choice), *map(sigmoid, others))
