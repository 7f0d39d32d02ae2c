"""Measure how much of ScanRefer's Acc@0.25 remains when the val scans are damaged.

.venv/bin/python benchmarks/robustness.py DATA
"""

import sys
from dataclasses import replace

import numpy as np

from pruneground import Scan, Scene
from pruneground.formats import read_scan
from pruneground.geometry.arrays import spread_sample
from pruneground.geometry.box import iou
from pruneground.perception.alignment.walls import floor_height
from pruneground.research.evaluation.dataset import Dataset


def noisy(scan: Scan) -> Scan:
    return replace(scan, xyz=np.random.default_rng(0).normal(scan.xyz, 0.02))


def sparse(scan: Scan) -> Scan:
    return scan.select(spread_sample(np.arange(len(scan)), 5000))


def floorless(scan: Scan) -> Scan:
    return scan.select(scan.xyz[:, 2] > floor_height(scan.xyz[:, 2]) + 0.08)


# Each with the share that should remain.
DAMAGES = {
    "2 cm of noise": (noisy, 0.85),
    "5,000 points": (sparse, 0.75),
    "No floor": (floorless, 0.93),
}


def accuracy(data: Dataset, scans: dict[str, Scan]) -> float:
    scenes, right = {name: Scene.from_points(scan) for name, scan in scans.items()}, []
    for sentence in data.sentences("val"):
        if sentence.dataset == "scanrefer" and sentence.scene in scenes:
            true, meant = (
                data.target(sentence).box,
                scenes[sentence.scene].ground(sentence.text).meant,
            )
            right.append(
                any(iou(m.aabb.low, m.aabb.high, true.low, true.high) >= 0.25 for m in meant[:1])
            )
    return float(np.mean(right))


def main(data: Dataset) -> bool:
    asked = {own.scene for own in data.sentences("val") if own.dataset == "scanrefer"}
    files = {name: read_scan(path) for name, path in data.scans("val").items() if name in asked}
    scans = {name: Scan(scan.xyz, scan.rgb) for name, scan in files.items()}
    whole, held = accuracy(data, scans), True
    print(f"As points: {whole:.1%}")
    for name, (damage, goal) in DAMAGES.items():
        left = accuracy(data, {scene: damage(scan) for scene, scan in scans.items()})
        print(f"{name}: {left:.1%}, which is {left / whole:.0%} of that; the goal is {goal:.0%}")
        held &= left / whole >= goal
    return held


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Dataset(sys.argv[1])))
