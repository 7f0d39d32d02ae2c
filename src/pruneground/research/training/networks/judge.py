"""The network that turns a rough box into an object: its patches, box, quality and label.

Queries do not see each other, so the answer to one never depends on what else was asked.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pruneground.perception.detection.judging import HINTS
from pruneground.research.training.networks.layers import mlp, soft_log
from pruneground.research.training.networks.segmenter import WIDTH

_HEADS, _ROUNDS, _PAIRS, _SHAPE, _MASK = 4, 3, 4, 14, 64
_NEVER, _FAR = -1e4, 100.0


class Graph(NamedTuple):
    """A batch of rooms' patches. `padding` is very negative for a place that holds none."""

    states: Tensor
    corners: Tensor
    votes: Tensor
    weights: Tensor
    padding: Tensor


def _shape(boxes: Tensor) -> Tensor:
    size = (boxes[..., 3:] - boxes[..., :3]).clamp(0, 6)
    long, short = size[..., :2].amax(-1, True), size[..., :2].amin(-1, True)
    sides, heights = torch.cat([long, short, size[..., 2:]], -1), boxes[..., 2::3].clamp(-0.3, 3)
    logs = (soft_log(own, 0.05) - 2 for own in (size, sides, heights[..., :1]))
    return torch.cat([*logs, sides - 0.7, heights - 0.8, (heights * 6).sin()], -1)


def _scale(boxes: Tensor) -> Tensor:
    return (boxes[..., 3:] - boxes[..., :3]).clamp(min=0).repeat(1, 1, 2) + 0.15


def _pairs(boxes: Tensor, graph: Graph) -> Tensor:
    """Return (B, Q, 3, P): how far each patch sticks out of a box, is clear of it, votes for it."""
    own, scale = boxes[..., None], _scale(boxes)[..., None]
    low, high = graph.corners.transpose(-1, -2)[:, None].split(3, 2)
    beyond = torch.maximum(own[:, :, :3] - low, high - own[:, :, 3:]).amax(2)
    clear = torch.maximum(own[:, :, :3] - high, low - own[:, :, 3:]).amax(2)
    apart = ((graph.votes.transpose(-1, -2)[:, None] - own).abs() / scale).sum(2)
    pairs = torch.stack([beyond.relu() / 0.03, clear.relu() / 0.1, apart / 0.3], 2)
    return -(pairs + 1).log()


def extents(masks: Tensor, graph: Graph) -> Tensor:
    """Return the corners of the patches in each mask, which holds at least its best one."""
    outside = (masks < masks.amax(-1, True).clamp(max=0))[:, :, None] * _FAR
    low, high = graph.corners.transpose(-1, -2)[:, None].split(3, 2)
    return torch.cat([(low + outside).amin(-1), (high - outside).amax(-1)], -1)


class _Round(nn.Module):
    """Look at the patches around the box, choose among them, and move the box."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.shape = nn.LayerNorm(WIDTH), mlp(_SHAPE, 64, WIDTH)
        self.offer = nn.Linear(WIDTH, 2 * WIDTH + _MASK)
        self.ask = nn.Linear(WIDTH, WIDTH + _HEADS * _PAIRS)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.choose = nn.Linear(WIDTH, _MASK + _PAIRS + 1)
        self.gather = nn.Linear(WIDTH + _SHAPE + 15, WIDTH)
        self.think = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), mlp(WIDTH, 2 * WIDTH, WIDTH)) for _ in range(2)
        )
        self.move = nn.Linear(WIDTH, 12)
        self.leanings: Tensor
        self.register_buffer("leanings", torch.tensor([1.0, 0.3, 0.7, 0.2]), persistent=False)
        nn.init.zeros_(self.move.weight)

    def forward(
        self, queries: Tensor, boxes: Tensor, masks: Tensor, graph: Graph
    ) -> tuple[Tensor, Tensor, Tensor]:
        pairs = torch.cat([_pairs(boxes, graph), masks[:, :, None].clamp(-8, 4)], 2)
        queries = queries + self.shape(_shape(boxes))
        key, value, marks = self.offer(graph.states).split([WIDTH, WIDTH, _MASK], -1)
        asked, on_pairs = self.ask(self.norm(queries)).split([WIDTH, _HEADS * _PAIRS], -1)
        asked, key, value = (
            own.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for own in (asked, key, value)
        )
        near = (on_pairs.unflatten(-1, (_HEADS, -1)) + self.leanings) @ pairs
        logits = asked * (_HEADS / WIDTH) ** 0.5 @ key.transpose(-1, -2) + near.transpose(1, 2)
        attended = (logits + graph.padding[:, None]).softmax(-1) @ value
        queries = queries + self.mix(attended.transpose(1, 2).flatten(2))
        queries = queries + self.think[0](queries)

        wanted, on_pairs, level = self.choose(self.norm(queries)).split([_MASK, _PAIRS, 1], -1)
        by_place = ((on_pairs + self.leanings)[:, :, None] @ pairs)[:, :, 0]
        masks = (
            (wanted * _MASK**-0.5 @ marks.transpose(-1, -2)).float()
            + by_place
            + level
            + 2
            + graph.padding
        )

        chances = masks.detach().sigmoid()
        weights = chances.square() * graph.weights
        total = weights.sum(-1, True) + 1e-6
        tight, scale = extents(masks.detach(), graph), _scale(boxes)
        voted = (weights[:, :, None] * graph.votes.transpose(-1, -2)[:, None]).sum(-1) / total
        doubt = (chances * (1 - chances) * graph.weights).sum(-1, True) / total
        facts = [
            weights / total @ graph.states,
            _shape(tight),
            *(soft_log((own - boxes) / scale, 0.05) for own in (tight, voted)),
            total.log() / 2,
            soft_log(doubt, 0.03) - 1,
            (total / scale[..., :3].sum(-1, True).square()).log() / 2,
        ]
        queries = queries + self.gather(torch.cat(facts, -1))
        queries = queries + self.think[1](queries)
        step, trust = self.move(self.norm(queries)).float().split(6, -1)
        return queries, torch.lerp(boxes, tight, trust.sigmoid()) + step * scale / 10, masks


class Judge(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.hints, self.seed = nn.Embedding(len(HINTS), WIDTH), nn.Linear(WIDTH, WIDTH)
        nn.init.normal_(self.hints.weight, std=0.3)
        self.rounds = nn.ModuleList(_Round() for _ in range(_ROUNDS))
        self.norm = nn.LayerNorm(WIDTH)
        self.quality = mlp(WIDTH, 96, 1)
        self.label = mlp(WIDTH, 2 * WIDTH, labels, dropout=0.2)

    def forward(
        self,
        states: Tensor,
        corners: Tensor,
        votes: Tensor,
        areas: Tensor,
        seeds: Tensor,
        boxes: Tensor,
        hints: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return logits of masks, boxes, and logits of quality and of labels.

        In training, the masks and boxes of all the rounds are stacked.

        Args:
            areas: (B, P), and 0 for padding.
            seeds: (B, Q, WIDTH) the state of the patch that voted for each box, or zeros.
            hints: (B, Q) where each box comes from, as `judging` numbers that.
        """
        padding = (areas[:, None] == 0) * _NEVER
        graph = Graph(states, corners, votes, areas[:, None].sqrt(), padding)
        queries = self.hints(hints) + self.seed(seeds)
        masks, each = boxes[..., :1] * 0 + padding, []
        for own in self.rounds:
            queries, boxes, masks = own(queries, boxes.detach(), masks.detach(), graph)
            each.append((masks, boxes))
        if self.training:
            masks, boxes = (torch.stack(column) for column in zip(*each, strict=True))
        queries = self.norm(queries)
        return masks, boxes, self.quality(queries)[..., 0].float(), self.label(queries).float()
