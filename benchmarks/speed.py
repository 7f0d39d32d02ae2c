"""Time PruneGround against a yardstick measured in the same run, and check the limits.

    .venv/bin/python benchmarks/speed.py DATA/scans/val/scene0050_00.ply [OTHER.ply ...]

Y is the time SciPy takes, on one thread, to build a KD-tree of the first scan's points and find
each one's 10 nearest neighbours. The limits apply to that scan. Needs Linux or macOS.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import measure_yardstick, seconds

import pruneground
from pruneground.app.saving import save_points
from pruneground.formats import read_scan
from pruneground.geometry.objects import SMALL

LIMITS = {  # in Y
    "prepare": 4.0,
    "one more sentence": 1 / 20,
    "a new second look": 1 / 2,
    "command, cached": 2.0,
    "--help": 0.5,
    "first demo, compiling": 60.0,
}
MEMORY_LIMIT = 1000  # MB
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


def command(
    *arguments: object, repeats: int = 1, cwd: Path | None = None, **environment: str
) -> tuple[float, float]:
    """Return the median seconds and peak MB of a whole command."""
    line = [
        sys.executable,
        "-c",
        LAUNCHER,
        sys.executable,
        "-m",
        "pruneground",
        *map(str, arguments),
    ]
    runs = [
        subprocess.check_output(line, cwd=cwd, env=os.environ | environment).split()
        for _ in range(repeats)
    ]
    status, elapsed, peak = np.array(runs, float).T
    if not np.isin(status, (0, 1)).all():
        sys.exit(f"pruneground {arguments} failed")
    return float(np.median(elapsed)), peak.max() * (1 if sys.platform == "darwin" else 1024) / 1e6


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


def measure(path: Path, scratch: Path) -> dict[str, tuple[float, float | None]]:
    """Return seconds for each task, with peak MB for those that are whole commands."""
    scene = pruneground.load(path, cache=False)
    result = scene.ground(SENTENCES[1])
    ground = ("ground", path, SENTENCES[1])
    return {
        "prepare": (seconds(lambda: pruneground.load(path, cache=False), 3), None),
        "one more sentence": (
            seconds(lambda: [scene.ground(s) for s in SENTENCES], 21) / len(SENTENCES),
            None,
        ),
        "one more region": (
            seconds(lambda: [scene.prune(s) for s in SENTENCES]) / len(SENTENCES),
            None,
        ),
        "a new second look": (second_look(scene), None),
        "one more picture": (seconds(lambda: scene.picture(result), 3), None),
        "command, new scan": command(*ground),
        "command, cached": command(*ground, repeats=5),
        "command, cached, picture": command(*ground, "--picture", scratch / "out.png"),
        "command, cached, export": command(*ground, "--export", scratch / "out.ply", repeats=3),
    }


def ten_rooms(path: Path, scratch: Path) -> Path:
    """Write ten copies of a scan side by side."""
    scan = read_scan(path)
    step = np.ptp(scan.xyz, axis=0) + 0.3
    xyz = np.concatenate([scan.xyz + step * [x, y, 0] for x in range(5) for y in range(2)])
    rgb = None if scan.rgb is None else np.tile(scan.rgb, (10, 1))
    save_points(pruneground.Scan(xyz, rgb), scratch / "ten copies.ply")
    return scratch / "ten copies.ply"


def main(paths: list[Path], scratch: Path) -> int:
    os.environ["PRUNEGROUND_CACHE"] = str(scratch)
    compileall.compile_dir(Path(pruneground.__file__).parent, quiet=1)  # as installing does
    yardstick = measure_yardstick(paths[0])
    print(f"Y = {yardstick:.3f} s on {os.cpu_count()} cores")

    missed = []

    def show(task: str, elapsed: float, peak: float | None, *, is_checked: bool = True) -> None:
        memory = "" if peak is None else f"{peak:6.0f} MB"
        print(
            f"  {task:26}{elapsed * 1000:9.1f} ms {elapsed / yardstick:8.3f} Y {memory}", flush=True
        )
        too_slow = elapsed > LIMITS.get(task, np.inf) * yardstick
        if is_checked and (too_slow or (peak or 0) > MEMORY_LIMIT):
            missed.append(task)

    for path in (*paths, ten_rooms(paths[-1], scratch)):
        print(f"{path.name}: {len(read_scan(path)):,} points")
        for task, (elapsed, peak) in measure(path, scratch).items():
            show(task, elapsed, peak, is_checked=path == paths[0])
    print("no scan")
    show("--help", *command("--help", repeats=5))
    show("first demo, compiling", *command("demo", cwd=scratch, NUMBA_CACHE_DIR=str(scratch)))
    print(f"Over the limit: {', '.join(missed)}" if missed else "Within the limits")
    return bool(missed)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main([Path(name).resolve() for name in sys.argv[1:]], Path(folder)))
