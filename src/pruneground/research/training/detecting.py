"""What the segmenter and the judge are asked in training, and how their answers are marked."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.geometry.objects import STRUCTURE
from pruneground.perception.detection.judging import GIVEN, SEEDED
from pruneground.perception.detection.patches import Patches
from pruneground.research.training.fitting import half_precision
from pruneground.research.training.networks.judge import Judge
from pruneground.research.training.networks.layers import take
from pruneground.research.training.networks.segmenter import WIDTH, Segmenter

_READ = ({*Patches._fields} - {"nearby"}) | {"around", "members"}
_SEEDED, _GIVEN = 52, 12  # queries of each kind in a room
_STRUCTURE_WEIGHT = 0.35


class Detecting(nn.Module):
    def __init__(self, labels: list[str]) -> None:
        super().__init__()
        self.segmenter, self.judge = Segmenter(), Judge(len(labels))
        self.patch_label = nn.Linear(WIDTH, len(labels))
        self.worth: Tensor
        worth = [_STRUCTURE_WEIGHT if label in STRUCTURE else 1 for label in labels]
        self.register_buffer("worth", torch.tensor(worth, dtype=torch.float32), persistent=False)

    def losses(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Mark a batch as `batched` makes it."""
        room, places, owners = batch["room"], batch["places"], batch["owners"]
        with half_precision(room.device.type):
            states, votes, merits = self.segmenter(**{key: batch[key] for key in _READ})
            patch_labels = self.patch_label(states).float()

        truth = states.new_zeros(len(room), batch["labels"].shape[1] + 1, dtype=torch.float32)
        truth = truth.scatter(1, owners, batch["shares"])[:, :-1]
        is_real, rows, owner = places >= 0, places.clamp(min=0), owners[:, 0]
        shares = (truth[rows] * is_real[..., None]).mT
        labels, corners = batch["labels"][room, owner], batch["corners"][room, owner]
        # Each object counts nearly alike, however many patches it has.
        weights = (shares.sum(2)[room, owner] + 1) ** -0.6 * self.worth[labels]
        known, fits = weights * (owner > 0), _iou(votes.detach(), corners) * (owner > 0)
        losses = {
            "patch label": 0.4 * _mean(_cross_entropy(patch_labels, labels), known),
            "vote": _mean(_box_losses(votes, corners), known),
            "merit": _mean(_surprise(merits, fits), weights),
        }

        chances = weights * (0.15 + fits + merits.detach().sigmoid()) * (0.4 + 0.6 * (owner > 0))
        seeds = rows.gather(1, torch.multinomial(chances[rows] * is_real, _SEEDED, True))
        shown = (shares.sum(2) > 0.5) * self.worth[batch["labels"]] + 1e-9
        shown[:, 0] = 1e-9
        asked = torch.multinomial(shown, _GIVEN, True)
        boxes = _loosened(_of(batch["corners"], asked))
        areas = batch["areas"][rows] * is_real
        with half_precision(room.device.type):
            answers = self.judge(
                take(states, rows),
                torch.cat([batch["low"], batch["high"]], 1)[rows],
                votes.detach()[rows],
                areas,
                functional.pad(take(states, seeds), (0, 0, 0, _GIVEN)),
                torch.cat([votes.detach()[seeds], boxes], 1),
                functional.pad(torch.full_like(asked, GIVEN), (_SEEDED, 0), value=SEEDED),
            )
        meant = torch.cat([owner[seeds], asked], 1)
        return losses | self._of_queries(answers, meant, shares, areas[:, None], batch)

    def _of_queries(
        self,
        answers: tuple[Tensor, ...],
        meant: Tensor,
        shares: Tensor,
        areas: Tensor,
        batch: Mapping[str, Tensor],
    ) -> dict[str, Tensor]:
        masks, boxes, qualities, label_logits = answers
        wanted, weights, is_known = _of(shares, meant), areas.sqrt(), (meant > 0).float()
        chances = masks.sigmoid() * weights
        size = (wanted * weights).sum(-1)
        dice = 1 - (2 * (chances * wanted).sum(-1) + 0.01) / (chances.sum(-1) + size + 0.01)
        wrong = _surprise(masks, wanted.expand_as(masks)).sum(-1) / (wanted.sum(-1) + 6)

        # A query that drifts to another object is as good as its likeness to that one.
        chosen = (masks[-1].detach() > 0) * areas
        common = chosen @ shares.mT
        overlaps = common / (chosen.sum(-1, True) + areas @ shares.mT - common + 1e-6)
        overlaps[..., 0] = 1e-6
        overlap, found = overlaps.max(-1)
        is_seeded = torch.arange(meant.shape[1], device=meant.device) < _SEEDED
        found = torch.where(is_seeded, found, meant)
        by_box = _iou(boxes[-1].detach(), _of(batch["corners"], found))
        quality = (overlap + by_box) / 2 * (found > 0)
        naming = torch.where(is_seeded, quality.square(), 0.7) * (found > 0)
        labels = batch["labels"].gather(1, found)
        return {
            "mask": _mean((2 * dice + wrong.clamp(max=3)).mean(0), is_known),
            "box": _mean(_box_losses(boxes, _of(batch["corners"], meant)).mean(0), is_known),
            "quality": 2 * _surprise(qualities, quality).mean(),
            "label": 0.6 * _mean(_cross_entropy(label_logits, labels), naming),
        }


def _loosened(boxes: Tensor) -> Tensor:
    """Return boxes as a user gives them."""
    sizes = (boxes[..., 3:] - boxes[..., :3]).clamp(max=1.5).repeat(1, 1, 2) + 0.1
    looseness = torch.rand_like(boxes[..., :1]) ** 2 * 0.06
    low, high = (boxes + torch.randn_like(boxes) * sizes * looseness).split(3, -1)
    return torch.cat([torch.minimum(low, high), torch.maximum(low, high)], -1)


def _of(values: Tensor, things: Tensor) -> Tensor:
    return values.gather(1, things[..., None].expand(-1, -1, values.shape[-1]))


def _iou(one: Tensor, other: Tensor) -> Tensor:
    def volume(low: Tensor, high: Tensor) -> Tensor:
        x, y, z = (high - low + 0.02).relu().unbind(-1)
        return x * y * z

    common = volume(torch.maximum(one, other)[..., :3], torch.minimum(one, other)[..., 3:])
    return common / (volume(*one.split(3, -1)) + volume(*other.split(3, -1)) - common + 1e-6)


def _box_losses(boxes: Tensor, true: Tensor) -> Tensor:
    sizes = true[..., 3:] - true[..., :3] + 0.2
    misses = (boxes - true).abs() / torch.cat([sizes, sizes], -1)
    return 1 - _iou(boxes, true) + misses.log1p().sum(-1) / 2


def _surprise(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    each = functional.cross_entropy(
        logits.flatten(0, -2), labels.flatten(), reduction="none", label_smoothing=0.03
    )
    return each.view_as(labels)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / (weights.sum() + 1e-6)
