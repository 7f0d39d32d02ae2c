"""Match files and poses by the frame numbers or times in their names."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.captures.folders import Folder
from pruneground.geometry.arrays import Floats, Ints

_MOST_FRAMES = 300
_ON_TIME = 0.05  # seconds between an image and its pose


def number_of(name: str) -> float | None:
    """Return the last number in a file's name, which counts frames or seconds."""
    found = re.findall(r"[0-9]+(?:\.[0-9]+)?", PurePosixPath(name).stem)
    return float(found[-1]) if found else None


def numbered(names: Iterable[str]) -> dict[float, str]:
    """Key files by their numbers. Of `depth/1.png` and `depth_preview/1.png`, the shorter stays."""
    numbers = {number_of(name): name for name in sorted(names, key=len, reverse=True)}
    return dict(sorted((number, name) for number, name in numbers.items() if number is not None))


def nearest(files: dict[float, str], number: float) -> str:
    return files.get(number) or files[min(files, key=lambda other: abs(other - number))]


def read_nearest(folder: Folder, files: dict[float, str], number: float) -> bytes:
    """Read the file with the nearest number, if there are any."""
    return folder.read(nearest(files, number)) if files else b""


def spread[Item](items: Iterable[Item], sequences: int = 1) -> list[Item]:
    """Keep as many evenly spaced frames as one of so many sequences may have."""
    listed = list(items)
    return listed[:: max(1, -(-len(listed) * sequences // _MOST_FRAMES))]


def on_time(numbers: Iterable[float], times: Floats, poses: Floats) -> dict[float, Floats]:
    """Pair the frames and poses that are each other's nearest in time."""
    frames = np.array(sorted(numbers))
    if not len(frames):
        return {}
    closest, back = _closest(times, frames), _closest(frames, times)
    return {
        float(time): poses[k]
        for row, (time, k) in enumerate(zip(frames, closest, strict=True))
        if back[k] == row and abs(times[k] - time) < _ON_TIME
    }


def tracked[Item](poses: dict[Item, Floats]) -> dict[Item, list[float]]:
    """Leave out the frames where tracking was lost, which is written as infinities or NaN."""
    kept = {key: pose.tolist() for key, pose in poses.items() if (np.abs(pose) < 1e9).all()}
    if not kept:
        raise InputError("there is no depth image with a pose")
    return kept


def chosen[Item](poses: dict[Item, Floats]) -> Sequence[tuple[Item, list[float]]]:
    """Return the frames that are to be fused, with their poses."""
    return spread(tracked(poses).items())


def _closest(values: Floats, wanted: Floats) -> Ints:
    order = np.argsort(values)
    with np.errstate(all="ignore"):
        return order[np.searchsorted(values[order][:-1] + np.diff(values[order]) / 2, wanted)]
