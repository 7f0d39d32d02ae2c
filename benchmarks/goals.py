"""Check each listed object's goal against the val scans' own points and true boxes.

    .venv/bin/python benchmarks/goals.py DATA

The check shares no code with the product: it has a finer grid, and takes the floor from the truth.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

import pruneground
from pruneground.geometry.objects import STRUCTURE
from pruneground.research.evaluation.dataset import Dataset

RADIUS, HEIGHT, CELL = 0.25, 1.2, 0.025  # metres
LEAST_GIVEN, LEAST_GOOD = 0.85, 0.99


def marks(data: Dataset, name: str, path: Path) -> Iterator[tuple[bool, bool, bool]]:
    """Yield whether each thing has a goal, whether that is free, and whether it is reachable."""
    scene = pruneground.load(path, robot_radius=RADIUS)
    xyz = scene.prepared.file_points.xyz
    is_floor = np.zeros(len(xyz), bool)
    for own in sorted(data.objects[name], key=lambda own: own.label != "floor"):
        is_floor[own.box.contains(xyz, 0.01)] = own.label == "floor"
    # Some scans are bent, so each point is measured from the true floor around it.
    around = cKDTree(xyz[is_floor, :2]).query(xyz[:, :2], 40)[1]
    heights = xyz[:, 2] - np.quantile(xyz[is_floor, 2][around], 0.3, axis=1)
    obstacles = cKDTree(xyz[(heights > 0.1) & (heights < HEIGHT - 0.05), :2])
    floor, low = cKDTree(xyz[np.abs(heights) < 0.1, :2]), xyz[:, :2].min(axis=0)
    grid = np.mgrid[tuple(map(slice, low, xyz[:, :2].max(axis=0) + CELL, [CELL] * 2))]

    def is_free(places: np.ndarray, slack: float = 0) -> np.ndarray:
        is_clear = obstacles.query(places)[0] >= RADIUS - slack
        return is_clear & (floor.query(places)[0] < 0.15)

    parts = ndimage.label(is_free(grid.transpose(1, 2, 0), CELL), np.ones((3, 3)))[0]
    areas = np.bincount(parts.ravel()) * (np.arange(parts.max() + 1) > 0)
    for match in (own for own in scene.objects if own.label not in STRUCTURE):
        if match.goal is None:
            yield False, False, False
        else:
            place = match.goal.position[:2]
            part = parts[*np.rint((place - low) / CELL).astype(int)]
            yield True, bool(is_free(place)), areas[part] >= areas.max() / 2


def main(data: Dataset) -> bool:
    scans = data.scans("val").items()
    given, free, reachable = np.array([own for scan in scans for own in marks(data, *scan)]).T
    good = (free & reachable)[given]
    print(f"Goals given: {given.sum()} of {len(given)}, {given.mean():.1%}")
    print(f"Of those, free: {free.sum()}; reachable too: {good.sum()}, {good.mean():.1%}")
    return bool(given.mean() >= LEAST_GIVEN and good.mean() >= LEAST_GOOD)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Dataset(sys.argv[1])))
