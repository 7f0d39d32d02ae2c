"""Measure whether a grounder's checkpoint reads its sentences, on the val scans' ScanRefer ones.

    .venv/bin/python benchmarks/small_grounder.py DATA CHECKPOINT

Each target gets a region of 3 m by 3 m that holds its centre at a random place. Then the regions
stay and the sentences are shuffled. Perception plays no part.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import pruneground
from pruneground import PreparedScan, Query, Region
from pruneground.geometry.box import iou
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.metrics import rate
from pruneground.stages.spatiallm.by_sentence import LlmGrounder
from pruneground.stages.spatiallm.predictor import Predictor

SIDE = 3.0  # metres
LEAST_GAIN = 2


@dataclass
class Given:
    """A pruner that returns the region it was handed."""

    region: Region | None = None

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        return self.region or Region.whole(scan.room)


def main(data: Dataset, checkpoint: str) -> bool:
    scans, random, pruner = data.scans("val"), np.random.default_rng(0), Given()
    sentences = [s for s in data.sentences("val") if s.scene in scans and s.dataset == "scanrefer"]
    rooms, texts = np.array([s.scene for s in sentences]), np.array([s.text for s in sentences])
    grounder = LlmGrounder(Predictor.of(checkpoint, "float32"))  # which votes, as by default
    options = {"pruner": pruner, "reformulator": None, "grounder": grounder, "safeguards": False}
    scenes = {room: pruneground.load(scans[room], **options) for room in set(rooms)}
    regions = []
    for sentence in sentences:
        scan = scenes[sentence.scene].prepared
        low = scan.frame.to_room(data.target(sentence).box.center) - random.uniform(0, SIDE, 3)
        # A region that would leave the room slides back in, and keeps its size.
        low = np.maximum(np.minimum(low, scan.room.high - SIDE), scan.room.low)
        regions.append(Region.over(low, low + SIDE, scan.room))
    in_room = texts.copy()
    for room in sorted(scenes):
        in_room[rooms == room] = random.permutation(texts[rooms == room])

    def measure(name: str, asked: Sequence[str], places: Sequence[Region | None]) -> float:
        overlaps = []
        for sentence, text, pruner.region in zip(sentences, asked, places, strict=True):
            true, meant = data.target(sentence).box, scenes[sentence.scene].ground(str(text)).meant
            overlaps.append(
                iou(meant[0].aabb.low, meant[0].aabb.high, true.low, true.high) if meant else 0
            )
        loose, tight = (rate([o >= least for o in overlaps], list(rooms)) for least in (0.25, 0.5))
        print(
            f"{name:44}Acc@0.25 {loose.value:4.1f} [{loose.low:.1f}, {loose.high:.1f}]"
            f"  Acc@0.5 {tight.value:4.1f}",
            flush=True,
        )
        return loose.value

    print(f"{len(sentences)} sentences in {len(scenes)} rooms")
    true = measure("regions", texts, regions)
    shuffled = measure("regions, sentences shuffled", random.permutation(texts), regions)
    measure("regions, sentences shuffled within rooms", in_room, regions)
    measure("no pruning", texts, [None] * len(texts))
    return true >= LEAST_GAIN * shuffled and true > 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(
        0 if main(Dataset(sys.argv[1]), sys.argv[2]) else "Less than twice the shuffled figure"
    )
