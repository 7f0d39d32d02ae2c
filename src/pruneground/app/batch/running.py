"""Answer a table's rows, preparing each scan once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pruneground.api import load
from pruneground.app.batch.table import Row
from pruneground.base.errors import InputError, MissingExtraError, VlmError, one_line
from pruneground.base.workers import WorkerLostError, Workers
from pruneground.scene import Scene
from pruneground.stages.options import OpenOptions

type Answer = dict[str, Any]

_BYTES_PER_SENTENCE = 30_000  # of a scan, that take as long to prepare
_YES = ("true", "yes", "1", "x")


def answers(rows: Sequence[Row], workers: Workers, options: OpenOptions) -> Iterator[list[Answer]]:
    """Yield the answers for one scan after another, in the order in which they finish."""
    by_scan = defaultdict(list)
    for row in rows:
        by_scan[row.source()].append(row)
    # With the longest first, no core is left to finish one alone.
    tasks = (
        sorted(by_scan.values(), key=_effort, reverse=True) if workers.count else by_scan.values()
    )
    for own, done in workers.each(partial(_answer_scan, options), tasks):
        yield _failed(own, done) if isinstance(done, WorkerLostError) else done


def outcome(answer: Answer) -> bool | None:
    """Return whether a row's object was found, or None if the row failed."""
    return None if "error" in answer else answer["found"]


def _effort(rows: list[Row]) -> float:
    """Guess a scan's work, in sentences."""
    with suppress(OSError, KeyError):
        return len(rows) + Path(dict(rows[0].source())["path"]).stat().st_size / _BYTES_PER_SENTENCE
    return len(rows)


def _answer_scan(options: OpenOptions, rows: list[Row]) -> list[Answer]:
    try:
        scene = _open(dict(rows[0].source()), options)
    except Exception as error:
        return _failed(rows, error)
    return [_answer(scene, row) for row in rows]


def _open(source: dict[str, Any], options: OpenOptions) -> Scene:
    if "path" not in source:
        raise InputError("the row names no scan")
    if "depth_scale" in source:
        source["depth_scale"] = float(source["depth_scale"].replace(",", "."))
    if "one_room" in source:
        source["one_room"] = source["one_room"].lower() in _YES
    return load(**{**options, **source})


def _answer(scene: Scene, row: Row) -> Answer:
    try:
        return (
            row.heading()
            | scene.ground(row.query, viewpoint=row.viewpoint(), after=row.after()).to_dict()
        )
    except (VlmError, MissingExtraError):
        # Every further row would fail as well.
        if scene.prepared.file_points is not None:
            raise
        return _failed([row], InputError("a list of objects has nothing to look at"))[0]
    except Exception as error:
        return _failed([row], error)[0]


def _failed(rows: list[Row], error: Exception) -> list[Answer]:
    return [row.heading() | {"found": False, "error": one_line(error)} for row in rows]
