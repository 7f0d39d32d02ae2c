"""The network that reads a sentence."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.language.parser import RELATIONS, Role
from pruneground.research.training.networks.layers import mlp

STATE_WIDTH = 192
ATTRIBUTE_WIDTH = 64
# What each word hands to the scorer: its state, the target's attributes, its own attributes, the
# chance of each relation, and the chances that it is nested and negated.
READING_WIDTHS = [STATE_WIDTH, ATTRIBUTE_WIDTH, ATTRIBUTE_WIDTH, len(RELATIONS), 1, 1]
_TAG_WIDTHS = [1, len(Role), len(RELATIONS), 2, 1]
_WORD_WIDTH = 96
_HEADS = 4


class Tagger(nn.Module):
    """Encodes each word in context, and predicts the parts of the parse."""

    def __init__(self, vector_width: int, familiar_words: int, dropout: float = 0.25) -> None:
        super().__init__()
        self.own_vectors = nn.Embedding(familiar_words + 1, _WORD_WIDTH, padding_idx=0)
        nn.init.normal_(self.own_vectors.weight[1:], std=0.3)
        self.embed = nn.Linear(vector_width, _WORD_WIDTH)
        self.hint = nn.Linear(5, _WORD_WIDTH)
        self.dropout = nn.Dropout(dropout)
        self.recurrent = nn.LSTM(
            _WORD_WIDTH, STATE_WIDTH // 2, 2, batch_first=True, dropout=dropout, bidirectional=True
        )
        self.project = nn.Linear(STATE_WIDTH, 3 * STATE_WIDTH)
        self.norm = nn.LayerNorm(STATE_WIDTH)
        self.tags = mlp(STATE_WIDTH, 128, sum(_TAG_WIDTHS))
        self.attribute = nn.Linear(STATE_WIDTH + _WORD_WIDTH, ATTRIBUTE_WIDTH)

    def forward(self, vectors: Tensor, numbers: Tensor, hints: Tensor) -> tuple[Tensor, ...]:
        """Return readings, then logits: target word, role, relation, (nested, negated), "all"."""
        words = self.embed(vectors) + self.own_vectors(numbers) + self.hint(hints) * 2
        states = self.dropout(self.recurrent(self.dropout(words))[0])
        states = self.norm(states + self._attend(states))
        pointer, roles, relations, flags, wants_all = self.tags(states).split(_TAG_WIDTHS, -1)

        # The tags are learned quickly, and spare the scorer from working them out of the states.
        role, flag = roles.detach().softmax(-1)[..., None], flags.detach().sigmoid()
        values = self.attribute(torch.cat([states, words], -1)) * (1 - 2 * flag[..., 1:])
        of_target = (values * (role[:, :, Role.ADJECTIVE] + role[:, :, Role.PLACE] / 2)).sum(1)
        earlier = functional.pad(values * role[:, :, Role.ANCHOR_ADJECTIVE], (0, 0, 3, 0))
        own = earlier[:, :-3] + earlier[:, 1:-2] + earlier[:, 2:-1]
        relation = relations.detach().softmax(-1) * role[:, :, Role.NOUN]
        readings = torch.cat([states, of_target[:, None].expand_as(own), own, relation, flag], -1)
        return readings, pointer[..., 0], roles, relations, flags, wants_all[..., 0].amax(1)

    def _attend(self, states: Tensor) -> Tensor:
        heads = self.project(states).unflatten(-1, (3, _HEADS, STATE_WIDTH // _HEADS))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        weights = (query @ key.transpose(2, 3) / 4).softmax(-1)
        return (weights @ value).transpose(1, 2).flatten(2)
