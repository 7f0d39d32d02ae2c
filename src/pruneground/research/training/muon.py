"""Muon, which trains a small network from nothing in a fraction of AdamW's steps.

PyTorch's own works in bfloat16, which most CPUs are slow at, and takes no convolutions.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)  # pushes every singular value towards 1


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, scaled to the size of AdamW's steps."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        # Matrices of one shape are updated together, as a GPU is slow to start each operation.
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": own} for own in by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            weights = group["params"]
            slopes = torch.stack([w * 0 if w.grad is None else w.grad for w in weights])
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(slopes))
            momentum.lerp_(slopes, 1 - _MOMENTUM)
            updates = _orthogonalised(slopes.lerp(momentum, _MOMENTUM).flatten(2))
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            steps = updates.reshape(slopes.shape).contiguous().unbind()
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, steps, alpha=-group["lr"] * size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    (first, third, fifth), norms = _QUINTIC, matrices.norm(dim=(1, 2), keepdim=True)
    x = matrices / (norms + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=third, alpha=fifth), x, beta=first)
    return x
