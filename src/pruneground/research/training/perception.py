"""The recipe for the segmenter and the judge, which are trained together."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pruneground.base.models import OPEN_SET
from pruneground.base.output import replacing
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.patches import describe_patches, network_inputs, surface_of
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.batches import Batches, fastest_device
from pruneground.research.training.detecting import Detecting
from pruneground.research.training.fitting import export, fit, tensors
from pruneground.research.training.labels import common_labels
from pruneground.research.training.rooms.batching import batched
from pruneground.research.training.rooms.drawing import Rooms
from pruneground.research.training.rooms.patched import patched
from pruneground.research.training.run import Run

STEPS, _MORE_STEPS = 21_000, 1500
_START = "detector.npz"  # the weights, to go on from
_ROOMS_PER_STEP, _RATE = 2, 2e-3
# Making a room takes longer than learning from it, so each is used several times.
_USES, _KEPT = 5, 2000


def train_perception(data: Dataset, run: Run) -> None:
    """Write `segmenter.onnx` and `judge.onnx`."""
    rooms = Rooms(data, run)
    start = dict(np.load(OPEN_SET / _START)) if run.is_continued else {"labels": np.array([])}
    known = start.pop("labels").tolist()
    start.pop("terms", None)
    labels = [*dict.fromkeys([*known, *common_labels(data), *rooms.catalogue.labels, "ceiling"])]
    torch.manual_seed(0)
    network, device = Detecting(labels), fastest_device()
    for name, values in start.items():  # a new label keeps its random row
        network.state_dict()[name][: len(values)] = torch.from_numpy(values)
    steps, rate = (run.scaled(_MORE_STEPS), _RATE / 4) if start else (run.scaled(STEPS), _RATE)

    def new(number: int) -> dict[str, Any]:
        random = np.random.default_rng(number)
        return patched(rooms.draw(random), labels, random)

    def made_by(step: int) -> int:
        return step * _ROOMS_PER_STEP // _USES + 1

    batches, kept = Batches(new, made_by(steps)), dict[int, dict[str, Tensor]]()
    batches[0]  # compiles, before the workers fork

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        fresh = range(max(made_by(step - 1), 0), made_by(step))
        older = random.integers(max(fresh.stop - _KEPT, 0), fresh.stop, _ROOMS_PER_STEP).tolist()
        for number in (own for own in (*fresh, *older) if own not in kept):
            made = batches.taken(number) if number in fresh else batches[number]
            kept[number] = {key: own.to(device) for key, own in tensors(made).items()}
            kept.pop(number - 2 * _KEPT, None)
        chosen = [kept[number] for number in [*fresh, *older][:_ROOMS_PER_STEP]]
        return network.losses(batched(chosen, int(random.integers(12))))

    fit("segmenter", network, losses, run, steps=steps, rate=rate, decay=0.08, device=device)
    export_perception(network, labels, run)
    weights: dict[str, Any] = {k: own.half().numpy() for k, own in network.state_dict().items()}
    with replacing(run.output / _START) as file:
        np.savez(file, labels=labels, terms=run.terms, **weights)


@torch.no_grad()
def export_perception(network: Detecting, labels: list[str], run: Run) -> None:
    folder, metadata = run.output, {"votes": 6, "terms": run.terms}
    patches, _ = describe_patches(surface_of(Scan(np.random.default_rng(0).random((999, 3)))))
    inputs = tensors(network_inputs(patches))
    varying = {name: [1 if name == "around" else 0] for name in inputs}
    export(network.segmenter, folder / "segmenter.onnx", inputs, varying, metadata, small=True)
    states, votes, _ = (own[None] for own in network.segmenter(**inputs))
    inputs = {"states": states, "corners": votes, "votes": votes, "areas": inputs["areas"][None]}
    inputs |= {"seeds": states[:, :5], "boxes": votes[:, :5], "hints": torch.zeros(1, 5).long()}
    inputs, varying = {k: v.clone() for k, v in inputs.items()}, {name: [1] for name in inputs}
    metadata |= {"labels": labels}
    export(network.judge, folder / "judge.onnx", inputs, varying, metadata, small=True)
