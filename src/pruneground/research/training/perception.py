"""The recipe for the segmenter and the judge, which are trained together."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import iou
from pruneground.geometry.objects import STRUCTURE
from pruneground.perception.detection.merging import Candidates, merge
from pruneground.perception.detection.patches import network_inputs
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.fitting import export, fit, tensors
from pruneground.research.training.labelled_scans import LabelledRoom, Rooms, vary
from pruneground.research.training.networks.layers import take
from pruneground.research.training.networks.segmenter import Judge, Segmenter
from pruneground.research.training.run import Run

STEPS = 14_000
WIDTH = 96
_CANDIDATES_PER_STEP = 256


class _Perception(nn.Module):
    def __init__(self, labels: list[str]) -> None:
        super().__init__()
        self.segmenter = Segmenter(WIDTH)
        self.judge = Judge(WIDTH, len(labels))
        self.patch_label = nn.Linear(WIDTH, len(labels))
        self.structure = np.array([label in STRUCTURE for label in labels])

    def losses(self, room: LabelledRoom, random: np.random.Generator) -> dict[str, Tensor]:
        inputs = tensors(network_inputs(room.patches, int(random.integers(12))))
        states, votes, logits = self.segmenter(**inputs)
        candidates = merge(room.patches, logits.detach().sigmoid().numpy())
        quality, matched = _true_quality(room, candidates)
        chances = (quality + 0.1) ** 2 * np.where(self.structure[room.labels[matched]], 0.4, 1)
        count = min(_CANDIDATES_PER_STEP, len(quality))
        rows = random.choice(len(quality), count, replace=False, p=chances / chances.sum())
        chosen = tensors(
            {k: v if k == "order" else v[rows] for k, v in candidates._asdict().items()}
        )
        quality_logits, label_logits = self.judge(states, votes, inputs["areas"], **chosen)
        truth = torch.tensor(quality[rows], dtype=torch.float32)
        label_losses = functional.cross_entropy(
            label_logits,
            torch.tensor(room.labels[matched[rows]]),
            reduction="none",
            label_smoothing=0.02,
        )
        return self._patch_losses(room, states, votes, logits) | {
            "quality": 2 * functional.binary_cross_entropy_with_logits(quality_logits, truth),
            "label": 0.5 * _mean(label_losses, truth.square()),
        }

    def _patch_losses(
        self, room: LabelledRoom, states: Tensor, votes: Tensor, logits: Tensor
    ) -> dict[str, Tensor]:
        owners = room.counts.argmax(axis=1)
        things = (owners > 0) & ~self.structure[room.labels[owners]]
        # Each object counts nearly alike, however many patches it has.
        weights = torch.tensor(np.bincount(owners)[owners] ** -0.4 * (owners > 0)).float()
        touching, owner = torch.from_numpy(room.patches.touching), torch.from_numpy(owners)
        same = (take(owner, touching) == owner[:, None]).float()
        seams = functional.binary_cross_entropy_with_logits(logits, same, reduction="none")
        labels = functional.cross_entropy(
            self.patch_label(states), torch.tensor(room.labels[owners]), reduction="none"
        )
        misses = (votes - torch.from_numpy(room.corners.mean(axis=1)[owners])).abs().sum(1)
        return {
            "affinity": 4 * _mean(seams, weights[:, None] + take(weights, touching)),
            "patch label": 0.5 * _mean(labels, weights),
            "vote": 1.5 * _mean(misses, weights * torch.from_numpy(things)),
        }


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / (weights.sum() + 1e-6)


def _true_quality(room: LabelledRoom, candidates: Candidates) -> tuple[Floats, Ints]:
    """Return each candidate's best object, and the mean of their IoUs by points and by box."""
    running = np.cumsum(np.r_[room.counts[:1] * 0, room.counts[candidates.order]], axis=0)
    shared = running[candidates.spans[:, 1]] - running[candidates.spans[:, 0]]
    overlaps = shared / np.maximum(shared.sum(axis=1, keepdims=True) + running[-1] - shared, 1)
    overlaps[:, 0] = 0
    matched = overlaps.argmax(axis=1)
    found, true = candidates.corners, room.corners[matched]
    by_box = iou(found[:, 0] - 0.01, found[:, 1] + 0.01, true[:, 0] - 0.01, true[:, 1] + 0.01)
    return (overlaps.max(axis=1) + by_box).astype(np.float64) / 2 * (matched > 0), matched


def train_perception(data: Dataset, run: Run) -> None:
    """Write `segmenter.onnx` and `judge.onnx`."""
    rooms = Rooms(data, run)
    torch.manual_seed(0)
    network = _Perception(rooms.labels)

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        return network.losses(vary(rooms[int(random.integers(len(rooms)))], random), random)

    fit("segmenter", network, losses, run, steps=run.scaled(STEPS), rate=2e-3, decay=0.1)
    _export(network, rooms[0], rooms.labels, run.output)


@torch.no_grad()
def _export(network: _Perception, room: LabelledRoom, labels: list[str], folder: Path) -> None:
    inputs = tensors(network_inputs(room.patches))
    varying = {name: [1 if name == "around" else 0] for name in inputs}
    export(network.segmenter, folder / "segmenter.onnx", inputs, varying)
    states, votes, logits = network.segmenter(**inputs)
    candidates = merge(room.patches, logits.sigmoid().numpy())
    inputs = {"states": states, "votes": votes, "areas": inputs["areas"]}
    inputs |= tensors(candidates._asdict())
    varying = {name: [0] for name in inputs}
    export(network.judge, folder / "judge.onnx", inputs, varying, {"labels": labels})
