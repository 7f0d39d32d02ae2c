"""The scorer: a transformer in which objects attend to the words, and to each other.

Left and right need a view, so each object keeps two directions, which it mixes anew in each layer
from those around it. The first is trained to be the way that the speaker looks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.language.tags import RELATIONS, Role
from pruneground.research.training.networks.layers import mlp, soft_log
from pruneground.research.training.networks.surroundings import (
    Surroundings,
    length,
    seen,
    standing,
    surroundings,
)

WIDTH, HEADS, LAYERS, TEXT_LAYERS, DROPOUT = 128, 4, 3, 2, 0.1
_NODE_FEATURES, _PAIR_FEATURES, _WAYS = 111, 43, 5
_VIEWS, _FIXED = 2, 24
_PAIR = _FIXED + 8
_OF_A_MENTION = 64
_NEVER = -1e4


class _Attention(nn.Module):
    """From some states to the words."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.query = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)
        self.offer, self.mix = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, states: Tensor, words: Tensor, padding: Tensor) -> Tensor:
        query = self.query(self.norm(states)).unflatten(-1, (HEADS, -1)).transpose(1, 2)
        key, value = self.offer(words).unflatten(-1, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        weights = (query @ key.transpose(2, 3) * (HEADS / WIDTH) ** 0.5 + padding).softmax(-1)
        return self.mix((weights @ value).transpose(1, 2).flatten(2))


def _feed_forward() -> nn.Module:
    return nn.Sequential(nn.LayerNorm(WIDTH), mlp(WIDTH, 2 * WIDTH, WIDTH))


class _Words(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(width, WIDTH))
        self.tags = nn.Embedding(len(Role) + len(RELATIONS) + 5, WIDTH)
        nn.init.normal_(self.tags.weight, std=0.3)
        self.attend = nn.ModuleList(_Attention() for _ in range(TEXT_LAYERS))
        self.think = nn.ModuleList(_feed_forward() for _ in range(TEXT_LAYERS))
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(DROPOUT)

    def forward(self, states: Tensor, tags: Tensor, padding: Tensor) -> Tensor:
        starts = tags.new_tensor([0, len(Role), len(Role) + len(RELATIONS)])
        words = self.narrow(states) * 2 + self.tags(tags + starts).sum(2)
        for attend, think in zip(self.attend, self.think, strict=True):
            words = words + self.dropout(attend(words, self.norm(words), padding))
            words = words + self.dropout(think(words))
        return self.norm(words)


class _Layer(nn.Module):
    """Besides the usual heads, each anchor has one that looks only at the objects that it names."""

    def __init__(self) -> None:
        super().__init__()
        self.read, self.think, self.norm = _Attention(), _feed_forward(), nn.LayerNorm(WIDTH)
        self.widths = [WIDTH, WIDTH, WIDTH, HEADS * _PAIR, _PAIR, _OF_A_MENTION, _OF_A_MENTION, 1]
        self.project = nn.Linear(WIDTH, sum(self.widths))
        self.of_mention = nn.Linear(WIDTH, _PAIR + WIDTH + 2 * _OF_A_MENTION + 2)
        self.evidence = nn.Linear(_PAIR + 6, _OF_A_MENTION)
        self.mix = nn.Linear(WIDTH + HEADS * _PAIR + _OF_A_MENTION, WIDTH)
        self.turn = nn.Linear(WIDTH, _VIEWS * (_WAYS + _VIEWS + 3 * (HEADS + 1)))
        self.from_view, self.dropout = nn.Linear(21, WIDTH), nn.Dropout(DROPOUT)

    def forward(
        self,
        states: Tensor,
        views: Tensor,
        around: Surroundings,
        fixed: Tensor,
        text: tuple[Tensor, Tensor, Tensor, Tensor],
        rank: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the new states and views, and (B, N, mentions, N) each object's anchors."""
        words, padding, mentions, named = text
        states = states + self.dropout(self.read(states, words, padding))
        query, key, value, on_pairs, on_anchors, as_anchor, as_subject, is_rival = self.project(
            self.norm(states)
        ).split(self.widths, -1)
        viewed = seen(around.offsets[:, :, :, None], views[:, :, None]).flatten(3)
        turned = seen(around.bearings, views[:, :, None, 0])
        pairs = torch.cat(
            [
                fixed,
                *(
                    own.to(fixed.dtype)
                    for own in (soft_log(viewed, 0.4), turned * 2, turned.abs() * 2 - 1)
                ),
            ],
            -1,
        )
        states = states + self.from_view(_in_view(viewed[..., :2], views, around, is_rival, rank))

        wanted, sought, gain, shift, levels = self.of_mention(mentions).split(
            [_PAIR, WIDTH, _OF_A_MENTION, _OF_A_MENTION, 2], -1
        )
        queries = torch.cat(
            [on_pairs.unflatten(-1, (HEADS, -1)), wanted[:, None] + on_anchors[:, :, None]], 2
        )
        logits = (queries @ pairs.transpose(2, 3)).float() * _PAIR**-0.5 + (
            1 - around.together[:, :, None]
        ) * _NEVER
        query, key, value = (
            own.unflatten(-1, (HEADS, -1)).transpose(1, 2) for own in (query, key, value)
        )
        usual = (query @ key.transpose(2, 3) * (HEADS / WIDTH) ** 0.5).transpose(1, 2)
        fitting = named + sought @ self.norm(states).transpose(1, 2) * WIDTH**-0.5
        logits = logits + torch.cat(
            [usual.float(), fitting[:, None].expand(-1, states.shape[1], -1, -1)], 2
        )
        # A head may find nothing: detectors miss things, and some nouns are idle.
        nothing = torch.cat(
            [torch.zeros_like(levels[:, :1, :1]).expand(-1, HEADS, -1), levels[..., :1] - 2], 1
        )
        total = torch.cat(
            [logits, nothing[:, None].expand(-1, states.shape[1], -1, -1)], -1
        ).logsumexp(-1, keepdim=True)
        weights = (logits - total).exp()
        low = weights.to(pairs.dtype)
        pooled = low @ pairs
        attended = (low[:, :, :HEADS].transpose(1, 2) @ value).transpose(1, 2).flatten(2)

        # The directions to what a head found, and those things' fronts and views.
        towards = -(weights @ around.bearings).float()
        theirs = (
            weights.flatten(1, 2) @ torch.cat([around.ways[:, :, 0], views[:, :, 0]], -1)
        ).float()
        found = torch.cat([towards, theirs.unflatten(1, (states.shape[1], -1))], -1)
        own, share = towards[:, :, HEADS:], weights[:, :, HEADS:].sum(-1, keepdim=True)
        between = [seen(own, own.roll(step, 2))[..., 1:] for step in (1, -1)]
        facts = [
            pooled[:, :, HEADS:],
            soft_log(total[:, :, HEADS:], 1),
            share,
            *between,
            seen(own, around.ways[:, :, :1]),
        ]
        anchors = (low[:, :, HEADS:].flatten(1, 2) @ as_anchor).unflatten(1, (states.shape[1], -1))
        said = self.evidence(torch.cat([own.to(pairs.dtype) for own in facts], -1)) + anchors
        is_named = (named.amax(-1) > _NEVER / 2)[:, None, :, None]
        told = (
            functional.relu(said * (1 + gain[:, None]) + shift[:, None] + as_subject[:, :, None])
            * is_named
        ).sum(2)
        states = states + self.dropout(
            self.mix(torch.cat([attended, pooled[:, :, :HEADS].flatten(2), told], -1))
        )
        states = states + self.dropout(self.think(states))

        steering = (found[:, :, HEADS:] * levels[:, None, :, 1:].float() * is_named).sum(
            2, keepdim=True
        )
        ways = torch.cat(
            [
                around.ways,
                views,
                torch.cat([found[:, :, :HEADS], steering], 2).unflatten(-1, (3, 2)).flatten(2, 3),
            ],
            2,
        )
        mixed = (
            self.turn(self.norm(states)).float().unflatten(-1, (_VIEWS, -1, 1)) * ways[:, :, None]
        ).sum(3)
        mixed = views + mixed
        return states, mixed / (length(mixed) ** 2 + 0.1).sqrt(), weights[:, :, HEADS:]


def _in_view(
    offsets: Tensor, views: Tensor, around: Surroundings, is_rival: Tensor, rank: Tensor
) -> Tensor:
    """Count each object's rivals on each side of it in its first view: all, and those in line."""
    rivals = around.rivals * (is_rival.float().transpose(1, 2) + 2).sigmoid() * 1.1
    beyond = (torch.cat([offsets, -offsets], -1) / 0.05 - 2).sigmoid() * rivals[..., None]
    in_line = ((0.45 - offsets.abs().flip(-1)) / 0.06).sigmoid()
    counts, lined_up = beyond.sum(2), (beyond * torch.cat([in_line, in_line], -1)).sum(2)
    nearby = (beyond * (-offsets.square().sum(-1, keepdim=True) / 2).exp()).sum(2)
    view = views[:, :, 0]
    facts = [standing(counts, rank), standing(lined_up, rank), 2 / (1 + nearby) - 1]
    facts += [
        2 / (1 + (counts[..., :1] - counts[..., 2:3]).abs()) - 1,
        soft_log(seen(around.placed, view), 1),
    ]
    return torch.cat(
        [
            *facts,
            seen(around.ways[:, :, :4:2], view[:, :, None]).flatten(2) * 2,
            seen(around.ways[:, :, 3], view) * 2,
        ],
        -1,
    )


class Scorer(nn.Module):
    def __init__(self, state_width: int, kinds: int) -> None:
        super().__init__()
        self.words, self.kinds = _Words(state_width), nn.Linear(kinds, WIDTH, bias=False)
        nn.init.normal_(self.kinds.weight, std=0.3)
        self.nodes, self.pairs = (
            mlp(_NODE_FEATURES, 2 * WIDTH, WIDTH),
            mlp(_PAIR_FEATURES, 64, _FIXED),
        )
        self.named = nn.Linear(3 * WIDTH, 2 * WIDTH)
        self.own = nn.Linear(WIDTH, _VIEWS * _WAYS)
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.judge = nn.Sequential(nn.LayerNorm(WIDTH), mlp(WIDTH, WIDTH, 2))

    def forward(
        self,
        objects: Tensor,
        kinds: Tensor,
        fits: Tensor,
        heads: Tensor,
        states: Tensor,
        tags: Tensor,
        rank: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return each object's logits of being meant and of fitting, its anchors and its views."""
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            around = surroundings(objects, kinds, fits[:, 0], rank)
        padding = (1.0 - tags[:, None, None, :, 3]) * _NEVER
        words = self.words(states, tags[..., :3], padding)
        mentions = words.gather(1, heads[..., :1].expand(-1, -1, WIDTH))
        chances = fits @ fits.new_tensor([0.5, 0.25, 0.25])
        named = (chances.float() + 2e-3).log() + (1.0 - heads[..., 1:]) * _NEVER
        shares = (fits[..., 0] / (fits[..., 0].amax(2, keepdim=True) + 0.05)).transpose(1, 2)
        whole = words[:, :1].expand(-1, objects.shape[1], -1)
        gain, shift = self.named(
            torch.cat(
                [shares[..., :1] * mentions[:, :1], shares[..., 1:] @ mentions[:, 1:], whole], -1
            )
        ).chunk(2, -1)
        current = ((self.nodes(around.nodes) + self.kinds(kinds)) * (1 + gain) + shift).float()
        mix = self.own(functional.layer_norm(current, [WIDTH])).float()
        views = (mix.unflatten(-1, (_VIEWS, -1, 1)) * around.ways[:, :, None]).sum(3) - around.ways[
            :, :, 1:2
        ]
        views, fixed, each = views / (length(views) ** 2 + 0.1).sqrt(), self.pairs(around.pairs), []
        for layer in self.layers:
            each.append(views[:, :, 0])
            current, views, anchors = layer(
                current, views, around, fixed, (words, padding, mentions, named), rank
            )
        choice, truth = self.judge(current).float().unbind(-1)
        return (
            2 * choice + (fits[:, 0, :, 0] + 1e-3).log(),
            2 * truth,
            anchors,
            torch.stack(each, 2),
        )


class Committee(nn.Module):
    """Scorers that were trained apart err differently, so their mean errs less."""

    def __init__(self, members: list[Scorer]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: Tensor, **named: Tensor) -> tuple[Tensor, ...]:
        each = [member(*inputs, **named) for member in self.members]
        return tuple(sum(own[1:], own[0]) / len(own) for own in zip(*each, strict=True))
