"""What the commands print. Results go to standard output, and the rest to standard error."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from pruneground.base.output import printable
from pruneground.base.progress import Progress

if TYPE_CHECKING:
    from pruneground.answers.result import Match, Pruned, Result
    from pruneground.geometry.box import Box
    from pruneground.geometry.frame import Frame
    from pruneground.research.evaluation.benchmarks import Row


def say(text: str) -> None:
    print(printable(text), flush=True)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def triple(values: Iterable[float], separator: str = ", ", unit: float = 1) -> str:
    """Write lengths to about a centimetre, given the metres in their unit."""
    digits = max(math.ceil(math.log10(unit * 100) - 1e-9), 0)
    return separator.join(f"{round(value, digits) + 0:.{digits}f}" for value in values)


def placed(box: Box, frame: Frame) -> tuple[str, str]:
    """Write a box's centre and size."""
    unit = frame.metres_per_unit
    return triple(box.center, ", ", unit), triple(box.size, " x ", unit)


@contextmanager
def progress_bar(*, log: bool = False) -> Iterator[Progress]:
    """Show a bar on a terminal once work starts. With `log`, print lines elsewhere."""
    with ExitStack() as stack:
        bar: Any = None
        logged, is_terminal = "", sys.stderr.isatty()  # a running bar replaces `sys.stderr`

        def report(step: str, done: float) -> None:
            nonlocal bar, logged
            if not is_terminal:
                if log and (line := f"{step}: {int(done * 10) * 10}%") != logged:
                    remark(logged := line)
                return
            if bar is None:
                from rich import console, progress

                columns = (
                    progress.TextColumn("{task.description}", markup=False),
                    progress.BarColumn(),
                    progress.TimeElapsedColumn(),
                )
                bar = stack.enter_context(
                    progress.Progress(
                        *columns,
                        console=console.Console(stderr=True),
                        transient=True,
                        redirect_stdout=False,
                    )
                )
                bar.add_task(step, total=1)
            bar.update(bar.task_ids[0], description=step, completed=done)

        yield report


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], indent: str = "") -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say(indent + "  ".join(map(str.ljust, line, widths)).rstrip())


def print_matches(matches: Iterable[Match], frame: Frame, indent: str = "") -> None:
    rows = ((str(m.id), m.label, f"{m.score:.2f}", *placed(m.aabb, frame)) for m in matches)
    print_table(("id", "label", "score", "center", "size"), rows, indent)


def print_result(result: Result) -> None:
    say(result.query)
    is_understood = result.found or not {*result.parse.target.typed.split()} & {*result.ignored}
    if result.intent in ("count", "exists") and is_understood:
        say(f"  {result.count if result.intent == 'count' else 'yes' if result.found else 'no'}")
    _print_matches_of(result)
    if result.destination:
        say(f"  destination: {result.destination.description.target}")
        _print_matches_of(result.destination)
    ignored, notes = remarks(result)
    if ignored:
        say(f"  ignored: {' '.join(ignored)}")
    for note in notes:
        say(f"  note: {note}")


def remarks(result: Result) -> tuple[list[str], list[str]]:
    """Return the ignored words and the notes, with those of the destination."""
    answers = [result, *filter(None, [result.destination])]
    ignored = dict.fromkeys(word for own in answers for word in own.ignored)
    return [*ignored], [*dict.fromkeys(note for own in answers for note in own.notes)]


def _print_matches_of(result: Result) -> None:
    if result.found:
        likely = (m for n, m in enumerate(result.matches) if n == 0 or m.score >= 0.02)
        print_matches(likely, result.frame, "  ")
    else:
        say("  not found")


def print_pruned(pruned: Pruned) -> None:
    say(pruned.query)
    say("  region: center {}, size {}".format(*placed(pruned.region, pruned.frame)))
    if not pruned.found:
        say("  not found")
    for note in pruned.notes:
        say(f"  note: {note}")


def print_report(rows: Iterable[Row]) -> None:
    lines = []
    for row in rows:
        rates = "   ".join(
            f"{name} {r.value:4.1f} [{r.low:4.1f}, {r.high:4.1f}]" for name, r in row.rates.items()
        )
        size = next(iter(row.rates.values()))
        lines.append(
            (
                row.source,
                row.dataset,
                row.subset,
                str(size.count),
                str(size.rooms),
                str(row.failures),
                rates,
            )
        )
    print_table(
        ("input", "data set", "subset", "sentences", "rooms", "failed", "percent [95% interval]"),
        lines,
    )
