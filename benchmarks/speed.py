"""Time PruneGround against a yardstick measured in the same run, and check the limits.

    .venv/bin/python benchmarks/speed.py DATA [OTHER.ply ...]

The limits apply to scene0050_00, which also sets the yardstick. Other scans are timed too, and
so are ten copies of the last. Needs Linux or macOS.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from timing import Timing, Yardstick, once

import pruneground
from pruneground.app.saving import save_points
from pruneground.formats import read_scan
from pruneground.geometry.objects import SMALL
from pruneground.research.evaluation.dataset import Dataset

SCENE = "scene0050_00"
LIMITS = {  # in Y
    "prepare": 3,
    "a sentence": 1 / 30,
    "a new second look": 1 / 2,
    "command, new scan": 5,
    "command, cached": 1.5,
    "command, cached, picture": 3,
    "--help": 0.5,
    "first demo, compiling": 25,
    "a floor of 200 by 200 m": 40,
}
MEMORY_LIMIT = 1000  # MB
# Eight lines that describe a vast floor, with a wall along one side.
VAST = "v 0 0 0\nv 200 0 0\nv 200 200 0\nv 0 200 0\nv 0 0 3\nv 0 200 3\nf 1 2 3 4\nf 1 4 6 5\n"
SENTENCES = (
    "the chair",
    "the chair closest to the door",
    "the box on the desk next to the window",
    "facing the couch, the second pillow from the left",
    "This is a black office chair. It is between the desk and the couch, not by the door.",
    "all the tables",
)
# A child's peak memory starts at its parent's, so a small process launches the command.
LAUNCHER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
    "print(status, time.perf_counter() - start,"
    " resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def command(*arguments: object, cwd: Path | None = None, **environment: str) -> tuple[float, float]:
    """Return the seconds and the peak MB of a whole command."""
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "pruneground"]
    report = subprocess.check_output(
        [*line, *map(str, arguments)], cwd=cwd, env=os.environ | environment
    )
    status, elapsed, peak = map(float, report.split())
    if status not in (0, 1):
        sys.exit(f"pruneground {arguments} failed")
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


class Bench:
    """Times tasks in `rounds`. Each comes with its name, and a command with its peak MB."""

    def __init__(self, yardstick: Yardstick, scratch: Path, rounds: int) -> None:
        self._yardstick, self._scratch, self._rounds = yardstick, scratch, rounds

    def of_a_scan(
        self, path: Path, sentences: Sequence[str]
    ) -> Iterator[tuple[str, Timing, float]]:
        scene, ground = pruneground.load(path), ("ground", path, SENTENCES[1])
        result = scene.ground(SENTENCES[1])
        timed = partial(self._yardstick.of, rounds=self._rounds)
        yield "prepare", timed(lambda: pruneground.load(path, cache=False)), 0
        for task, answer in (("a sentence", scene.ground), ("a region", scene.prune)):
            (median := partial(median_time, answer, sentences))()
            yield task, self._yardstick.beside(median, self._rounds), 0
        yield "a new second look", self._yardstick.beside(partial(second_look, scene), 3), 0
        yield "a picture", timed(lambda: scene.picture(result)), 0
        yield "command, new scan", *self._command(*ground, emptied="PRUNEGROUND_CACHE")
        yield "command, cached", *self._command(*ground, rounds=2 * self._rounds - 1)
        yield "command, cached, picture", *self._command(*ground, "--picture", "out.png")
        yield "command, cached, export", *self._command(*ground, "--export", "out.ply", rounds=3)

    def of_no_scan(self) -> Iterator[tuple[str, Timing, float]]:
        (self._scratch / "vast.obj").write_text(VAST)
        vast = ("ground", "vast.obj", "the chair")
        yield "--help", *self._command("--help")
        yield "first demo, compiling", *self._command("demo", emptied="NUMBA_CACHE_DIR", rounds=3)
        yield (
            "a floor of 200 by 200 m",
            *self._command(*vast, emptied="PRUNEGROUND_CACHE", rounds=1),
        )

    def _command(
        self, *arguments: object, emptied: str = "", rounds: int = 0
    ) -> tuple[Timing, float]:
        """A command starts from an empty cache of scans if any cache is to be `emptied`."""
        peaks = []

        def run() -> float:
            folder = tempfile.mkdtemp(dir=self._scratch)
            empty = dict.fromkeys([emptied, "PRUNEGROUND_CACHE"] * bool(emptied), folder)
            elapsed, peak = command(*arguments, cwd=self._scratch, **empty)
            peaks.append(peak)
            return elapsed

        return self._yardstick.beside(run, rounds or self._rounds), max(peaks)


def median_time(answer: Callable[[str], object], sentences: Sequence[str]) -> float:
    return statistics.median(once(partial(answer, own)) for own in sentences)


def second_look(scene: pruneground.Scene) -> float:
    """Return the median seconds for a sentence about a small thing in doubt."""
    unsure = [m for m in scene.objects if m.item.box.size.max() <= SMALL and m.score < 0.5]
    times = []
    for label in sorted({match.label for match in unsure}):
        fresh = pruneground.Scene(scene.building, cache=False)
        start, result = time.perf_counter(), fresh.ground(f"the {label} near the wall")
        if result.room is not scene.building.rooms[result.room.number]:  # it took a look
            times.append(time.perf_counter() - start)
    return float(np.median(times)) if times else np.nan


def ten_rooms(path: Path, scratch: Path) -> Path:
    """Write ten copies of a scan side by side."""
    scan = read_scan(path)
    step = np.ptp(scan.xyz, axis=0) + 0.3
    xyz = np.concatenate([scan.xyz + step * [x, y, 0] for x in range(5) for y in range(2)])
    rgb = None if scan.rgb is None else np.tile(scan.rgb, (10, 1))
    save_points(pruneground.Scan(xyz, rgb), scratch / "ten copies.ply")
    return scratch / "ten copies.ply"


def show(tasks: Iterable[tuple[str, Timing, float]]) -> list[str]:
    """Print each task, and return those that are over a limit."""
    missed = []
    for task, timing, peak in tasks:
        print(f"  {task:26}{timing}" + f", {peak:.0f} MB" * bool(peak), flush=True)
        missed += [task] * (timing.in_y > LIMITS.get(task, np.inf) or peak > MEMORY_LIMIT)
    return missed


def main(data: Dataset, others: list[Path], scratch: Path) -> int:
    os.environ["PRUNEGROUND_CACHE"] = str(scratch)
    compileall.compile_dir(Path(pruneground.__file__).parent, quiet=1)  # as installing does
    yardstick = Yardstick(path := data.scans("val")[SCENE].resolve())
    real = [s.text for s in data.sentences("val") if (s.scene, s.dataset) == (SCENE, "scanrefer")]
    bench = Bench(yardstick, scratch, 5)
    print(SCENE)
    missed = show(bench.of_a_scan(path, real))
    print("no scan")
    missed += show(bench.of_no_scan())
    for other in [*others, ten_rooms(others[-1], scratch)] if others else ():
        print(f"{other.name}: {len(read_scan(other)):,} points")
        show(Bench(yardstick, scratch, 1).of_a_scan(other, real))
    print(f"{yardstick} on {os.cpu_count()} cores")
    print(f"Over the limit: {', '.join(missed)}" if missed else "Within the limits")
    return bool(missed)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scans = [Path(name).resolve() for name in sys.argv[2:]]
        sys.exit(main(Dataset(Path(sys.argv[1])), scans, Path(folder)))
