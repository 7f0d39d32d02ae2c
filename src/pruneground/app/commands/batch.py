"""The command that answers a table of scans and sentences."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from pruneground.app import terminal
from pruneground.app.options import (
    FAILURE,
    NOT_FOUND,
    RayAddress,
    WorkerCount,
    with_scene_options,
    with_source_options,
    workers_for,
)

if TYPE_CHECKING:
    from pruneground.stages.options import OpenOptions, SceneOptions

app = typer.Typer()


@app.command()
@with_scene_options()
@with_source_options(without=("objects", "depth", "intrinsics", "depth_scale", "poses"))
def batch(
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="CSV or JSON Lines: a scan and a query in each row."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT.jsonl", help="Save the answers. A rerun resumes."
        ),
    ] = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """Answer many sentences in many scans, as JSON Lines."""
    from pruneground.api import check_options
    from pruneground.app.batch.journal import journal
    from pruneground.app.batch.running import answers, outcome
    from pruneground.app.batch.table import read_rows
    from pruneground.base.output import check_output

    rows, shared = read_rows(table), cast("OpenOptions", {**options, **source})
    if output:
        check_output(output, (".jsonl", ".ndjson"), [table])
    check_options(shared)
    with ExitStack() as stack, terminal.progress_bar(log=True) as progress:
        record = stack.enter_context(journal(output, rows, shared)) if output else None
        found = dict(record.found) if record else {}
        left = [row for row in rows if row.number not in found]
        for done in answers(left, workers_for(workers, ray, options), shared):
            (record.add if record else _print)(done)
            found |= {answer["row"]: outcome(answer) for answer in done}
            progress("Answering", len(found) / len(rows))
    counts = Counter(found.values())
    terminal.remark(f"{counts[True]} found, {counts[False]} not found, {counts[None]} failed.")
    raise typer.Exit(FAILURE if counts[None] else NOT_FOUND if counts[False] else 0)


def _print(answers: list[dict[str, Any]]) -> None:
    for answer in answers:
        terminal.print_json(answer)
