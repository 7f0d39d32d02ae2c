"""The time and memory of each stage."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import psutil

from pruneground.base.workers import WorkerLostError, Workers
from pruneground.research.evaluation.inputs import sources
from pruneground.research.experiments.lab import Lab
from pruneground.research.experiments.report import Row, Table
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_ROOMS, _SENTENCES = 3, 20  # and sentences in each
_METHODS = {"pruner": "prune", "reformulator": "reformulate", "grounder": "ground"}
_WHOLE = "whole sentence"


@dataclass
class Cost:
    """One stage's total seconds and calls, and the most bytes in use while it ran."""

    seconds: float = 0.0
    calls: int = 0
    memory: int = 0
    gpu_memory: int = 0

    @property
    def milliseconds(self) -> float:
        return 1000 * self.seconds / max(self.calls, 1)


def time_and_memory(lab: Lab) -> Table:
    rows: list[Row] = [
        {
            "Stage": stage,
            "Calls": cost.calls,
            "Time, ms": round(cost.milliseconds, 1),
            "Memory, MB": round(cost.memory / 1e6),
            "GPU memory, MB": round(cost.gpu_memory / 1e6) or None,
        }
        for stage, cost in measured(lab, {}, Workers(1)).items()
    ]
    method = (
        f"Means over up to {_SENTENCES} sentences in each of {_ROOMS} scans, in a new process with"
        " no cache. Memory is the peak of the whole process during a stage. It is taken from"
        " each scan's first call, which is not timed. The whole sentence includes parsing."
    )
    return Table("Time and memory per stage", method, rows)


def measured(lab: Lab, changes: SceneOptions, workers: Workers) -> dict[str, Cost]:
    """Return the cost of each stage that is in use."""
    (source,) = sources(lab.data, ["scans"], lab.split, lab.options | changes | {"cache": False})
    texts = defaultdict(list)
    for sentence in lab.drawn(source):
        texts[sentence.scene].append(sentence.text)
    busiest = sorted(texts, key=lambda scene: -len(texts[scene]))[:_ROOMS]
    rooms = [(source.openers[scene], texts[scene][: _SENTENCES + 1]) for scene in busiest]
    lab.progress("Timing the stages", 0.5)
    ((_, costs),) = workers.each(_costs, [rooms])
    if isinstance(costs, WorkerLostError):
        raise costs
    return costs


def _costs(rooms: Sequence[tuple[Callable[[], Scene], list[str]]]) -> dict[str, Cost]:
    meter = _Meter()
    for open_scene, (first, *texts) in rooms:
        meter.is_timing = False
        scene = meter.call("prepare", open_scene)
        for name, method in _METHODS.items():
            if (stage := getattr(scene, name)) is not None:
                metered = partial(meter.call, method, getattr(stage, method))
                setattr(scene, name, SimpleNamespace(**{method: metered}))
        meter.call(_WHOLE, scene.ground, first)
        meter.is_timing = True
        for text in texts or [first]:
            meter.call(_WHOLE, scene.ground, text)
        meter.call("prepare", open_scene)
    order = ("prepare", *_METHODS.values(), _WHOLE)
    return {stage: meter.costs[stage] for stage in order if stage in meter.costs}


class _Meter:
    """Takes either the time or the memory of a call, since watching the memory takes time."""

    def __init__(self) -> None:
        self.costs, self.is_timing = defaultdict[str, Cost](Cost), False

    def call(self, stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
        with (_timed if self.is_timing else _watched)(self.costs[stage]):
            return work(*arguments)


@contextmanager
def _timed(cost: Cost) -> Iterator[None]:
    start = time.perf_counter()
    yield
    cost.seconds += time.perf_counter() - start
    cost.calls += 1


@contextmanager
def _watched(cost: Cost) -> Iterator[None]:
    process, done = psutil.Process(), threading.Event()

    def look() -> None:
        cost.memory = max(cost.memory, process.memory_info().rss)

    def watch() -> None:
        while not done.wait(0.002):
            look()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    look()
    # PyTorch keeps what it has reserved, so this is the peak so far.
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        cost.gpu_memory = torch.cuda.max_memory_reserved()
