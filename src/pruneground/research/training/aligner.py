"""The recipe for the aligner, which learns from training rooms that are turned at random."""

from collections.abc import Callable
from functools import cache
from itertools import islice

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from pruneground.base.output import replacing
from pruneground.geometry.arrays import Floats, softmax, spread_sample
from pruneground.perception.alignment.profiles import LOG_HEIGHTS, profile
from pruneground.perception.alignment.sketch import candidate_ups, sketch
from pruneground.perception.alignment.walls import floor_height
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.evaluation.shapes import even_out
from pruneground.research.synthetic.floor_plans import random_room
from pruneground.research.training.captures import as_blocks, captured
from pruneground.research.training.fitting import export, fit
from pruneground.research.training.networks.aligner import Aligner
from pruneground.research.training.rooms.furnishing import Furnisher, places_in
from pruneground.research.training.rooms.stock import Stock, labelled_files, real_rooms
from pruneground.research.training.rooms.things import gathered
from pruneground.research.training.run import Run

STEPS = 9000
_BATCHES, _EXAMPLES_PER_BATCH = 50, 400  # that are made and saved together
_SCANS_PER_STEP = 32
_UP_WEIGHT = 4
_ROOM_POINTS, _MANY_SCANS = 70_000, 100
_NEAR_ENOUGH = np.cos(np.radians(6))


def train_aligner(data: Dataset, run: Run) -> None:
    """Write `aligner.onnx`."""
    rooms = cache(lambda: _rooms(data, run))
    batches = [_batch(number, rooms, run) for number in range(run.scaled(_BATCHES))]
    lengths, totals, heights = (
        torch.from_numpy(np.concatenate(a)) for a in zip(*batches, strict=True)
    )
    torch.manual_seed(0)
    network = Aligner(lengths.shape[2], totals.shape[2])

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        rows = torch.from_numpy(random.integers(len(heights), size=_SCANS_PER_STEP))
        # The true way up, its opposite, and one of the others.
        ways = [0, 1, 2 + step % 2]
        own = lengths[rows][:, ways].float()
        own = own * torch.exp(0.15 * torch.randn(len(rows), 1, own.shape[2], 1))
        logits = network(own.flatten(0, 1), totals[rows][:, ways].flatten(0, 1).float())
        logits = logits.view(len(rows), len(ways), -1)
        wanted = softmax(-0.5 * ((LOG_HEIGHTS - heights[rows].numpy()[:, None]) / 0.03) ** 2)
        return {
            "up": -_UP_WEIGHT * logits.logsumexp(2).log_softmax(1)[:, 0].mean(),
            "scale": -(logits[:, 0].log_softmax(1) * torch.from_numpy(wanted).float())
            .sum(1)
            .mean(),
        }

    fit("aligner", network, losses, run, steps=run.scaled(STEPS), rate=3e-3, decay=0.3)
    example = {"lengths": lengths[0].float(), "totals": totals[0].float()}
    export(
        network,
        run.output / "aligner.onnx",
        example,
        {name: [0] for name in example},
        {"terms": run.terms},
    )


def _rooms(data: Dataset, run: Run) -> list[Floats]:
    """Return rooms that were scanned, furnished from their boxes, made of blocks, or generated."""
    random, scenes = np.random.default_rng(0), data.scenes("train")
    scans = (read_labelled(path)[0].xyz for path in data.scans("train").values())
    rooms = [spread_sample(xyz, _ROOM_POINTS) for xyz in scans]
    rooms *= 3 if len(rooms) < _MANY_SCANS else 1
    for path in data.scans("train", "shapes").values():
        scan, instances = read_labelled(path)
        rooms.append((scan if instances is None else even_out(scan, instances, random)[0]).xyz)
    if labelled_files(data):
        furnisher = Furnisher(
            Stock(own for room in real_rooms(data).values() for own in room), random
        )
        furnished = (furnisher.furnished(places_in(data, scene)) for scene in scenes[1::2])
        rooms += [
            gathered(own)[0] for own in islice(filter(None, furnished), run.scaled(len(scenes)))
        ]
    rooms += [as_blocks(data.objects[s], random) for s in scenes[::16][: run.scaled(len(scenes))]]
    rooms += [random_room(n).scan(spacing=0.03)[0].xyz for n in range(run.scaled(50))]
    sampled = (spread_sample(xyz, _ROOM_POINTS) for xyz in rooms)
    return [(xyz - [0, 0, floor_height(xyz[:, 2])]).astype(np.float32) for xyz in sampled]


def _batch(number: int, rooms: Callable[[], list[Floats]], run: Run) -> list[Floats]:
    path = run.work / f"poses-{number}.npz"
    if not path.exists():
        random, examples = np.random.default_rng(number), list[tuple[Floats, Floats, float]]()
        while len(examples) < run.scaled(_EXAMPLES_PER_BATCH):
            if example := _example(captured(rooms(), random), random):
                examples.append(example)
        with replacing(path) as file:
            np.savez(file, *map(np.array, zip(*examples, strict=True)))
        run.progress("Turning rooms", (number + 1) / run.scaled(_BATCHES))
    with np.load(path) as arrays:
        return list(arrays.values())


def _example(xyz: Floats, random: np.random.Generator) -> tuple[Floats, Floats, float] | None:
    """Return the profiles of the true up and three wrong ones, and the log of the true height."""
    if len(xyz) < 2000:
        return None
    turn = Rotation.from_euler("z", random.uniform(0, 7))
    if random.random() < 0.7:
        turn = Rotation.from_euler("x", random.uniform(0.15, 1.4)) * turn
    stretch = np.exp(random.normal(0, [0.05, 0.05, 0.015]))
    scan = sketch(turn.apply(xyz * stretch))
    ups = candidate_ups(scan)
    true = int((agreement := ups @ turn.apply([0, 0, 1])).argmax())
    others = [n for n in range(len(ups)) if n // 2 != true // 2]
    if agreement[true] < _NEAR_ENOUGH or not others:
        return None
    ways = ups[[true, true ^ 1, *random.choice(others, 2, replace=False)]]
    lengths, totals, heights = zip(*(profile(scan, up) for up in ways), strict=True)
    height = float(np.log(heights[0] * scan.unit))
    if not LOG_HEIGHTS[-1] < height < LOG_HEIGHTS[0]:
        return None
    return np.array(lengths, np.float16), np.array(totals, np.float16), height
