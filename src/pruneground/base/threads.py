"""Share compiled work among the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_THREADS = 8
_WORKER = threading.local()


def thread_count() -> int:
    """Return how many threads one job may use. Batch workers and Ray set `OMP_NUM_THREADS`."""
    if share := getattr(_WORKER, "share", 0):
        return share
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit) if limit.isdecimal() else CORES, _MOST_THREADS), 1)


def in_parallel[Item, Done](
    work: Callable[[Item], Done], items: Iterable[Item], most: int = _MOST_THREADS
) -> list[Done]:
    """Return the result for each item, in order, from at `most` so many threads.

    Work that is parallel itself gets its share of the cores, as each further thread holds memory.
    """
    listed, cores = list(items), thread_count()
    if (count := min(most, cores, len(listed))) < 2:
        return [work(item) for item in listed]
    with ThreadPoolExecutor(count, "", setattr, (_WORKER, "share", cores // count)) as pool:
        return list(pool.map(work, listed))
