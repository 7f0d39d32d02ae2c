"""The network that scores the graph of a sentence laid over a room."""

import torch
from torch import Tensor, nn

from pruneground.language.parser import RELATIONS
from pruneground.research.training.networks.layers import mlp, take
from pruneground.research.training.networks.tagger import (
    ATTRIBUTE_WIDTH,
    READING_WIDTHS,
    STATE_WIDTH,
)
from pruneground.stages.builtin.graph import IDLE, NESTED

_CONTEXT_WIDTH = STATE_WIDTH + ATTRIBUTE_WIDTH + 1
_HIDDEN = 80
_NESTING = 3  # "the cup on the table by the door next to the sink"
_TAG_GAIN = 12  # a one-hot input moves slowly under Adam beside a dense one


class _Potential(nn.Module):
    """Scores geometry under each view, with weights that the wording supplies."""

    def __init__(self, shared: int, viewed: int, context: int) -> None:
        super().__init__()
        self.widths = [_HIDDEN, _HIDDEN, shared, viewed, 1]
        self.shared = nn.Linear(shared, _HIDDEN)
        self.viewed = nn.Linear(viewed, _HIDDEN, bias=False)
        self.second = nn.Linear(_HIDDEN, _HIDDEN)
        self.from_context = mlp(context, 192, sum(self.widths), dropout=0.15)
        self.from_tags = nn.Linear(ATTRIBUTE_WIDTH + len(RELATIONS), sum(self.widths), bias=False)
        nn.init.zeros_(self.from_tags.weight)

    def forward(
        self, shared: Tensor, viewed: Tensor, contexts: Tensor, tags: Tensor, context_of_row: Tensor
    ) -> Tensor:
        weights = take(self.from_context(contexts) + self.from_tags(tags), context_of_row)
        shift, readout, on_shared, on_viewed, bias = weights.split(self.widths, -1)
        first = (self.shared(shared)[:, None] + self.viewed(viewed)).relu()
        second = (self.second(first) + shift[:, None]).relu()
        by_view = second @ readout[..., None] + viewed @ on_viewed[..., None]
        return (by_view[..., 0] + (shared * on_shared).sum(-1, keepdim=True) + bias) / 3


class Scorer(nn.Module):
    """Passes beliefs from anchors to their subjects, under each of four views."""

    def __init__(self, nodes: int, viewed_nodes: int, edges: int, viewed_edges: int) -> None:
        super().__init__()
        self.node = _Potential(nodes, viewed_nodes, _CONTEXT_WIDTH)
        self.edge = _Potential(edges, viewed_edges, 2 * _CONTEXT_WIDTH + 1)
        self.levels = mlp(2 * _CONTEXT_WIDTH + 1, 32, 2)

    def forward(
        self,
        readings: Tensor,
        is_target: Tensor,
        nodes: Tensor,
        viewed_nodes: Tensor,
        edges: Tensor,
        viewed_edges: Tensor,
        node_mentions: Tensor,
        link_mentions: Tensor,
        link_kinds: Tensor,
        edge_links: Tensor,
        edge_anchors: Tensor,
        edge_groups: Tensor,
        group_subjects: Tensor,
        group_links: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return each node's score and each edge's, under each view.

        A group is the edges from one subject node to one anchor mention's nodes.
        """
        states, of_target, own, relations, nested, negated = readings.split(READING_WIDTHS, 1)
        attributes = torch.where(is_target[:, None] > 0, of_target, own)
        contexts = torch.cat([states, 2 * attributes, is_target[:, None]], 1)
        tags = torch.cat([attributes / 2, relations * _TAG_GAIN], 1)
        alone = self.node(nodes, viewed_nodes, contexts, tags, node_mentions) + nodes[:, :1]

        subjects, anchors = link_mentions.unbind(1)
        is_nested = (link_kinds == NESTED)[:, None].float()
        applies = 1 - (is_nested - take(nested, anchors)).abs()
        links = torch.cat([take(contexts, link_mentions).flatten(1), is_nested * 3], 1)
        stated = take(relations, anchors) * applies * _TAG_GAIN
        tags = torch.cat([take(attributes, subjects) / 4, stated], 1)
        pairs = self.edge(edges, viewed_edges, links, tags, edge_links)
        # An anchor may be none of its nodes: detectors miss things, and some nouns are idle.
        unmatched, offset = take(self.levels(links), group_links).split(1, 1)
        unmatched = (unmatched - 2).expand(-1, 4)
        signs = (1 - 2 * take(negated, anchors) * applies) * (link_kinds != IDLE)[:, None]
        signs = take(signs, group_links)

        groups, receivers = (rows[:, None].expand(-1, 4) for rows in (edge_groups, group_subjects))
        beliefs = alone
        for _ in range(_NESTING):
            support = pairs + take(beliefs, edge_anchors)
            peak = unmatched.detach().scatter_reduce(0, groups, support.detach(), "amax")
            shares = (support - take(peak, edge_groups)).exp()
            total = (unmatched - peak).exp().scatter_add(0, groups, shares).log() + peak
            messages = (total + offset) * signs
            beliefs = alone + torch.zeros_like(alone).scatter_add(0, receivers, messages)
        return beliefs, support
