"""How the built-in networks are optimised and saved."""

import inspect
import io
import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from pruneground.base.output import replacing
from pruneground.research.training.loop import Schedule, train
from pruneground.research.training.muon import Muon
from pruneground.research.training.run import Run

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
    """Warm up, hold, then decay over the last half: a run can be lengthened before then."""

    def rate_at(step: int) -> float:
        return rate * min((step + 1) / min(200, math.ceil(steps / 10)), 1, 2.02 - 2 * step / steps)

    train(
        network,
        lambda _, step, random: losses_of_batch(step, random),
        _optimisers(network, decay),
        Schedule(name, steps, rate_at),
        run,
        Accelerator(cpu=True),
    )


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
