"""The network that names a box, and tells which way it faces, from it and its neighbours."""

import torch
from torch import Tensor, nn

from pruneground.research.training.networks.layers import KERNELS, Convolution, mlp, take

_WIDTH = 128
_FRONT_WIDTH = 32
_DROPOUT = 0.15


class Namer(nn.Module):
    def __init__(self, boxes: int, pairs: int, sides: int, bearings: int, labels: int) -> None:
        super().__init__()
        self.embed = mlp(boxes, _WIDTH, _WIDTH)
        self.pairs = mlp(pairs, 40, 40)
        self.kernels = nn.ModuleList(nn.Linear(40, KERNELS) for _ in range(3))
        self.layers = nn.ModuleList(Convolution(_WIDTH) for _ in range(3))
        self.norm = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Dropout(_DROPOUT))
        self.label = nn.Linear(_WIDTH, labels)
        self.ends = nn.Linear(_WIDTH, 3 * _FRONT_WIDTH)
        self.side = nn.Linear(sides, _FRONT_WIDTH)
        self.bearing = nn.Linear(bearings, _FRONT_WIDTH)
        self.front = mlp(2 * _FRONT_WIDTH, 48, 1)

    def forward(
        self, boxes: Tensor, near: Tensor, pairs: Tensor, sides: Tensor, bearings: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (N, labels) logits, and (N, 4) logits of which side is the front."""
        states, pairs = self.embed(boxes), self.pairs(pairs).relu()
        for kernel, layer in zip(self.kernels, self.layers, strict=True):
            states = layer(states, near, kernel(pairs).transpose(1, 2) / 4)
        states = self.norm(states)

        alone, own, other = self.ends(states).split(_FRONT_WIDTH, 1)
        ends = own[:, None] + take(other, near[:, : bearings.shape[1]])
        around = (self.bearing(bearings) + ends[:, :, None]).relu().mean(1)
        by_side = torch.cat([(self.side(sides) + alone[:, None]).relu(), around], -1)
        return self.label(states), self.front(by_side)[..., 0]


class Namers(nn.Module):
    """One namer for each fold of the rooms, which that namer never sees.

    Together they are more accurate, and alone each errs on its fold as it would on a new room.
    """

    def __init__(self, members: list[Namer]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(
        self, boxes: Tensor, near: Tensor, pairs: Tensor, sides: Tensor, bearings: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each member's chances: (members, N, labels) and (members, N, 4)."""
        outputs = [member(boxes, near, pairs, sides, bearings) for member in self.members]
        labels, fronts = (torch.stack(logits).softmax(-1) for logits in zip(*outputs, strict=True))
        return labels, fronts
