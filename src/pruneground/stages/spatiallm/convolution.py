"""A submanifold 3x3x3 convolution, as one matrix product for each of its 27 offsets."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pruneground.geometry.arrays import Ints
from pruneground.stages.spatiallm.grids import keys_of, neighbour_pairs

type Neighbours = list[tuple[Tensor, Tensor]]
"""For each offset, the voxels that have a neighbour there, and those neighbours."""

_CENTRE = 13


def neighbours_of(grid: Ints, device: torch.device) -> Neighbours:
    keys = keys_of(grid)
    *pairs, counts = neighbour_pairs(keys, np.argsort(keys))
    voxels, neighbours = (
        torch.from_numpy(rows).to(device).split(counts.tolist()) for rows in pairs
    )
    return list(zip(voxels, neighbours, strict=True))


def _convolve(x: Tensor, kernels: Tensor, pairs: Neighbours) -> Tensor:
    """Apply (27, in, out) kernels. No voxel repeats in an offset, so a GPU adds in one order."""
    with torch.autocast(x.device.type, enabled=False):
        y = x @ kernels[_CENTRE]
        for offset, (voxels, neighbours) in enumerate(pairs):
            if offset != _CENTRE:
                y.index_add_(0, voxels, x.index_select(0, neighbours) @ kernels[offset])
    return y


class _Convolve(torch.autograd.Function):
    """Being a neighbour is mutual, so the gradient is the convolution with a mirrored kernel.

    Autograd would keep every gathered row, which is about eleven times the input.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, pairs: Neighbours) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pairs = pairs
        return _convolve(x, weight.permute(1, 2, 0), pairs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), pairs = ctx.saved_tensors, ctx.pairs
        of_kernels = [gradient.index_select(0, a).T @ x.index_select(0, b) for a, b in pairs]
        of_x = _convolve(gradient, weight.transpose(0, 1).flip(0), pairs)
        return of_x, torch.stack(of_kernels, dim=1), None


class SparseConvolution(nn.Module):
    """Its weight is (out, x, y, z, in), as spconv stores it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(channels, 3, 3, 3, channels))
        self.bias = nn.Parameter(torch.empty(channels))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=(27 * len(self.bias)) ** -0.5)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, pairs: Neighbours) -> Tensor:
        return _Convolve.apply(x, self.weight.flatten(1, 3).to(x.dtype), pairs) + self.bias
