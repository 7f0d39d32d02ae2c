"""Check that buildings cost no more than their area, and measure accuracy in one.

    .venv/bin/python benchmarks/buildings.py DATA

The buildings are the val scans side by side, and generated floors of 40 m by 40 m.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from speed import SENTENCES, command
from timing import once

import pruneground
from pruneground import Box, Scan
from pruneground.app.saving import save_points
from pruneground.formats import read_scan
from pruneground.geometry.box import iou
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.synthetic.floor_plans import random_room

GROWTH, SENTENCE_LIMIT, MEMORY_LIMIT = 1.1, 3.0, 4000  # of time per area, of one room's, and MB
ONE_ANSWER = [sentence for sentence in SENTENCES if not sentence.startswith("all")]
FLOOR_POINTS, FLOOR_SIDE = 30_000_000, 40.0


def side_by_side(scans: list[Scan], columns: int) -> tuple[Scan, list[np.ndarray]]:
    """Return the scans in rows, 30 cm apart, and how far each was moved."""
    shifts, y = [], 0.0
    for start in range(0, len(scans), columns):
        boxes, x = [Box.around(scan.xyz) for scan in scans[start : start + columns]], 0.0
        for box in boxes:
            shifts.append(np.r_[[x, y] - box.low[:2], 0])
            x += box.size[0] + 0.3
        y += max(box.size[1] for box in boxes) + 0.3
    xyz = np.concatenate([scan.xyz + shift for scan, shift in zip(scans, shifts, strict=True)])
    return Scan(xyz, np.concatenate([scan.rgb for scan in scans])), shifts


def generated_floor(*, walls: bool) -> Scan:
    """Return 64 furnished rooms of 5 m by 5 m, or one hall with the same furniture."""
    random, parts, side = np.random.default_rng(0), [], FLOOR_SIDE / 8
    for number, corner in enumerate(np.ndindex(8, 8)):
        scan = random_room(5000 + number, (side - 0.1, side - 0.1, 2.6)).scan()[0]
        xyz = scan.xyz + np.multiply([*corner, 0], side)
        inner = ((xyz[:, :2] > 0.1) & (xyz[:, :2] < FLOOR_SIDE - 0.2)).all(axis=1)
        on_wall = (np.abs(scan.xyz[:, :2] - (side - 0.1) / 2) > side / 2 - 0.06).any(axis=1)
        kept = np.flatnonzero(walls | ~(inner & on_wall & (xyz[:, 2] > 0.01)))
        rows = random.choice(kept, FLOOR_POINTS // 64)
        jittered = xyz[rows] + random.normal(0, 0.002, (len(rows), 3))
        parts.append((jittered.astype(np.float32), scan.rgb[rows]))
    return Scan(*map(np.concatenate, zip(*parts, strict=True)))


def slowdown(scene: pruneground.Scene, room: pruneground.Scene) -> float:
    """Return a sentence's time against that in one room. The two take turns."""

    def timed(own: pruneground.Scene) -> float:
        return once(lambda: [own.ground(sentence) for sentence in ONE_ANSWER])

    return float(np.median([timed(scene) / timed(room) for _ in range(21)]))


def growth(scan: Scan, room: pruneground.Scene) -> bool:
    """Return whether preparing grows no faster than the area, and a sentence stays quick."""
    costs, ratios = [], []
    for count in (1, 10, 100):
        building, _ = side_by_side([scan] * count, 10)
        start = time.perf_counter()
        scene = pruneground.Scene.from_points(building.xyz, building.rgb)
        costs.append((time.perf_counter() - start) / count)
        ratios.append(slowdown(scene, room))
        print(
            f"{count:3} copies, {len(scene.building.rooms):3} rooms: {costs[-1] * count:5.1f} s,"
            f" {costs[-1] / costs[0]:.2f}x per area; a sentence {ratios[-1]:.2f}x",
            flush=True,
        )
    is_linear = max(costs[1:]) <= GROWTH * costs[0] and costs[2] <= GROWTH * costs[1]
    return is_linear and ratios[2] <= SENTENCE_LIMIT


def large_floor(walls: bool, room: pruneground.Scene, scratch: Path) -> bool:
    save_points(generated_floor(walls=walls), path := scratch / "floor.ply")
    elapsed, peak = command("ground", path, "the chair")
    cached, _ = command("ground", path, "the chair")
    scene = pruneground.load(path)
    ratio = slowdown(scene, room)
    print(
        f"30 million points, {len(scene.building.rooms)} rooms: {elapsed:.0f} s, {peak:.0f} MB,"
        f" cached {cached:.1f} s; a sentence {ratio:.2f}x",
        flush=True,
    )
    return peak <= MEMORY_LIMIT and ratio <= SENTENCE_LIMIT


def accuracy(data: Dataset) -> None:
    """Ask ScanRefer's sentences in all val scans at once, from nowhere and from the right room."""
    scans = {name: read_scan(path) for name, path in data.scans("val").items()}
    # A second scan of a room would be as right as the first.
    scans = dict({name.split("_")[0]: (name, s) for name, s in reversed(scans.items())}.values())
    building, shifts = side_by_side(list(scans.values()), 4)
    scene, moved = (
        pruneground.Scene.from_points(building.xyz, building.rgb),
        dict(zip(scans, shifts, strict=True)),
    )
    sentences = [s for s in data.sentences("val") if s.dataset == "scanrefer" and s.scene in scans]
    for label, is_placed in (("with no viewpoint", False), ("from the room's middle", True)):
        right = []
        for sentence in sentences:
            true, shift = data.target(sentence).box, moved[sentence.scene]
            viewpoint = [*shift[:2], 1.5] if is_placed else None
            meant = scene.ground(sentence.text, viewpoint=viewpoint).meant[:1]
            overlaps = [
                iou(m.aabb.low - shift, m.aabb.high - shift, true.low, true.high) for m in meant
            ]
            right.append(max(overlaps, default=0) >= 0.25)
        rooms = f"{len(scans)} scans as {len(scene.building.rooms)} rooms"
        print(f"{rooms}, {label}: Acc@0.25 {100 * np.mean(right):.1f} of {len(right)}", flush=True)


def main(data: Dataset, scratch: Path) -> int:
    os.environ["PRUNEGROUND_CACHE"] = str(scratch)
    accuracy(data)
    scan = read_scan(data.root / "scans" / "val" / "scene0050_00.ply")
    passed = growth(scan, room := pruneground.Scene.from_points(scan.xyz, scan.rgb))
    for walls in (True, False):
        passed &= large_floor(walls, room, scratch)
    print("Within the limits" if passed else "Over the limits")
    return not passed


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Dataset(sys.argv[1]), Path(folder)))
