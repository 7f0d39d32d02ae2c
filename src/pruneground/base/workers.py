"""Run a function on many tasks: here, in other processes, or on a Ray cluster.

A new process imports this module before its threads are limited, so it must not import NumPy.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from queue import LifoQueue
from textwrap import shorten
from typing import Any, cast

from pruneground.base.errors import InputError, needing
from pruneground.base.garbage import collect_less
from pruneground.base.threads import CORES, in_parallel

type _Submit = Callable[[Callable[[Any], Any], Any], Future[Any]]

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_RETRIES = 2
_MOST_PENDING = 2000
_WAKING = 0.5  # seconds; on Windows, Ctrl+C is noticed only between waits


class WorkerLostError(InputError):
    """Each process that tried a task died."""

    def __init__(self, message: str = "its worker died; it may have run out of memory") -> None:
        super().__init__(message)


class Processes:
    """Worker processes that start when needed. One that dies takes no other's task with it.

    loky's workers cannot tell when their parent is killed, so each of these is a pool of one.
    """

    def __init__(self, count: int, threads: int = CORES, *, wants_gpu: bool = False) -> None:
        self._start, self._pools = (
            partial(_start, threads, wants_gpu),
            dict[ProcessPoolExecutor, int](),
        )
        self._idle = LifoQueue[tuple[int, ProcessPoolExecutor | None]]()
        for number in reversed(range(count)):
            self._idle.put((number, None))
        self._callers, self._is_closed = ThreadPoolExecutor(count), False

    def submit[Task, Done](self, function: Callable[[Task], Done], task: Task) -> Future[Done]:
        return self._callers.submit(self._call, function, task)

    def close(self) -> None:
        """Stop at once, whatever is under way."""
        self._is_closed = True
        self._callers.shutdown(wait=False, cancel_futures=True)
        # An idle process ends by itself, so that it releases what its libraries hold.
        for pool in self._pools.keys() - {idle for _, idle in list(self._idle.queue)}:
            with suppress(OSError, KeyError):  # it has ended meanwhile
                os.kill(self._pools[pool], signal.SIGTERM)
        in_parallel(ProcessPoolExecutor.shutdown, list(self._pools))

    def _call[Task, Done](self, function: Callable[[Task], Done], task: Task) -> Done:
        number, pool = self._idle.get()
        try:
            for _ in range(_RETRIES):
                try:
                    if pool is None and not self._is_closed:
                        context = multiprocessing.get_context("spawn")
                        pool = ProcessPoolExecutor(1, context, self._start, (number,))
                        self._pools[pool] = pool.submit(os.getpid).result()
                    if pool is None or self._is_closed:
                        break
                    return pool.submit(function, task).result()
                except BrokenProcessPool:
                    self._pools.pop(cast(ProcessPoolExecutor, pool), None)
                    pool = None
            raise WorkerLostError
        finally:
            self._idle.put((number, pool))


def _start(threads: int, wants_gpu: bool, number: int) -> None:
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    collect_less()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if wants_gpu:
        import torch

        if (gpus := torch.accelerator.device_count()) > 1:
            torch.accelerator.set_device_index(number % gpus)


@dataclass(frozen=True)
class Workers:
    """Where tasks run.

    Attributes:
        count: How many processes. With 0, tasks run in the caller's.
        ray: A cluster's address, to use in their place.
        wants_gpu: Whether tasks load a PyTorch model, so that they should share out any GPUs.
    """

    count: int = 0
    ray: str | None = None
    wants_gpu: bool = False

    def each[Task, Done](
        self, function: Callable[[Task], Done], tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Done | WorkerLostError]]:
        """Yield each task with its result, as they finish. What the function raises ends it all."""
        if not self.count and not self.ray:
            yield from ((task, function(task)) for task in tasks)
            return
        waiting, pending = iter(tasks), dict[Future[Any], Task]()
        with _on_ray(self.ray, self.wants_gpu) if self.ray else self._here() as submit:
            while True:
                for task in islice(waiting, _MOST_PENDING - len(pending)):
                    pending[submit(function, task)] = task
                if not pending:
                    return
                for future in wait(pending, _WAKING, FIRST_COMPLETED).done:
                    error = future.exception()
                    lost = error if isinstance(error, WorkerLostError) else None
                    yield pending.pop(future), lost or future.result()

    @contextmanager
    def _here(self) -> Iterator[_Submit]:
        processes = Processes(self.count, max(CORES // self.count, 1), wants_gpu=self.wants_gpu)
        try:
            yield processes.submit
        finally:
            processes.close()


@contextmanager
def _on_ray(address: str, wants_gpu: bool) -> Iterator[_Submit]:
    if address == "local":  # Ray would start a cluster that listens on every interface
        raise InputError(
            "--ray takes a running cluster's address; without it, this machine is used"
        )
    from unittest.mock import patch

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with needing("ray", "a Ray cluster"):
        import ray
        from ray.exceptions import RayError, RayTaskError

    def submit(function: Callable[[Any], Any], task: Any) -> Future[Any]:
        plain: Future[Any] = Future()

        def settle(done: Future[Any]) -> None:
            if (error := done.exception()) is None:
                plain.set_result(done.result())
            elif isinstance(error, RayTaskError):
                plain.set_exception(error.cause)
            elif isinstance(error, RayError):
                plain.set_exception(WorkerLostError(f"Ray lost its worker: {_reason(error)}"))
            else:
                plain.set_exception(error)

        remote.remote(function, task).future().add_done_callback(settle)
        return plain

    try:
        context = ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot use a Ray cluster at {address}: {_reason(error)}") from error
    # Ray reports lost workers on standard output, among the answers, and has no option for that.
    logs, report = ray._private.worker, ray._private.worker.print_worker_logs
    with (
        patch.object(logs, "print_worker_logs", lambda data, *_: report(data, sys.stderr)),
        context,  # it makes its last reports as it closes
    ):
        # A task that asks for no GPU sees them all, and one that asks in vain waits for ever.
        gpus = int(wants_gpu and ray.cluster_resources().get("GPU", 0) >= 1)
        remote: Any = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES + 1)(_call)
        yield submit


def _reason(error: BaseException) -> str:
    """Return Ray's own explanation, on one line."""
    return shorten(str(error), 500)


def _call[Task, Done](function: Callable[[Task], Done], task: Task) -> Done:
    return function(task)
