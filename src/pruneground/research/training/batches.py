"""Draw batches ahead on the spare cores, and train on a GPU if there is one."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from pruneground.base.threads import CORES

_WORTH_FORKING = 100  # batches
MOST_AHEAD = 64  # how far a batch that is being drawn can be beyond the one in use


def fastest_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Batches[Batch](Dataset[Batch]):
    """`draw` makes the batch with a number, from that number alone."""

    def __init__(self, draw: Callable[[int], Batch], count: int) -> None:
        self._draw, self._count = draw, count
        self._ahead: Iterator[Batch] | None = None

    def __getitem__(self, number: int) -> Batch:
        return self._draw(number)

    def taken(self, number: int) -> Batch:
        """Return a batch. After the first, they must be taken in order."""
        if self._ahead is None:
            has_gpu = fastest_device().type == "cuda"
            # Only forked workers share the data that is already loaded.
            forks = sys.platform == "linux" and self._count - number >= _WORTH_FORKING
            workers = min(CORES - 1 if has_gpu else CORES // 2, MOST_AHEAD // 2) * forks
            loader = DataLoader(
                self,
                batch_size=None,
                sampler=range(number, self._count),
                num_workers=workers,
                collate_fn=lambda batch: batch,
                pin_memory=has_gpu,
                worker_init_fn=_on_one_thread,
                multiprocessing_context="fork" if workers else None,
                generator=torch.Generator(),  # or starting would use up a step's random numbers
            )
            self._ahead = iter(loader)
        return next(self._ahead)


def _on_one_thread(_: Any) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
