"""Several parsers and scorers as one. Each overfits the few real sentences in its own way."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pruneground.research.training.networks.scorer import Scorer
from pruneground.research.training.networks.tagger import READING_WIDTHS, Tagger


class Taggers(nn.Module):
    def __init__(self, members: Iterable[Tagger]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *sentence: Tensor) -> tuple[Tensor, ...]:
        """Return the members' readings side by side, and the means of their logits."""
        readings, *logits = zip(*(member(*sentence) for member in self.members), strict=True)
        return torch.cat(readings, -1), *(torch.stack(own).mean(0) for own in logits)


class Scorers(nn.Module):
    def __init__(self, members: Iterable[Scorer]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, readings: Tensor, *graph: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean scores. Members may favour different views, so each sums its own."""
        parts = readings.split(sum(READING_WIDTHS), 1)
        outputs = (member(part, *graph) for member, part in zip(self.members, parts, strict=True))
        beliefs, support = map(torch.stack, zip(*outputs, strict=True))
        views = (beliefs.softmax(-1).mean(0) + 1e-9).log()
        return beliefs.logsumexp(-1, keepdim=True).mean(0) + views, support.mean(0)
