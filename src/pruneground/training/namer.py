"""The recipe for the namer, which learns from boxes alone."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pruneground.evaluation.dataset import Dataset
from pruneground.geometry.layout import Layout
from pruneground.perception.naming import namer_inputs
from pruneground.training.fitting import export, fit, tensors
from pruneground.training.layouts import is_structure, jitter, select, without_colour
from pruneground.training.networks.namer import Namer
from pruneground.training.rooms import common_labels, label_numbers
from pruneground.training.run import Run

STEPS = 4000
_ROOMS_PER_STEP = 12


def train_namer(data: Dataset, run: Run) -> None:
    """Write `namer.onnx`."""
    labels = common_labels(data)
    rooms = [data.objects[scene] for scene in data.scenes("train")]
    examples = [(Layout.of(objects), label_numbers(objects, labels)) for objects in rooms]
    example = tensors(namer_inputs(examples[0][0]))
    torch.manual_seed(0)
    network = Namer(example["boxes"].shape[-1], example["pairs"].shape[-1], len(labels))

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        batch, answers, boxes_so_far = [], [], 0
        for index in random.integers(len(examples), size=_ROOMS_PER_STEP):
            layout, numbers = examples[index]
            kept = random.random(len(layout)) < random.choice([1, 0.9, 0.8, 0.5])
            if random.random() < 0.3:
                kept &= ~is_structure(layout)
            kept[random.integers(len(kept))] = True
            layout = jitter(select(layout, np.flatnonzero(kept)), random, random.uniform(0, 0.05))
            inputs = namer_inputs(without_colour(layout) if random.random() < 0.15 else layout)
            batch.append(inputs | {"near": inputs["near"] + boxes_so_far})
            answers.append(numbers[kept])
            boxes_so_far += len(layout)
        logits = network(
            **tensors({key: np.concatenate([b[key] for b in batch]) for key in example})
        )
        truth = torch.from_numpy(np.concatenate(answers))
        return {"label": functional.cross_entropy(logits, truth, label_smoothing=0.02)}

    fit("namer", network, losses, run, steps=run.scaled(STEPS), rate=3e-3, decay=0.2)
    varying = {name: [0] for name in example}
    export(network, run.output / "namer.onnx", example, varying, {"labels": labels})
