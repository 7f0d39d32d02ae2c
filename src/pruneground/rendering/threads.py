"""Share compiled work among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")

THREADS = min(os.cpu_count() or 1, 8)


def in_parallel(
    work: Callable[[_Item], _Done], items: Iterable[_Item], most: int = THREADS
) -> list[_Done]:
    """Return the result for each item, in order, from at `most` so many threads."""
    with ThreadPoolExecutor(min(most, THREADS)) as pool:
        return list(pool.map(work, items))
