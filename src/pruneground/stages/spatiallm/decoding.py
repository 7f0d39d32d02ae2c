"""Decode several continuations of one prompt at once, each under a grammar."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from torch import Tensor
from transformers import DynamicCache

from pruneground.geometry.arrays import Floats, Ints, softmax
from pruneground.stages.spatiallm.model import SpatialLm

type Tokens = tuple[int, ...]

_FEW = 4096  # allowed tokens, up to which only their own rows of the head are used


class Tree:
    """The decoder's states after any continuations of a prompt.

    They all share one cache, and a mask lets each token see only its own past.
    """

    def __init__(self, model: SpatialLm, prompt: Tensor) -> None:
        self._model, self._cache, self._prompt = model, DynamicCache(), len(prompt)
        hidden = model.model(inputs_embeds=prompt[None], cache=self._cache, use_cache=True)
        self._states: dict[Tokens, Tensor] = {(): hidden.last_hidden_state[0, -1]}
        self._slots: dict[Tokens, list[int]] = {(): []}  # where in the cache each one's tokens are

    def __contains__(self, path: Tokens) -> bool:
        return path in self._states

    def grow(self, paths: Iterable[Tokens]) -> None:
        """Work out the states after these paths and all their beginnings, in one pass."""
        new: list[Tokens] = []

        def add(path: Tokens) -> None:
            if path not in self._slots:
                add(path[:-1])
                self._slots[path] = [*self._slots[path[:-1]], self._prompt + len(self._slots) - 1]
                new.append(path)

        for path in paths:
            add(path)
        if not new:
            return
        mask = np.zeros((len(new), self._prompt + len(self._slots) - 1), bool)
        mask[:, : self._prompt] = True
        for row, path in zip(mask, new, strict=True):
            row[self._slots[path]] = True
        device = self._model.device
        hidden = self._model.model(
            inputs_embeds=self._model.embed([path[-1] for path in new])[None],
            attention_mask=torch.from_numpy(mask).to(device)[None, None],
            position_ids=torch.tensor(
                [[self._prompt + len(path) - 1 for path in new]], device=device
            ),
            cache=self._cache,
            use_cache=True,
        )
        self._states |= zip(new, hidden.last_hidden_state[0], strict=True)

    def chances(self, path: Tokens, allowed: Ints) -> Floats:
        """Return the chance of each allowed token coming next."""
        head, state = self._model.lm_head.weight, self._states[path]
        rows = torch.from_numpy(allowed).to(state.device)
        state = state.to(head.dtype)
        logits = head[rows] @ state if len(allowed) <= _FEW else (head @ state)[rows]
        return softmax(logits.float().cpu().numpy().astype(np.float64))


@dataclass
class Draft:
    """A continuation under way. It takes the likeliest tokens, or those at the `quantiles`."""

    tokens: Tokens
    quantiles: Iterator[float] | None = None


def complete(
    tree: Tree, vocabulary: LLTokenizer, grammar: str, drafts: Sequence[Draft], limit: int
) -> list[Tokens]:
    """Continue each draft with text that fits a Lark grammar, up to `limit` tokens in all."""
    start = LLMatcher(vocabulary, LLMatcher.grammar_from_lark(grammar), log_level=0)
    comma = vocabulary.tokenize_str(",")

    def advance(draft: Draft, matcher: LLMatcher) -> list[Tokens]:
        """Write as far as the tree's states allow. Return the paths that are wanted next."""
        while not matcher.is_stopped() and len(draft.tokens) < limit:
            if not (tokens := matcher.compute_ff_tokens()):
                if draft.tokens not in tree:
                    # Most numbers end after any given digit, so the comma is read ahead.
                    return [(*draft.tokens, *comma[: matcher.validate_tokens(comma)])]
                allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8))
                chances = tree.chances(draft.tokens, allowed)
                merits = chances.cumsum() > next(draft.quantiles) if draft.quantiles else chances
                tokens = [int(allowed[merits.argmax()])]
            matcher.consume_tokens(tokens)
            draft.tokens += tuple(tokens)
        if matcher.is_error():
            raise RuntimeError(f"the grammar cannot be followed: {matcher.get_error()}")
        return []

    matchers = [start.deep_copy() for _ in drafts]
    while wanted := [
        path for pair in zip(drafts, matchers, strict=True) for path in advance(*pair)
    ]:
        tree.grow(wanted)
    return [draft.tokens for draft in drafts]
