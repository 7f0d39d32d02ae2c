"""The network that reads a graph of patches."""

import torch
from torch import Tensor, nn

from pruneground.research.training.networks.layers import (
    KERNELS,
    Convolution,
    colour_features,
    mlp,
    soft_log,
)

WIDTH = 96
_PATCH_FEATURES = 52
_PAIR_FEATURES = 16
_SEAM_FEATURES = 6


class Segmenter(nn.Module):
    """Gives each patch a state, and lets it vote for its object's box."""

    # Which neighbourhood each layer reads: touching, middle range or long range.
    RANGES = (0, 1, 0, 2, 1, 0, 1, 0)

    def __init__(self) -> None:
        super().__init__()
        self.embed = mlp(_PATCH_FEATURES, WIDTH, WIDTH)
        pair_widths = (_PAIR_FEATURES + _SEAM_FEATURES, _PAIR_FEATURES, _PAIR_FEATURES)
        self.pairs = nn.ModuleList(mlp(inputs, 32, 32) for inputs in pair_widths)
        self.kernels = nn.ModuleList(nn.Linear(32, KERNELS) for _ in self.RANGES)
        self.layers = nn.ModuleList(Convolution(WIDTH) for _ in self.RANGES)
        self.room = mlp(WIDTH, WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.vote = mlp(WIDTH, WIDTH, 7)

    def forward(
        self,
        centers: Tensor,
        low: Tensor,
        high: Tensor,
        spreads: Tensor,
        facings: Tensor,
        areas: Tensor,
        colours: Tensor,
        settings: Tensor,
        touching: Tensor,
        seams: Tensor,
        around: Tensor,
        members: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return (P, WIDTH) states, (P, 6) corners of the voted boxes, and logits of their merit.

        `members` is (P, rooms), and marks the room that each patch is in.
        """
        colour = colour_features(colours[:, :3]) * colours[:, 4:]
        size = areas[:, None].log() / 2 + 2
        thickness = (spreads * facings).sum((1, 2))[:, None]
        own = [
            *(point[:, 2:].clamp(-0.3, 3) - 0.8 for point in (centers, low, high)),
            soft_log(centers[:, 2:].clamp(-0.3, 1), 0.05) - 2,
            soft_log(high - low, 0.1) - 1,
            soft_log(_upper(spreads), 0.002) / 2,
            soft_log(thickness, 0.0001) / 2,
            _upper(facings) * 2 - 0.5,
            size,
            colour,
            colours[:, 3:] * colours.new_tensor([10, 1]),
            settings,
        ]
        flatness = facings.square().sum((1, 2))[:, None] * 2 - 1
        states = self.embed(torch.cat([*own, flatness], 1)).float()

        seam = torch.cat(
            [soft_log(seams[..., :1], 2), seams[..., :1].sign(), seams[..., 1:] * 5], -1
        )
        table = torch.cat([centers, low, high, facings.flatten(1), colour[:, 3:], size], 1)
        neighbours = (touching, around[0], around[1])
        pairs = [_pair_features(table, index) for index in neighbours]
        pairs[0] = torch.cat([pairs[0], seam], -1)
        pairs = [embed(pair).relu() for embed, pair in zip(self.pairs, pairs, strict=True)]

        weights = members * areas.sqrt()[:, None]
        weights = (weights / weights.sum(0)).T
        for depth, (reach, kernel, layer) in enumerate(
            zip(self.RANGES, self.kernels, self.layers, strict=True)
        ):
            states = layer(states, neighbours[reach], kernel(pairs[reach]).transpose(1, 2) / 4)
            if depth == len(self.RANGES) // 2:
                states = states + members @ self.room(weights @ self.norm(states))
        states = self.norm(states)

        reach, merit = self.vote(states).float().split([6, 1], 1)
        # Most faces lie within millimetres of the patch's own, or a metre away.
        reach = (reach.clamp(-1, 4).exp() - 1) * 0.15
        return states, torch.cat([low - reach[:, :3], high + reach[:, 3:]], 1), merit[:, 0]


def _upper(matrices: Tensor) -> Tensor:
    return matrices.flatten(1)[:, [0, 4, 8, 1, 2, 5]]


def _pair_features(table: Tensor, neighbours: Tensor) -> Tensor:
    # Features first: elementwise work on long rows is several times faster than on rows of three.
    own, other = table.T[:, :, None], table.T[:, neighbours]
    offset = other[:3] - own[:3]
    distance = (offset.square().sum(0, keepdim=True) + 1e-6).sqrt()
    outer = (offset[:, None] * offset[None]).flatten(0, 1)
    gap = torch.maximum(other[3:6] - own[6:9], own[3:6] - other[6:9]).clamp(min=0)
    features = [
        offset / distance * 1.5,
        soft_log(offset[2:], 0.15),
        soft_log(distance, 0.1) - 1.5,
        soft_log(gap.sum(0, keepdim=True), 0.05) - 1,
        *(
            soft_log((outer * side[9:18]).sum(0, keepdim=True).abs().sqrt(), 0.03) - 1
            for side in (own, other)
        ),
        (own[9:18] * other[9:18]).sum(0, keepdim=True) * 2 - 1,
        own[17:18].expand_as(distance) * 2 - 1,
        other[17:18] * 2 - 1,
        soft_log((other[18:21] - own[18:21]).abs().sum(0, keepdim=True), 0.3),
        other[21:],
        soft_log((other[8:9] - own[8:9]), 0.1) / 2,
        soft_log((other[5:6] - own[5:6]), 0.1) / 2,
        soft_log((offset[:2].square().sum(0, keepdim=True)).sqrt(), 0.1) - 1,
    ]
    return torch.cat(features).permute(1, 2, 0).contiguous()
