"""Share compiled work among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_THREADS = 8


def thread_count() -> int:
    """Return how many threads one job may use. Batch workers and Ray set `OMP_NUM_THREADS`."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit) if limit.isdecimal() else CORES, _MOST_THREADS), 1)


def in_parallel[Item, Done](
    work: Callable[[Item], Done], items: Iterable[Item], most: int = _MOST_THREADS
) -> list[Done]:
    """Return the result for each item, in order, from at `most` so many threads."""
    with ThreadPoolExecutor(min(most, thread_count())) as pool:
        return list(pool.map(work, items))
