"""Muon, which trains a small network from nothing in a fraction of AdamW's steps.

PyTorch's own works in bfloat16, which most CPUs are slow at, and takes no convolutions.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)  # pushes every singular value towards 1


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, scaled to the size of AdamW's steps."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (w for w in group["params"] if w.grad is not None):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group.get("weight_decay", 0))
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    (first, third, fifth), x = _QUINTIC, matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), x, beta=first)
    return x
