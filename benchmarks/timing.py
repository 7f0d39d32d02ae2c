"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scipy.spatial import cKDTree

from pruneground.formats import read_scan


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median time, after one run to warm up."""
    work()
    return statistics.median(once(work) for _ in range(repeats))


class Timing(NamedTuple):
    seconds: float
    in_y: float

    def __str__(self) -> str:
        ratio = f"Y/{1 / self.in_y:.1f}" if self.in_y < 0.3 else f"{self.in_y:.2f} Y"
        return f"{self.seconds * 1000:,.1f} ms, {ratio}"


class Yardstick:
    """Y is the time for a KD-tree of a scan and each point's 10 nearest neighbours.

    A shared machine's speed drifts, so Y is taken just before and after each piece of work.
    """

    def __init__(self, scan: Path) -> None:
        self._points, self._times = read_scan(scan).xyz, []
        self._measure()

    def __str__(self) -> str:
        return f"Y = {statistics.median(self._times):.3f} s"

    def beside(self, timed: Callable[[], float], rounds: int = 5) -> Timing:
        """Return the medians over some rounds, for work that returns its own seconds."""
        times, ratios, before = [], [], self._measure()
        for _ in range(rounds):
            times.append(timed())
            ratios.append(2 * times[-1] / (before + (before := self._measure())))
        return Timing(statistics.median(times), statistics.median(ratios))

    def of(self, work: Callable[[], object], repeats: int = 1, rounds: int = 5) -> Timing:
        """Warm up, and then time work. Quick work is repeated within each round."""
        work()
        return self.beside(lambda: statistics.median(once(work) for _ in range(repeats)), rounds)

    def _measure(self) -> float:
        self._times.append(once(lambda: cKDTree(self._points).query(self._points, 10)))
        return self._times[-1]
