"""The steps of training, on any number of processes."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from torch import nn

from pruneground.errors import InputError
from pruneground.output import replacing
from pruneground.training.grounder.losses import Learner
from pruneground.training.grounder.recipes import Recipe
from pruneground.training.grounder.samples import Sample
from pruneground.training.muon import Muon
from pruneground.training.run import Run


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
    """Train, resuming from the run's saved state if there is one.

    Each sample is seeded by its number in the whole run. So neither a kill nor the number of
    processes changes the result.
    """
    processes, state_path = accelerator.num_processes, run.work / "state.pt"
    if recipe.batch % processes:
        raise InputError(
            f"{processes} processes cannot share a batch of {recipe.batch}; set --batch"
        )
    trained = {
        name: p for name, p in learner.to(accelerator.device).named_parameters() if p.requires_grad
    }
    wrapped, *optimisers = accelerator.prepare(learner.train(), *_optimisers(trained, recipe))
    stateful = [*optimisers, *filter(None, [accelerator.scaler])]
    done, curve = 0, []
    if state_path.exists():
        state = torch.load(state_path, map_location="cpu", weights_only=True)
        learner.load_state_dict(state["weights"], strict=False)
        for part, saved in zip(stateful, state["parts"], strict=True):
            part.load_state_dict(saved)
        done, curve = state["done"], state["curve"]

    recent = defaultdict(list)
    for step in range(done, steps):
        numbers = range(step * recipe.batch, (step + 1) * recipe.batch)[
            accelerator.process_index :: processes
        ]
        for number in numbers:
            torch.manual_seed(
                number
            ) if accelerator.device.type != "cpu" else torch.default_generator.manual_seed(number)
            random = np.random.default_rng(number)
            with nullcontext() if number == numbers[-1] else accelerator.no_sync(wrapped):
                losses = wrapped(sample_of(number, random), random)
                accelerator.backward(sum(losses.values()) / len(numbers))
            for name, loss in losses.items():
                recent[name].append(loss.detach())
        norm = accelerator.clip_grad_norm_(trained.values(), 1.0)
        if not (accelerator.scaler or norm.isfinite()):
            raise InputError(f"training diverged at step {step + 1}; its last save is intact")
        warm = math.ceil(steps * recipe.warm_up)
        cosine = (1 + math.cos(math.pi * max(step - warm, 0) / max(steps - warm, 1))) / 2
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate * min((step + 1) / warm, cosine)
            optimiser.step()
            optimiser.zero_grad()

        run.progress("Training the grounder", (step + 1) / steps)
        if (step + 1) % recipe.save_every == 0 or step + 1 == steps:
            means = {
                k: accelerator.reduce(torch.stack(v).mean(), "mean").item()
                for k, v in recent.items()
            }
            curve.append(
                json.dumps({"step": step + 1} | {k: round(v, 4) for k, v in means.items()})
            )
            recent.clear()
            if accelerator.is_main_process:
                state = {"parts": [part.state_dict() for part in stateful]}
                with replacing(state_path) as file:
                    torch.save(state | {"weights": trained, "done": step + 1, "curve": curve}, file)
                with replacing(run.work / "curve.jsonl") as file:
                    file.write("".join(f"{line}\n" for line in curve).encode())
    learner.eval()


def _optimisers(weights: dict[str, nn.Parameter], recipe: Recipe) -> list[torch.optim.Optimizer]:
    inner = {
        name: weight
        for name, weight in weights.items()
        if recipe.from_scratch and weight.ndim > 1 and not re.search("embed|naming|offsets", name)
    }
    others = [weight for name, weight in weights.items() if name not in inner]
    adam = torch.optim.AdamW(others, weight_decay=0, fused=True)
    return [adam, Muon(inner.values())] if inner else [adam]
