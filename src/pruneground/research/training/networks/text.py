"""MiniLM, cut in two: a frozen encoder that every text passes through, and the parser above it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.language.tags import ASKINGS, RELATIONS, Role, Segment
from pruneground.research.training.networks.layers import mlp

# For each word: two pointers, its segment, role and relation, then nested, negated, continues.
TAG_WIDTHS = [2, len(Segment), len(Role), len(RELATIONS), 3]


class Layer(nn.Module):
    """One of BERT's layers, written so that it exports as a few large operations."""

    def __init__(self, pretrained: Any, heads: int) -> None:
        super().__init__()
        own, self.heads = pretrained.attention.self, heads
        self.project = nn.Linear(own.query.in_features, 3 * own.query.in_features)
        parts = (own.query, own.key, own.value)
        self.project.weight.data = torch.cat([part.weight.data for part in parts])
        self.project.bias.data = torch.cat([part.bias.data for part in parts])
        self.mix, self.first_norm = (
            pretrained.attention.output.dense,
            pretrained.attention.output.LayerNorm,
        )
        self.widen, self.narrow = pretrained.intermediate.dense, pretrained.output.dense
        self.second_norm, self.dropout = pretrained.output.LayerNorm, nn.Dropout(0.1)

    def forward(self, states: Tensor, padding: Tensor | None) -> Tensor:
        query, key, value = (
            self.project(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        logits = query @ key.transpose(2, 3) * (self.mix.in_features // self.heads) ** -0.5
        weights = (logits if padding is None else logits + padding).softmax(-1)
        attended = (weights @ value).transpose(1, 2).flatten(2)
        states = self.first_norm(states + self.dropout(self.mix(attended)))
        inner = functional.gelu(self.widen(states))
        return self.second_norm(states + self.dropout(self.narrow(inner)))


class Encoder(nn.Module):
    """The lower half of a pretrained BERT."""

    def __init__(self, bert: Any) -> None:
        super().__init__()
        tables, layers = bert.embeddings, bert.encoder.layer
        self.pieces, self.norm = tables.word_embeddings, tables.LayerNorm
        places = tables.position_embeddings.weight + tables.token_type_embeddings.weight[0]
        self.places = nn.Parameter(places.detach())
        lower = layers[: len(layers) // 2]
        self.layers = nn.ModuleList(Layer(own, bert.config.num_attention_heads) for own in lower)
        self.requires_grad_(False).eval()

    def forward(self, pieces: Tensor, padding: Tensor | None = None) -> Tensor:
        states = self.norm(self.pieces(pieces) + self.places[: pieces.shape[1]])
        for layer in self.layers:
            states = layer(states, padding)
        return states


class Tagger(nn.Module):
    """The upper half, which learns to tag. `kinds` are the vectors of what a need may call for."""

    def __init__(self, bert: Any, kinds: Tensor) -> None:
        super().__init__()
        upper, width = bert.encoder.layer[len(bert.encoder.layer) // 2 :], kinds.shape[1]
        self.layers = nn.ModuleList(Layer(own, bert.config.num_attention_heads) for own in upper)
        self.tags = mlp(width, 256, sum(TAG_WIDTHS))
        self.asking, self.kinds = mlp(width, 128, len(ASKINGS)), nn.Linear(width, len(kinds))
        self.kinds.weight.data = functional.normalize(kinds - kinds.mean(0)) * 2
        nn.init.constant_(self.kinds.bias, -6)

    def forward(self, states: Tensor, padding: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return logits: each piece's tags, what the sentence asks, and which kinds it needs."""
        for layer in self.layers:
            states = layer(states, padding)
        tags = self.tags(states)
        # A need is read from the words that state it.
        needed = tags.detach().split(TAG_WIDTHS, -1)[2].softmax(-1)[..., Role.NEED] + 0.01
        weights = needed.log() if padding is None else needed.log() + padding[:, 0, 0]
        need = (weights.softmax(1)[..., None] * states).sum(1)
        return *tags.split(TAG_WIDTHS, -1), self.asking(states[:, 0]), self.kinds(need)
