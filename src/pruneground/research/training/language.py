"""The recipe for the scorer and its calibrator."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.base.errors import InputError
from pruneground.language.description import Parse
from pruneground.language.lexicon import usual_name
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.records import room_of
from pruneground.research.training.batches import Batches, fastest_device
from pruneground.research.training.calibration import (
    batch_of_one,
    calibrate,
    questions,
    unnamed_questions,
)
from pruneground.research.training.examples import Example, Examples
from pruneground.research.training.fitting import export, fit, half_precision, padded
from pruneground.research.training.labels import common_labels
from pruneground.research.training.lessons import Lesson
from pruneground.research.training.networks.scorer import Committee, Scorer
from pruneground.research.training.observations import Observations
from pruneground.research.training.run import Run

STEPS, _BATCH = 8000, 64
_MEMBERS, _RATE = 2, 2e-3
_HELD_OUT = 14  # one room in this many is kept for the calibrator
_CALIBRATING = 8000  # questions
_PARSES_KEPT = 250_000
_WORD_DROPOUT = 0.05
_VARYING = {"objects": [1], "kinds": [1], "fits": [1, 2], "heads": [1], "states": [1], "tags": [1]}


def train_language(data: Dataset, run: Run) -> None:
    """Write `scorer.onnx`."""
    models, scenes = run.models, data.scenes("train")
    parser, observations = Parser(models), Observations(data, models, run)
    known = tuple(dict.fromkeys(usual_name(noun_key(label)) for label in common_labels(data)))
    rooms = sorted({*map(room_of, scenes)}, key=lambda room: zlib.crc32(room.encode()))
    held_out = [scene for scene in scenes if room_of(scene) in rooms[::_HELD_OUT]]
    taught = [scene for scene in scenes if scene not in held_out] or scenes
    examples = Examples(data, taught, parser.lexicon, observations)

    @lru_cache(_PARSES_KEPT)
    def parsed(text: str) -> Parse | None:
        try:
            parse = parser.parse(text)
        except InputError:
            return None
        states = parse.phrase.states.astype(np.float16)
        return replace(parse, phrase=replace(parse.phrase, states=states))

    def lesson(example: Example) -> Lesson | None:
        parse = parsed(example.text)
        return Lesson(example, parse, parser.kinds, known) if parse else None

    def drawn(random: np.random.Generator) -> dict[str, Any]:
        while not ((own := lesson(examples.draw(random))) and (inputs := own.taught())):
            pass
        return inputs

    sample = drawn(np.random.default_rng(0))
    device, steps = fastest_device(), run.scaled(STEPS)

    def member(number: int) -> Scorer:
        torch.manual_seed(number)
        scorer = Scorer(sample["states"].shape[1], len(known))

        def new(step: int) -> dict[str, Tensor]:
            random = np.random.default_rng(number * steps + step)
            batch = [drawn(random) for _ in range(run.batch(_BATCH, 32))]
            return {key: padded([own[key] for own in batch]) for key in sample}

        batches = Batches(new, steps)

        def losses(step: int, _: np.random.Generator) -> dict[str, Tensor]:
            batch = batches.taken(step).items()
            return _losses(scorer, {k: own.to(device, non_blocking=True) for k, own in batch})

        name = f"scorer-{number + 1}" if number else "scorer"
        fit(name, scorer, losses, run, steps=steps, rate=_RATE, decay=0.1, device=device)
        return scorer

    # A short run gains more from its steps than from a second opinion.
    network = Committee([*map(member, range(_MEMBERS if run.length >= 0.5 else 1))]).eval()
    run.progress("Calibrating the scorer", 0)
    asked: Iterator[tuple[Example, np.ndarray | None]] = islice(
        questions(data, held_out, parser.lexicon, observations, run), run.scaled(_CALIBRATING)
    )
    unnamed = unnamed_questions(data, held_out, parser.lexicon, observations)
    asked = chain(asked, islice(unnamed, run.scaled(_CALIBRATING)))
    weights = calibrate(network, ((own, rows) for one, rows in asked if (own := lesson(one))))
    export(
        network,
        run.output / "scorer.onnx",
        batch_of_one(sample),
        _VARYING,
        {"kinds": known, "calibration": weights, "terms": run.terms},
    )


def _losses(network: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    truth, is_one, view = (batch.pop(key) for key in ("truth", "is_one", "view"))
    is_real = batch["objects"][..., -1] > 0
    is_meant, weights = functional.pad(truth, (0, 0, 0, is_real.shape[1] - truth.shape[1])).unbind(
        -1
    )
    batch["states"] = batch["states"].float() * (
        torch.rand(*batch["states"].shape[:2], 1, device=truth.device) > _WORD_DROPOUT
    )
    with half_precision():
        choice, fitting, _, views = network(**batch)
    chances = choice.masked_fill(~is_real, -1e4).log_softmax(1)
    each = functional.binary_cross_entropy_with_logits(fitting, is_meant, reduction="none")
    agreement = (views[:, :, 1:] * view[:, None, None]).sum(-1).mean(2)
    return {
        "choice": -(chances.masked_fill(is_meant == 0, -1e4).logsumexp(1) * is_one[:, 0]).mean(),
        "truth": 0.5 * ((each * weights).sum(1) / (weights.sum(1) + 1).sqrt()).mean(),
        "view": 0.5 * ((1 - agreement) * is_meant * view.any(1, keepdim=True)).sum(1).mean(),
    }
