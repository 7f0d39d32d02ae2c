"""Extra losses that let a small model learn in an hour what pre-training gives a large one.

Each point token is taught its own object's class and box, and the decoder's attention is led to
the target's tokens. What is left to learn is which tokens the words mean, and to copy from them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.qwen2.modeling_qwen2 import rotate_half

from pruneground.geometry.arrays import Ints
from pruneground.research.training.grounder.samples import Sample
from pruneground.stages.spatiallm.grids import keys_of
from pruneground.stages.spatiallm.model import SpatialLm

_BLUR = 2.0  # bins
_REACH = 420  # bins; no crop's centres or sizes go further
_GUIDED_HEADS = 2


class Guidance(nn.Module):
    """Needs a tokenizer whose first tokens are the bins. Its heads are dropped after training."""

    def __init__(self, width: int, bins: int, classes: Sequence[str]) -> None:
        super().__init__()
        self._classes = {
            name: number for number, name in enumerate(classes, 2)
        }  # after none, other
        self._bins = bins
        self.naming = nn.Linear(width, len(classes) + 2)
        self.offsets = nn.Linear(width, 6)
        self.boxing = nn.Linear(width, 6 * width)

    def answer_losses(self, logits: Tensor, answers: Tensor) -> dict[str, Tensor]:
        """Return the cross-entropy of the words, and of the numbers with near bins counting too."""
        chances, is_number = logits.log_softmax(dim=1), answers < self._bins
        return {
            "words": functional.nll_loss(chances[~is_number], answers[~is_number]),
            "numbers": _blurred_loss(chances[is_number, : self._bins], answers[is_number]),
        }

    @staticmethod
    def shares(sample: Sample, cells: Ints, cell: int) -> Tensor:
        """Return (entities, tokens) how many of each entity's points each token stands for."""
        tokens = np.searchsorted(
            keys_of(cells), keys_of(sample.points[:, :3].astype(np.int64) // cell)
        )
        counts = np.zeros((len(sample.names) + 1, len(cells)), np.float32)
        np.add.at(counts, (sample.owners, tokens), 1)
        return torch.from_numpy(counts[:-1])

    def token_losses(
        self, network: SpatialLm, tokens: Tensor, sample: Sample, cells: Ints, shares: Tensor
    ) -> dict[str, Tensor]:
        """Teach each token the class and box of the object that it sees most of."""
        # A small thing would lose every token to the furniture around it.
        _, owners = (shares / (shares.sum(dim=1, keepdim=True) + 20) ** 0.5).max(dim=0)
        is_thing = shares.sum(dim=0) >= 2
        classes = owners.new_tensor([self._classes.get(name, 1) for name in sample.names])[owners]
        naming = functional.cross_entropy(self.naming(tokens).float(), classes * is_thing)
        boxes = owners.new_tensor(sample.boxes)[owners[is_thing]].clamp(max=_REACH - 1)
        cell = network.point_backbone.cell
        middles = (tokens.new_tensor(cells, dtype=torch.float32)[is_thing] + 0.5) * cell
        offsets = torch.cat([(boxes[:, :3] - middles) / cell, (boxes[:, 3:] + 2).log() - 3], dim=1)
        own, count = tokens[is_thing], max(len(boxes), 1)
        logits = (
            self.boxing(own).unflatten(1, (6, -1)).flatten(0, 1) @ network.lm_head.weight[:_REACH].T
        )
        return {
            "naming": naming,
            "offsets": (self.offsets(own) - offsets).abs().sum() / (3 * count),
            "boxing": 0.5 * _blurred_loss(logits.float().log_softmax(dim=1), boxes.flatten()),
        }

    @staticmethod
    @contextmanager
    def watching(network: SpatialLm) -> Iterator[list[tuple[Any, ...]]]:
        """Collect the attention modules of all layers but the first, with what they are given."""
        seen: list[tuple[Any, ...]] = []

        def record(module: Any, _: Any, given: dict[str, Any]) -> None:
            seen.append((module, given["hidden_states"][0], *given["position_embeddings"]))

        with ExitStack() as stack:
            for layer in network.model.layers[1:]:
                stack.enter_context(
                    layer.self_attn.register_forward_pre_hook(record, with_kwargs=True)
                )
            yield seen

    @staticmethod
    def attention_loss(
        layers: list[tuple[Any, ...]], rows: Tensor, mask: Tensor, wanted: Tensor
    ) -> Tensor:
        """Lead some heads, at the `rows` that predict numbers, to the tokens that are `wanted`."""
        weights = wanted / wanted.amax(dim=1, keepdim=True).clamp(min=1)
        losses = []
        for attention, hidden, cos, sin in layers:

            def heads(projection: nn.Linear, at: Tensor | slice) -> Tensor:
                x = projection(hidden[at]).unflatten(1, (-1, attention.head_dim))[:, :_GUIDED_HEADS]  # noqa: B023
                return (x * cos[0, at, None] + rotate_half(x) * sin[0, at, None]).transpose(0, 1)  # noqa: B023

            scores = heads(attention.q_proj, rows) @ heads(attention.k_proj, slice(None)).mT
            chances = (scores * attention.scaling).masked_fill(~mask, -torch.inf).softmax(dim=2)
            losses.append(-((chances * weights.sqrt()).sum(dim=2) + 1e-3).log().mean())
        return torch.stack(losses).mean()


def _blurred_loss(log_chances: Tensor, bins: Tensor) -> Tensor:
    distances = torch.arange(log_chances.shape[1], device=bins.device) - bins[:, None]
    wanted = (-0.5 * (distances / _BLUR).clamp(-8, 8) ** 2).softmax(dim=1)
    return -(wanted * log_chances).sum() / max(len(bins), 1)
