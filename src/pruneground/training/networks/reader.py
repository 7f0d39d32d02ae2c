"""The networks that read a sentence and score the graph laid over a room."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.language.parser import RELATIONS, Role
from pruneground.stages.scoring.graph import IDLE, NESTED
from pruneground.training.networks.layers import mlp, take

STATE_WIDTH = 192
_ATTRIBUTE_WIDTH = 64
_CONTEXT_WIDTH = STATE_WIDTH + _ATTRIBUTE_WIDTH
_HIDDEN = 64
_NESTING = 3  # "the cup on the table by the door next to the sink"


class Tagger(nn.Module):
    """Encodes each word in context, and predicts the parts of the parse."""

    def __init__(self, vector_width: int, familiar_words: int, dropout: float = 0.2) -> None:
        super().__init__()
        self.own_vectors = nn.Embedding(familiar_words + 1, 96, padding_idx=0)
        nn.init.normal_(self.own_vectors.weight[1:], std=0.3)
        self.embed = nn.Linear(vector_width, 96)
        self.hint = nn.Linear(5, 96)
        self.dropout = nn.Dropout(dropout)
        self.recurrent = nn.LSTM(
            96, STATE_WIDTH // 2, 2, batch_first=True, dropout=dropout, bidirectional=True
        )
        self.project = nn.Linear(STATE_WIDTH, 3 * STATE_WIDTH)
        self.norm = nn.LayerNorm(STATE_WIDTH)
        self.tags = mlp(STATE_WIDTH, 128, 1 + len(Role) + len(RELATIONS) + 3)
        self.attribute = nn.Linear(STATE_WIDTH + 96, _ATTRIBUTE_WIDTH)

    def forward(self, vectors: Tensor, numbers: Tensor, hints: Tensor) -> tuple[Tensor, ...]:
        """Return states, then logits: target word, role, relation, (nested, negated), "all"."""
        words = self.embed(vectors) + self.own_vectors(numbers) + self.hint(hints) * 2
        states = self.dropout(self.recurrent(self.dropout(words))[0])
        states = self.norm(states + self._attend(states))
        pointer, roles, relations, flags, wants_all = self.tags(states).split(
            [1, len(Role), len(RELATIONS), 2, 1], -1
        )

        # A short cut from describing words to their noun: the LSTM alone learns it slowly.
        chances, values = (
            roles.detach().softmax(-1)[..., None],
            self.attribute(torch.cat([states, words], -1)),
        )
        of_target = (values * (chances[:, :, Role.ADJECTIVE] + chances[:, :, Role.PLACE] / 2)).sum(
            1, keepdim=True
        )
        earlier = functional.pad(values * chances[:, :, Role.ANCHOR_ADJECTIVE], (0, 0, 3, 0))
        of_anchor = earlier[:, :-3] + earlier[:, 1:-2] + earlier[:, 2:-1]
        states = torch.cat([states, of_target.expand_as(of_anchor), of_anchor], -1)
        return states, pointer[..., 0], roles, relations, flags, wants_all[..., 0].amax(1)

    def _attend(self, states: Tensor) -> Tensor:
        query, key, value = (
            self.project(states).unflatten(-1, (3, 4, STATE_WIDTH // 4)).permute(2, 0, 3, 1, 4)
        )
        weights = (query @ key.transpose(2, 3) / 4).softmax(-1)
        return (weights @ value).transpose(1, 2).flatten(2)


class _Potential(nn.Module):
    """Scores geometry under each view, as directed by the wording."""

    def __init__(self, shared: int, viewed: int, context: int) -> None:
        super().__init__()
        self.widths = [_HIDDEN, _HIDDEN, shared, viewed, 1]
        self.shared, self.viewed = (
            nn.Linear(shared, _HIDDEN),
            nn.Linear(viewed, _HIDDEN, bias=False),
        )
        self.second = nn.Linear(_HIDDEN, _HIDDEN)
        self.direct = mlp(context, 192, sum(self.widths), dropout=0.1)

    def forward(
        self, shared: Tensor, viewed: Tensor, contexts: Tensor, context_of_row: Tensor
    ) -> Tensor:
        shift, readout, on_shared, on_viewed, bias = take(
            self.direct(contexts), context_of_row
        ).split(self.widths, -1)
        first = (self.shared(shared)[:, None] + self.viewed(viewed)).relu()
        second = (self.second(first) + shift[:, None]).relu()
        by_view = second @ readout[..., None] + viewed @ on_viewed[..., None]
        return (by_view[..., 0] + (shared * on_shared).sum(-1, keepdim=True) + bias) / 3


class Scorer(nn.Module):
    """Passes beliefs from anchors to their subjects, and sums over the four views."""

    def __init__(self, nodes: int, viewed_nodes: int, edges: int, viewed_edges: int) -> None:
        super().__init__()
        self.node = _Potential(nodes, viewed_nodes, _CONTEXT_WIDTH + 1)
        self.edge = _Potential(edges, viewed_edges, 2 * _CONTEXT_WIDTH + 1)
        self.unmatched = nn.Linear(2 * _CONTEXT_WIDTH + 1, 1)

    def forward(
        self,
        states: Tensor,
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
        states, of_target, of_anchor = states.split(
            [STATE_WIDTH, _ATTRIBUTE_WIDTH, _ATTRIBUTE_WIDTH], 1
        )
        states = torch.cat(
            [states, 2 * torch.where(is_target[:, None] > 0, of_target, of_anchor)], 1
        )
        own = self.node(
            nodes, viewed_nodes, torch.cat([states, is_target[:, None]], 1), node_mentions
        )
        own = own + nodes[:, :1]
        links = torch.cat(
            [take(states, link_mentions).flatten(1), (link_kinds == NESTED)[:, None] * 3.0], 1
        )
        pairs = self.edge(edges, viewed_edges, links, edge_links)
        # An anchor may be none of its nodes: detectors miss things, and some nouns are idle.
        unmatched = take(self.unmatched(links) - 2, group_links).expand(-1, 4)
        real = (take(link_kinds, group_links) != IDLE)[:, None]
        groups, subjects = edge_groups[:, None].expand(-1, 4), group_subjects[:, None].expand(-1, 4)
        beliefs = own
        for _ in range(_NESTING):
            support = pairs + take(beliefs, edge_anchors)
            peak = unmatched.detach().scatter_reduce(0, groups, support.detach(), "amax")
            total = (
                (unmatched - peak)
                .exp()
                .scatter_add(0, groups, (support - take(peak, edge_groups)).exp())
            )
            beliefs = own + torch.zeros_like(own).scatter_add(
                0, subjects, (total.log() + peak) * real
            )
        return beliefs, support
