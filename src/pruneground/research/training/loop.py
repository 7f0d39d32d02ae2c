"""The training loop that every recipe shares, on any number of processes."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from pruneground.base.errors import InputError
from pruneground.base.output import replacing
from pruneground.research.training.run import Run


@dataclass(frozen=True)
class Schedule:
    """How a network is trained.

    Attributes:
        rate: The learning rate at each step. A group of weights may scale it by its "pace".
        parts: How many batches are summed in a step. The processes share them out.
        files: The names of the saved state and of the curve of losses.
    """

    name: str
    steps: int
    rate: Callable[[int], float]
    parts: int = 1
    save_every: int = 200
    files: tuple[str, str] = ("{}.pt", "{}.jsonl")


def train(
    network: nn.Module,
    losses_of: Callable[[nn.Module, int, np.random.Generator], Mapping[str, Tensor]],
    optimisers: Sequence[torch.optim.Optimizer],
    schedule: Schedule,
    run: Run,
    accelerator: Accelerator,
) -> None:
    """Minimise the summed losses, resuming from the run's saved state if there is one.

    Each batch is seeded by its number in the whole run. So neither a kill nor the number of
    processes changes the result.
    """
    processes, parts = accelerator.num_processes, schedule.parts
    if parts % processes:
        raise InputError(f"{processes} processes cannot share a batch of {parts}; set --batch")
    trained = {name: own for name, own in network.named_parameters() if own.requires_grad}
    wrapped, *optimisers = accelerator.prepare(network.train(), *optimisers)
    stateful = [*optimisers, *filter(None, [accelerator.scaler])]
    path, curve_path = (run.work / name.format(schedule.name) for name in schedule.files)
    done, curve = 0, []
    if path.exists():
        state = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(state["weights"], strict=False)
        for part, saved in zip(stateful, state["parts"], strict=True):
            part.load_state_dict(saved)
        done, curve = state["done"], state["curve"]
    seed = (
        torch.default_generator.manual_seed
        if accelerator.device.type == "cpu"
        else torch.manual_seed
    )

    recent = defaultdict(list)
    for step in range(done, schedule.steps):
        numbers = range(step * parts, (step + 1) * parts)[accelerator.process_index :: processes]
        for number in numbers:
            seed(number)
            with nullcontext() if number == numbers[-1] else accelerator.no_sync(wrapped):
                losses = losses_of(wrapped, number, np.random.default_rng(number))
                accelerator.backward(sum(losses.values()) / len(numbers))
            for name, loss in losses.items():
                recent[name].append(loss.detach())
        norm = accelerator.clip_grad_norm_(trained.values(), 1.0)
        if not (accelerator.scaler or norm.isfinite()):
            raise InputError(f"training diverged at step {step + 1}; its last save is intact")
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(step) * group.get("pace", 1)
            optimiser.step()
            optimiser.zero_grad()
        run.progress(f"Training the {schedule.name}", (step + 1) / schedule.steps)
        is_saved = (step + 1) % schedule.save_every == 0 or step + 1 == schedule.steps
        if is_saved or step + 1 == schedule.steps // 10:  # so that a short run has a curve too
            means = {
                k: accelerator.reduce(torch.stack(v).mean(), "mean") for k, v in recent.items()
            }
            row = {"step": step + 1} | {k: round(v.item(), 4) for k, v in means.items()}
            curve.append(json.dumps(row))
            recent.clear()
        if is_saved and accelerator.is_main_process:
            state = {"parts": [part.state_dict() for part in stateful], "weights": trained}
            with replacing(path) as file:
                torch.save(state | {"done": step + 1, "curve": curve}, file)
            with replacing(curve_path) as file:
                file.write("".join(f"{line}\n" for line in curve).encode())
    network.eval()
