"""Sonata, a Point Transformer V3. Its modules are named and nested as the checkpoint's keys are."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.geometry.arrays import Floats, Ints
from pruneground.stages.spatiallm.convolution import Neighbours, SparseConvolution, neighbours_of
from pruneground.stages.spatiallm.grids import curve_codes, depth_of, parents_of

_FREQUENCIES = np.pi * np.linspace(1, 30, 10)
_ROWS_AT_ONCE = 1024
_FOURIER_WIDTH = 3 + 6 * len(_FREQUENCIES)


class Attention(nn.Module):
    """Attention within patches of rows that follow each other along a curve."""

    def __init__(self, channels: int, heads: int, patch: int) -> None:
        super().__init__()
        self.qkv, self.proj = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)
        self._heads, self._patch = heads, patch

    def forward(self, x: Tensor, order: Tensor, ranks: Tensor) -> Tensor:
        patch = min(self._patch, len(x))
        whole = len(x) // patch * patch
        qkv = self.qkv(x.index_select(0, order)).unflatten(1, (3, self._heads, -1))
        parts = [_attend(*qkv[:whole].unflatten(0, (-1, patch)).unbind(2))]
        if whole < len(x):  # the rows left over see a full patch that ends with them
            parts.append(_attend(qkv[None, whole:, 0], *qkv[None, -patch:, 1:].unbind(2)))
        return self.proj(torch.cat(parts).index_select(0, ranks))


def _attend(*qkv: Tensor) -> Tensor:
    """Take (patches, rows, heads, width) each, and return (all rows, channels)."""
    query, key, value = (part.transpose(1, 2) for part in qkv)
    mixed = functional.scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)


class Mlp(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(channels, hidden), nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, a few rows at a time stay in the cache.
        parts = x.split(_ROWS_AT_ONCE) if x.is_cpu else [x]
        return torch.cat([self.fc2(functional.gelu(self.fc1(part))) for part in parts])


class Block(nn.Module):
    """A convolution that encodes position, then attention, then an MLP."""

    def __init__(self, channels: int, heads: int, patch: int, mlp_ratio: float) -> None:
        super().__init__()
        self.cpe = nn.ModuleList(
            [SparseConvolution(channels), nn.Linear(channels, channels), nn.LayerNorm(channels)]
        )
        self.norm1, self.norm2 = (nn.Sequential(nn.LayerNorm(channels)) for _ in range(2))
        self.attn = Attention(channels, heads, patch)
        self.mlp = nn.Sequential(Mlp(channels, int(channels * mlp_ratio)))
        self.drop_path = 0.0

    def forward(self, x: Tensor, pairs: Neighbours, order: Tensor, ranks: Tensor) -> Tensor:
        convolution, linear, norm = self.cpe
        x = x + norm(linear(convolution(x, pairs)))
        x = x + self._dropped(self.attn(self.norm1(x), order, ranks))
        return x + self._dropped(self.mlp(self.norm2(x)))

    def fuse(self) -> None:
        """Fold the linear layer into the convolution before it. This is for inference only."""
        convolution, linear = cast(SparseConvolution, self.cpe[0]), cast(nn.Linear, self.cpe[1])
        kernels = convolution.weight.flatten(1, 3).permute(1, 2, 0) @ linear.weight.T
        # It keeps its shape, but each offset's kernel is now in one piece in memory.
        convolution.weight.data = kernels.permute(2, 0, 1).unflatten(1, (3, 3, 3))
        convolution.bias.data = linear(convolution.bias)
        self.cpe[1] = nn.Identity()

    def _dropped(self, branch: Tensor) -> Tensor:
        if not (self.training and self.drop_path):
            return branch
        return branch * functional.dropout(branch.new_ones(len(branch), 1), self.drop_path)


class Pooling(nn.Module):
    """Each coarser voxel takes the greatest of its children's features."""

    def __init__(self, narrow: int, wide: int, stride: int) -> None:
        super().__init__()
        self.proj, self.norm = nn.Linear(narrow, wide), nn.Sequential(nn.LayerNorm(wide))
        self._stride = stride

    def forward(self, x: Tensor, grid: Ints) -> tuple[Tensor, Ints]:
        parents, *groups = parents_of(grid, self._stride)
        rows, starts = (torch.from_numpy(array).to(x.device) for array in groups)
        x = self.proj(x)
        # CUDA has no backward pass for this in bfloat16.
        greatest = functional.embedding_bag(rows, x.float(), starts, mode="max").to(x.dtype)
        return functional.gelu(self.norm(greatest)), parents


class Stage(nn.Module):
    """Pooling, except in the first stage, and then blocks that take turns among the curves."""

    def __init__(self, config: Mapping[str, Any], number: int) -> None:
        super().__init__()
        widths = config["enc_channels"]
        self.down = (
            Pooling(widths[number - 1], widths[number], config["stride"][number - 1])
            if number
            else None
        )
        shape = (widths[number], config["enc_num_head"][number], config["enc_patch_size"][number])
        self.blocks = [
            Block(*shape, config["mlp_ratio"]) for _ in range(config["enc_depths"][number])
        ]
        for place, block in enumerate(self.blocks):
            self.add_module(f"block{place}", block)

    def forward(self, x: Tensor, grid: Ints, curves: Sequence[str]) -> tuple[Tensor, Ints]:
        if self.down is not None:
            x, grid = self.down(x, grid)
        if not self.blocks:
            return x, grid
        pairs, orders = neighbours_of(grid, x.device), []
        for curve in curves[: len(self.blocks)]:
            order = np.argsort(curve_codes(grid, curve, depth_of(grid)))
            orders.append(torch.from_numpy(np.array([order, np.argsort(order)])).to(x.device))
        for place, block in enumerate(self.blocks):
            x = block(x, pairs, *orders[place % len(orders)])
        return x, grid


class Sonata(nn.Module):
    """Turns one cloud into a feature for each occupied cell of its last stage."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        widths = config["enc_channels"]
        stem = {
            "linear": nn.Linear(config["in_channels"], widths[0]),
            "norm": nn.LayerNorm(widths[0]),
        }
        self.embedding = nn.ModuleDict({"stem": nn.Sequential(OrderedDict(stem))})
        self.enc = nn.ModuleDict({f"enc{n}": Stage(config, n) for n in range(len(widths))})
        self.input_proj = nn.Linear(widths[-1] + _FOURIER_WIDTH, widths[-1])
        self.cell = math.prod(config["stride"])  # voxels across a cell of the last stage
        self._curves, self._cells = list(config["order"]), config["num_bins"] // self.cell

    def set_drop_path(self, deepest: float) -> None:
        """Let the rate rise from 0 in the first block to this in the last. It acts in training."""
        blocks = [module for module in self.modules() if isinstance(module, Block)]
        for block, rate in zip(blocks, np.linspace(0, deepest, len(blocks)), strict=True):
            block.drop_path = float(rate)

    def forward(self, points: Floats, shuffles: Ints | None = None) -> tuple[Tensor, Ints]:
        """Return the features and their cells.

        Args:
            points: From `encoder_input`.
            shuffles: Each stage's order of the curves. Training draws them; inference needs none.
        """
        grid = points[:, :3].astype(np.int64)
        like = next(self.embedding.parameters())
        x = functional.gelu(self.embedding["stem"](torch.from_numpy(points[:, 3:]).to(like)))
        x = x.to(next(self.enc.parameters()).dtype)
        for number, stage in enumerate(self.enc.values()):
            curves = (
                self._curves if shuffles is None else [self._curves[n] for n in shuffles[number]]
            )
            x, grid = stage(x, grid, curves)
        places = grid / (self._cells - 1)
        angles = _FREQUENCIES[:, None, None] * places
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, *places.shape)
        fourier = torch.from_numpy(np.hstack([places, *waves]).astype(np.float32)).to(like)
        return self.input_proj(torch.cat([x.to(like), fourier], dim=1)), grid
