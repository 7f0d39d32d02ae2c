"""The recipe for the namer, which learns from boxes alone."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pruneground.geometry.arrays import Floats, Ints, softmax
from pruneground.geometry.layout import SIDES, Layout, lengths
from pruneground.perception.detection.naming import namer_inputs
from pruneground.research.evaluation.dataset import FOLDS, Dataset, fold_of
from pruneground.research.training.disturbances import (
    is_structure,
    jitter,
    leans_of,
    without_colour,
)
from pruneground.research.training.fitting import export, fit, mean_losses, tensors
from pruneground.research.training.labels import common_labels, label_numbers
from pruneground.research.training.networks.namer import Namer, Namers
from pruneground.research.training.run import Run

STEPS = 1200
_ROOMS_PER_STEP = 16
_LEANS_BACK = 0.6  # the mean cosine from which a kind's lean tells its front


class _Room(NamedTuple):
    layout: Layout
    labels: Ints
    leans: Floats
    facings: Floats


def train_namer(data: Dataset, run: Run) -> None:
    """Write `namer.onnx`."""
    labels = common_labels(data)
    rooms = _rooms(data, labels)
    example = tensors(namer_inputs(next(iter(rooms.values())).layout))
    widths = {key: values.shape[-1] for key, values in example.items() if key != "near"}
    torch.manual_seed(0)
    network = Namers([Namer(**widths, labels=len(labels)) for _ in range(FOLDS)])
    folds = {scene: fold_of(scene) for scene in rooms}

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        # Making a room's inputs costs as much as learning from it, so the members share them.
        scenes = random.choice(list(rooms), _ROOMS_PER_STEP).tolist()
        drawn = [_disturbed(rooms[scene], random) for scene in scenes]
        each = []
        for fold, member in enumerate(network.members, 1):
            allowed = [d for scene, d in zip(scenes, drawn, strict=True) if folds[scene] != fold]
            each.append(_losses(member, allowed or drawn))
        return mean_losses(each)

    fit("namer", network, losses, run, steps=run.scaled(STEPS), rate=4e-3, decay=0.3)
    varying = {name: [0] for name in example}
    export(
        network, run.output / "namer.onnx", example, varying, {"labels": labels, "terms": run.terms}
    )


def _rooms(data: Dataset, labels: list[str]) -> dict[str, _Room]:
    """Return the train rooms. A seat with no known front is taken to lean towards its back."""
    rooms, cosines = {}, defaultdict[int, list[float]](list)
    for scene in data.scenes("train"):
        objects = data.objects[scene]
        known = (data.poses[scene][item.id].facing for item in objects)
        facings = np.array([[np.nan] * 2 if facing is None else facing for facing in known])
        room = _Room(
            Layout.of(objects), label_numbers(objects, labels), leans_of(data, scene), facings
        )
        for label, cosine in zip(room.labels, (_away(room) * facings).sum(axis=1), strict=True):
            cosines[label] += [] if np.isnan(cosine) else [cosine]
        rooms[scene] = room
    leaning = [n for n, own in cosines.items() if len(own) > 20 and np.mean(own) > _LEANS_BACK]
    for room in rooms.values():
        guessed = np.isin(room.labels, leaning) & np.isnan(room.facings[:, 0])
        room.facings[guessed] = _away(room)[guessed]
    return rooms


def _away(room: _Room) -> Floats:
    return -room.leans[:, :2] / (lengths(room.leans[:, :2])[:, None] + 0.01)


def _disturbed(room: _Room, random: np.random.Generator) -> dict[str, Any]:
    """Return the inputs and answers for some of a room's boxes, moved a little."""
    kept = random.random(len(room.labels)) < random.choice([1, 1, 0.9, 0.8, 0.5])
    if random.random() < 0.25:
        kept &= ~is_structure(room.layout)
    kept[random.integers(len(kept))] = True
    layout = jitter(room.layout.select(np.flatnonzero(kept)), random, random.uniform(0.005, 0.05))
    leans = room.leans[kept] + random.normal(0, 0.02, (len(layout), 3))
    inputs = namer_inputs(
        without_colour(layout) if random.random() < 0.12 else layout,
        leans if random.random() < 0.4 else None,
    )
    return inputs | {"labels": room.labels[kept], "facings": room.facings[kept]}


def _losses(member: torch.nn.Module, rooms: list[dict[str, Any]]) -> dict[str, Tensor]:
    starts = np.cumsum([0] + [len(room["labels"]) for room in rooms])
    rooms = [r | {"near": r["near"] + start} for r, start in zip(rooms, starts, strict=False)]
    batch = {key: np.concatenate([room[key] for room in rooms]) for key in rooms[0]}
    labels, facings = torch.from_numpy(batch.pop("labels")), batch.pop("facings")
    label_logits, front_logits = member(**tensors(batch))
    fronts = torch.from_numpy(np.nan_to_num(softmax(6 * facings @ SIDES.T))).float()
    return {
        "label": functional.cross_entropy(label_logits, labels, label_smoothing=0.02),
        "front": -0.5 * (front_logits.log_softmax(1) * fronts).sum() / (fronts.sum() + 1),
    }
