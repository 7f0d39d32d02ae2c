"""The training loop that every recipe shares, and the way networks are saved."""

import inspect
import io
import json
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from pruneground.output import replacing
from pruneground.training.muon import Muon
from pruneground.training.run import Run

_SAVE_EVERY = 200
_NARROWEST_HIDDEN = 16


def fit(
    name: str,
    network: nn.Module,
    losses_of_batch: Callable[[int, np.random.Generator], Mapping[str, Tensor]],
    run: Run,
    *,
    steps: int,
    rate: float,
    decay: float = 0.05,
) -> None:
    """Minimise the summed losses, resuming from the run's checkpoint if there is one.

    Each step is seeded by its number, so a resumed run ends where an unbroken one would.
    """
    checkpoint = run.work / f"{name}.pt"
    optimisers = _optimisers(network, decay)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        done = state["done"]

    network.train()
    recent = defaultdict(list)
    for step in range(done, steps):
        torch.default_generator.manual_seed(step)
        losses = losses_of_batch(step, np.random.default_rng(step))
        network.zero_grad()
        torch.autograd.backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        # Warm up, hold, then decay over the last half: a run can be lengthened before then.
        pace = min((step + 1) / min(200, math.ceil(steps / 10)), 1, 2.02 - 2 * step / steps)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * pace
            optimiser.step()

        for key, loss in losses.items():
            recent[key].append(loss.item())
        run.progress(f"Training the {name}", (step + 1) / steps)
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            state = {
                "network": network.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimisers],
            }
            with replacing(checkpoint) as file:
                torch.save(state | {"done": step + 1}, file)
            means = {key: round(float(np.mean(values)), 4) for key, values in recent.items()}
            with (run.work / f"{name}.jsonl").open("a") as curve:
                print(json.dumps({"step": step + 1} | means), file=curve)
            recent.clear()
    network.eval()


def _optimisers(network: nn.Module, decay: float) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden layers, and AdamW for tables, narrow layers and biases."""
    tables = {layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding)}
    hidden: list[Tensor] = []
    narrow: list[Tensor] = []
    biases: list[Tensor] = []
    for weight in network.parameters():
        is_hidden = min(weight.shape) >= _NARROWEST_HIDDEN and weight not in tables
        (biases if weight.ndim < 2 else hidden if is_hidden else narrow).append(weight)
    groups = [{"params": narrow, "weight_decay": decay}, {"params": biases, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    return [Muon(hidden, decay), adam] if hidden else [adam]


def mean_losses(members: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Average the losses of networks that are trained side by side."""
    keys = dict.fromkeys(key for losses in members for key in losses)
    return {key: torch.stack([m[key] for m in members if key in m]).mean() for key in keys}


def tensors(arrays: Mapping[str, Any]) -> dict[str, Tensor]:
    """Wrap arrays for a network."""
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def export(
    network: nn.Module,
    path: Path,
    example: Mapping[str, Tensor],
    varying: Mapping[str, Sequence[int]],
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Save a network as ONNX. `varying` lists the axes of each input whose length may change."""
    member = getattr(network, "members", [network])[0]
    names = list(inspect.signature(member.forward).parameters)
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.eval(),
            tuple(example[name] for name in names),
            traced,  # type: ignore[arg-type]
            input_names=names,
            dynamic_axes={k: {a: f"{k}_{a}" for a in axes} for k, axes in varying.items()},
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(model, {k: json.dumps(v) for k, v in (metadata or {}).items()})
    with replacing(path) as file:
        file.write(model.SerializeToString())
