"""Fit the calibrator on rooms that the scorer never saw, also asking for absent things."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from pruneground.geometry.box import iou
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.kinds import ACCEPTABLE_FIT
from pruneground.language.lexicon import Lexicon
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.disturbances import misnamed
from pruneground.research.training.examples import SHARES, Example, Examples
from pruneground.research.training.fitting import padded, tensors
from pruneground.research.training.lessons import Lesson
from pruneground.research.training.observations import Observations
from pruneground.research.training.run import Run
from pruneground.stages.builtin.calibrator import Evidence, evidence, unconditioned

# How often people ask in each way is a guess. It sets how readily the answer is "not found".
_SHARES = {
    "drawn": 0.22,
    "false": 0.05,
    "described": 0.26,
    "named": 0.2,
    "absent name": 0.16,
    "absent description": 0.08,
    "taken away": 0.03,
}
_PERCEIVED_SHARE = 0.55
_MISNAMED_IF_REAL = 1 / 3  # a guess, for a detector that has seen only generated things
_OF_THE_KIND = 0.5  # the fit from which a true object counts among "all the ..."
_UNCOMMON, _TAKEN_AWAY = 0.003, 0.5  # a kind's share of all objects; of those questions
_RIDGE = 1e-4


def questions(
    data: Dataset, scenes: list[str], lexicon: Lexicon, observations: Observations, run: Run
) -> Iterator[tuple[Example, np.ndarray | None]]:
    """Yield examples without end. If it is known, each has which rows are of the kind asked for."""
    random, chooser = np.random.default_rng(0), Random(0)
    drawn, sentences = Examples(data, scenes, lexicon, observations), defaultdict(list)
    for sentence in (own for own in data.sentences("train") if not own.relation):
        sentences[sentence.scene].append(sentence)
    held_out = [own for scene in scenes for own in sentences[scene]]
    labels = Counter(
        noun_key(o.label or "") for scene in data.scenes("train") for o in data.objects[scene]
    )
    names = [name for name in labels if name and name not in (*STRUCTURE, "object")]
    while True:
        (way,) = chooser.choices([*_SHARES], [*_SHARES.values()])
        if way in ("drawn", "false"):
            yield drawn.draw(random, SHARES if way == "drawn" else {way: 1}), None
            continue
        objects = data.objects[scene := chooser.choice(scenes)]
        keys, meant = [noun_key(item.label or "") for item in objects], None
        if way.endswith("name") or way == "named" or not sentences[scene]:
            weights = [labels[name] ** 0.5 for name in names]
            name = chooser.choice(keys) if way == "named" else chooser.choices(names, weights)[0]
            text = f"the {name}"
        else:
            sentence = chooser.choice(held_out if way.startswith("absent") else sentences[scene])
            text, name = sentence.text, noun_key(data.target(sentence).label or "")
            meant = [item.id == sentence.target for item in objects] if way == "described" else None
        fits = np.array([lexicon.fit(name, key) for key in keys])
        if name not in names or (way.startswith("absent") and fits.max() >= ACCEPTABLE_FIT):
            continue
        true, needed = (
            observations.true(scene, random),
            np.flatnonzero(fits >= _OF_THE_KIND if meant is None else meant),
        )
        perceived = (
            observations.perceived(scene, true, needed[:0])
            if chooser.random() < _PERCEIVED_SHARE
            else None
        )
        layout, shows = perceived or observations.listed(scene, true, needed, needed[:0], random)
        if perceived and run.is_simulated:
            layout = misnamed(layout, _MISNAMED_IF_REAL, random)
        if way == "taken away":
            kept = np.flatnonzero((shows < 0) | (fits[shows] < ACCEPTABLE_FIT))
            if perceived or not len(kept):  # a detector's fragments would stay behind
                continue
            layout, shows, needed = layout.select(kept), shows[kept], needed[:0]
        example = Example(
            text, layout, np.flatnonzero(np.isin(shows, needed)), is_given=not perceived
        )
        # A miss by the detector is no reason to refuse, so it is neither absent nor present.
        if len(example.answers) or not len(needed):
            yield example, (shows >= 0) & (fits[shows] >= _OF_THE_KIND)


def unnamed_questions(
    data: Dataset, scenes: list[str], lexicon: Lexicon, observations: Observations
) -> Iterator[tuple[Example, None]]:
    """Yield the descriptions of uncommon things in perceived rooms, with the thing and without.

    Few are about kinds that the detector cannot name, so those that it seldom meets stand in.
    """
    random = np.random.default_rng(0)
    for sentence in (s for s in data.sentences("train") if s.scene in scenes and not s.relation):
        target = data.target(sentence)
        true, row = (
            observations.true(sentence.scene, random),
            data.objects[sentence.scene].index(target),
        )
        is_uncommon = lexicon.shares.get(noun_key(target.label or ""), 0) < _UNCOMMON
        if is_uncommon and (seen := observations.perceived(sentence.scene, true, np.array([row]))):
            layout, (answers,) = seen.layout, np.nonzero(seen.shows == row)
            example = Example(sentence.text, layout, answers, is_given=False, is_unnamed=True)
            yield example, None
            meets = iou(layout.low[answers[0]], layout.high[answers[0]], layout.low, layout.high)
            if len(kept := np.flatnonzero(meets < 0.1)) and random.random() < _TAKEN_AWAY:
                yield replace(example, layout=layout.select(kept), answers=answers[:0]), None


def batch_of_one(inputs: dict[str, Any]) -> dict[str, Tensor]:
    """Wrap one example's inputs for the scorer."""
    batch = tensors({key: own[None] for key, own in inputs.items()})
    return batch | {"states": batch["states"].float()}


@torch.no_grad()
def calibrate(
    network: Callable[..., Any], lessons: Iterator[tuple[Lesson, np.ndarray | None]]
) -> dict[str, list[float]]:
    """Return the weights of each of the calibrator's parts."""
    rows: dict[str, list[tuple[Any, Any, Any]]] = defaultdict(list)
    for lesson, is_of_the_kind in lessons:
        example, parse, targets = lesson.example, lesson.parse, lesson.targets
        choice, truth = unconditioned(lesson.fits[0, targets, 0])
        if parse.has_conditions:
            logits = network(**batch_of_one(lesson.inputs(targets)[1]))[:2]
            choice, truth = (own[0, : len(targets)].numpy().astype(float) for own in logits)
        candidates = example.layout.select(targets)
        chances = lesson.kinds.chances(candidates, parse.target)
        seen = evidence(
            choice,
            truth,
            candidates,
            parse,
            lesson.kinds,
            lesson.fits[..., 0],
            is_given=example.is_given,
        )
        is_meant, one = np.isin(targets, example.answers), np.ones(len(targets))
        widths = [own.shape[-1] for own in seen]
        if example.is_unnamed:
            rows["unnamed"] += [(seen.unnamed, is_meant, one)] * parse.has_conditions
            continue
        is_present = np.array([len(example.answers) > 0])
        if is_of_the_kind is None:  # a false sentence may be about a kind that is there
            is_there = is_present | (lesson.kinds.sureness(candidates, parse.target).max() > 0.3)
        else:
            is_there = is_present
        rows["there"].append((seen.there[None], is_there, one[:1]))
        if is_there and parse.has_conditions:
            rows["holding"].append((seen.holding[None], is_present, one[:1]))
        if is_meant.any() and not example.wants_all:
            rows["choice"].append((seen.choice, is_meant, one))
        if is_of_the_kind is not None:
            rows["of_the_kind"].append((seen.of_the_kind, is_of_the_kind[targets], one))
        if example.wants_all and parse.has_conditions and is_meant.any():
            rows["fitting"].append((seen.fitting, is_meant, (chances > chances.max() / 2) * one))
    return {
        name: _fitted(rows[name], is_choice=name == "choice") if rows[name] else [0.0] * width
        for name, width in zip(Evidence._fields, widths, strict=True)
    }


@torch.enable_grad()
def _fitted(rows: list[tuple[Any, Any, Any]], *, is_choice: bool) -> list[float]:
    features, truth, counted = (padded(column).double() for column in zip(*rows, strict=True))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits: Tensor = features @ (weights := torch.tensor(values, requires_grad=True))
        if is_choice:
            logs = logits.masked_fill(counted == 0, -1e4).log_softmax(1)
            total = -logs.masked_fill(truth == 0, -1e4).logsumexp(1).mean()
        else:
            total = (
                functional.binary_cross_entropy_with_logits(logits, truth, counted, reduction="sum")
                / counted.sum()
            )
        total = total + _RIDGE * weights.square().sum()
        return total.item(), torch.autograd.grad(total, weights)[0].numpy()

    return minimize(loss, np.zeros(features.shape[-1]), jac=True).x.round(4).tolist()
