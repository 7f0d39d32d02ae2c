"""The devices, optimisers and schedule with which the grounder is trained."""

import math
import re
from collections.abc import Callable
from datetime import timedelta

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from torch import nn

from pruneground.research.training.grounder.losses import Learner
from pruneground.research.training.grounder.recipes import Recipe
from pruneground.research.training.grounder.samples import Sample
from pruneground.research.training.loop import Schedule, train
from pruneground.research.training.muon import Muon
from pruneground.research.training.run import Run


def new_accelerator(recipe: Recipe) -> Accelerator:
    """Return one with mixed precision if there is a CUDA device, which is where it pays."""
    # Processes wait for the last to prepare its rooms, and NCCL would give up after ten minutes.
    patient = [InitProcessGroupKwargs(timeout=timedelta(days=1))]
    if not torch.cuda.is_available():
        return Accelerator(cpu=not torch.backends.mps.is_available(), kwargs_handlers=patient)
    # In float16, Accelerate would unscale the gradients of a second optimiser twice.
    older = "no" if recipe.from_scratch else "fp16"
    has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Accelerator(mixed_precision="bf16" if has_bf16 else older, kwargs_handlers=patient)


def fit(
    learner: Learner,
    sample_of: Callable[[int, np.random.Generator], Sample],
    steps: int,
    recipe: Recipe,
    run: Run,
    accelerator: Accelerator,
) -> None:
    """Train with a warm-up, and then a cosine decay."""
    warm = math.ceil(steps * recipe.warm_up)

    def rate(step: int) -> float:
        cosine = (1 + math.cos(math.pi * max(step - warm, 0) / max(steps - warm, 1))) / 2
        return recipe.rate * min((step + 1) / warm, cosine)

    weights = learner.to(accelerator.device).named_parameters()
    train(
        learner,
        lambda wrapped, number, random: wrapped(sample_of(number, random), random),
        _optimisers({name: own for name, own in weights if own.requires_grad}, recipe),
        Schedule(
            "grounder", steps, rate, recipe.batch, recipe.save_every, ("state.pt", "curve.jsonl")
        ),
        run,
        accelerator,
    )


def _optimisers(weights: dict[str, nn.Parameter], recipe: Recipe) -> list[torch.optim.Optimizer]:
    inner = {
        name: weight
        for name, weight in weights.items()
        if recipe.from_scratch and weight.ndim > 1 and not re.search("embed|naming|offsets", name)
    }
    others = [weight for name, weight in weights.items() if name not in inner]
    adam = torch.optim.AdamW(others, weight_decay=0, fused=True)
    return [adam, Muon(inner.values())] if inner else [adam]
