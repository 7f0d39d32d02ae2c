"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

from scipy.spatial import cKDTree

from pruneground.formats import read_scan


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median time, after one run to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_yardstick(scan: Path) -> float:
    """Return Y: the seconds for a KD-tree of a scan and each point's 10 nearest neighbours."""
    points = read_scan(scan).xyz
    return seconds(lambda: cKDTree(points).query(points, 10))
