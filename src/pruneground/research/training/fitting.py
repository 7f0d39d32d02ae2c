"""How the built-in networks are optimised and saved."""

import inspect
import io
import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import torch
from accelerate import Accelerator
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from pruneground.base.models import PREOPTIMISED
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
    paces: Mapping[nn.Parameter, float] | None = None,
    device: torch.device | str = "cpu",
) -> None:
    """Warm up, hold, then decay over the last half: a run can be lengthened before then.

    Pretrained weights are given `paces`, their shares of the rate.
    """

    def rate_at(step: int) -> float:
        return rate * min((step + 1) / min(200, math.ceil(steps / 10)), 1, 2.02 - 2 * step / steps)

    torch.backends.cuda.matmul.allow_tf32 = True
    train(
        network.to(device),
        lambda _, step, random: losses_of_batch(step, random),
        _optimisers(network, decay, paces or {}),
        Schedule(name, steps, rate_at),
        run,
        Accelerator(device_placement=False),
    )
    network.cpu()


def _optimisers(
    network: nn.Module, decay: float, paces: Mapping[nn.Parameter, float]
) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden layers, and AdamW for tables, narrow layers and biases."""
    tables = {layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding)}
    hidden: list[Tensor] = []
    narrow: list[Tensor] = []
    biases: list[Tensor] = []
    for weight in (own for own in network.parameters() if own not in paces):
        is_hidden = min(weight.shape) >= _NARROWEST_HIDDEN and weight not in tables
        (biases if weight.ndim < 2 else hidden if is_hidden else narrow).append(weight)
    groups = [{"params": narrow, "weight_decay": decay}, {"params": biases, "weight_decay": 0}]
    groups += [
        {"params": [own], "weight_decay": decay, "pace": pace} for own, pace in paces.items()
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    return [Muon(hidden, decay), adam] if hidden else [adam]


def mean_losses(members: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Average the losses of networks that are trained side by side."""
    keys = dict.fromkeys(key for losses in members for key in losses)
    return {key: torch.stack([m[key] for m in members if key in m]).mean() for key in keys}


def half_precision(device: str = "cpu") -> torch.autocast:
    """Compute in bfloat16 on a device that has instructions for it, which is much faster."""
    if device == "cuda":
        return torch.autocast(device, torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def padded(arrays: Sequence[Any]) -> Tensor:
    """Stack arrays, filling each up with zeros to the largest shape."""
    stacked = np.zeros(
        (len(arrays), *np.max([own.shape for own in arrays], axis=0)), arrays[0].dtype
    )
    for row, own in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, own.shape))] = own
    return torch.from_numpy(stacked)


def tensors(arrays: Mapping[str, Any]) -> dict[str, Tensor]:
    """Wrap arrays for a network."""
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def export(
    network: nn.Module,
    path: Path,
    example: Mapping[str, Tensor],
    varying: Mapping[str, Sequence[int]],
    metadata: Mapping[str, Any] | None = None,
    *,
    small: bool = False,
) -> None:
    """Save a network as ONNX, with 8-bit weights if it is to be `small`.

    `varying` lists the axes of each input whose length may change.
    """
    member = getattr(network, "members", [network])[0]
    names = [name for name in inspect.signature(member.forward).parameters if name in example]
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
    if small:
        # It advises a further step, which gains nothing here, on the root logger.
        with TemporaryDirectory() as folder, patch("logging.warning"):
            # Without `reduce_range`, sums overflow on processors that lack VNNI.
            quantize_dynamic(
                model, smaller := Path(folder, path.name), per_channel=True, reduce_range=True
            )
            model = onnx.load(smaller)
    if path.stem in PREOPTIMISED:
        model = _optimised(model)
    onnx.helper.set_model_props(model, {k: json.dumps(v) for k, v in (metadata or {}).items()})
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _optimised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold and fuse operations, short of the level that ties a graph to one processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    # It lists every set of operators that it knows, and an older release would refuse some.
    used = {node.domain for node in model.graph.node}
    for unused in [own for own in model.opset_import if own.domain not in used]:
        model.opset_import.remove(unused)
    return model
