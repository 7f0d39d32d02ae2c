"""The networks that read a graph of patches and judge the candidates merged from it."""

import torch
from torch import Tensor, nn

from pruneground.research.training.networks.layers import (
    KERNELS,
    Convolution,
    colour_features,
    mlp,
    soft_log,
    take,
)

_PATCH_FEATURES = 50
_PAIR_FEATURES = 16
_SEAM_FEATURES = 6


class Segmenter(nn.Module):
    """Gives each patch a state, a vote for its object's centre, and affinities to others."""

    # Which neighbourhood each layer reads: touching, middle range or long range.
    RANGES = (0, 1, 0, 2, 1, 0, 1, 0)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = mlp(_PATCH_FEATURES, width, width)
        pair_widths = (_PAIR_FEATURES + _SEAM_FEATURES, _PAIR_FEATURES, _PAIR_FEATURES)
        self.pairs = nn.ModuleList(mlp(inputs, 32, 32) for inputs in pair_widths)
        self.kernels = nn.ModuleList(nn.Linear(32, KERNELS) for _ in self.RANGES)
        self.layers = nn.ModuleList(Convolution(width) for _ in self.RANGES)
        self.room = mlp(width, width, width)
        self.norm = nn.LayerNorm(width)
        self.vote = mlp(width, 64, 3)
        self.ends = nn.Linear(width, 2 * 48)
        self.seam = nn.Linear(32 + 4, 48)
        self.affinity = nn.Sequential(nn.ReLU(), mlp(48, 32, 1))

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
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return (P, width) states, (P, 3) votes and (P, TOUCHING) affinity logits."""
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
        states = self.embed(torch.cat([*own, facings.square().sum((1, 2))[:, None] * 2 - 1], 1))

        seam = torch.cat(
            [soft_log(seams[..., :1], 2), seams[..., :1].sign(), seams[..., 1:] * 5], -1
        )
        table = torch.cat([centers, low, high, facings.flatten(1), colour[:, 3:], size], 1)
        neighbours = (touching, around[0], around[1])
        pairs = [_pair_features(table, index) for index in neighbours]
        pairs[0] = torch.cat([pairs[0], seam], -1)
        pairs = [embed(pair).relu() for embed, pair in zip(self.pairs, pairs, strict=True)]

        weights = areas.sqrt()[:, None] / areas.sqrt().sum()
        for depth, (reach, kernel, layer) in enumerate(
            zip(self.RANGES, self.kernels, self.layers, strict=True)
        ):
            states = layer(states, neighbours[reach], kernel(pairs[reach]).transpose(1, 2) / 4)
            if depth == len(self.RANGES) // 2:
                states = states + self.room((self.norm(states) * weights).sum(0))
        states = self.norm(states)

        votes = centers + self.vote(states) / 2
        apart = (take(votes.detach(), touching) - votes.detach()[:, None]).abs()
        apart = soft_log(torch.cat([apart, apart.sum(-1, keepdim=True)], -1), 0.1)
        ends = self.ends(states)
        other = take(ends, touching)
        joined = (ends[:, None, :48] - other[..., :48]).abs() + ends[:, None, 48:] + other[..., 48:]
        logits = self.affinity(joined + self.seam(torch.cat([pairs[0], apart], -1)))
        return states, votes, logits[..., 0]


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


class Judge(nn.Module):
    """Predicts how well each candidate matches a true object, and that object's label."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.pool = mlp(width, width, width)
        self.shape = mlp(23, 64, width)
        self.quality = mlp(2 * width, 128, 64, 1)
        self.label = mlp(2 * width, 256, labels, dropout=0.1)

    def forward(
        self,
        states: Tensor,
        votes: Tensor,
        areas: Tensor,
        order: Tensor,
        spans: Tensor,
        corners: Tensor,
        lifetimes: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return (C,) quality logits and (C, labels) label logits."""
        weights = areas.sqrt()[:, None]
        votes = votes.detach()
        values = torch.cat([self.pool(states), votes, votes.square(), weights, 1 / weights], 1)
        values = take(torch.cat([values * weights, weights], 1), order).double()
        running = torch.cat([values[:1] * 0, values.cumsum(0)])
        sums = (take(running, spans[:, 1]) - take(running, spans[:, 0])).float()
        pooled, vote, vote_square = (sums[:, :-3] / sums[:, -1:]).split([states.shape[1], 3, 3], 1)

        low, high = corners.unbind(1)
        size = high - low
        long, short = torch.maximum(size[:, 0], size[:, 1]), torch.minimum(size[:, 0], size[:, 1])
        sides = torch.stack([long, short, size[:, 2]], 1)
        shape = [
            soft_log(sides, 0.05) - 2,
            sides.clamp(max=4) - 0.7,
            corners[:, :, 2].clamp(-0.3, 3) - 0.8,
            soft_log(low[:, 2:], 0.05) - 1,
            sums[:, -3:-1].clamp(min=1e-4).log() / 2,
            soft_log((vote - (low + high) / 2).abs(), 0.05) - 1,
            soft_log((vote_square - vote.square()).clamp(min=1e-6).sqrt(), 0.05) - 1,
            lifetimes * 3 - 1.5,
            (lifetimes[:, :1] - lifetimes[:, 1:]) * 4,
            ((lifetimes + 0.01) / (1.01 - lifetimes)).log() / 2,
            (
                sums[:, -3:-2].clamp(min=1e-4)
                / (sides[:, :1] + 0.03)
                / (sides[:, 1:].sum(1, keepdim=True) + 0.03)
            ).log(),
        ]
        joined = torch.cat([pooled, self.shape(torch.cat(shape, 1).detach())], 1)
        return self.quality(joined)[:, 0], self.label(joined)
