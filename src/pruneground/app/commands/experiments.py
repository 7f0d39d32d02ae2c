"""The commands that reproduce the paper's tables."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pruneground.app import terminal
from pruneground.app.options import (
    DataPath,
    Fold,
    RayAddress,
    Split,
    WorkerCount,
    needs_points,
    open_data,
    with_scene_options,
    workers_for,
)
from pruneground.base.errors import InputError

if TYPE_CHECKING:
    from pruneground.stages.options import SceneOptions

app = typer.Typer()


class Experiment(StrEnum):
    MAIN = "main"
    ABLATION = "ablation"
    LOOKS = "looks"
    CANDIDATES = "candidates"
    RECALL = "recall"
    VIEWS = "views"
    VLMS = "vlms"
    ANCHORS = "anchors"
    GROUNDERS = "grounders"
    COST = "cost"
    STUDY = "study"


@app.command()
@with_scene_options(without=("viewpoint",))
def experiments(
    data: DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the tables go.")
    ] = Path("pruneground-results"),
    only: Annotated[
        list[Experiment] | None, typer.Option(help="Make this table only; may be repeated.")
    ] = None,
    split: Split = "val",
    fold: Fold = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Sentences of each data set, at random.")
    ] = None,
    compare_vlm: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A further VLM; may be repeated.")
    ] = None,
    compare_grounder: Annotated[
        list[str] | None,
        typer.Option(metavar="CHECKPOINT", help="One to try with and without pruning; likewise."),
    ] = None,
    raw_grounder: Annotated[
        str | None,
        typer.Option(metavar="CHECKPOINT", help="For the ablation's rows without a rewrite."),
    ] = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    *,
    options: "SceneOptions",
) -> None:
    """Make the paper's tables for any choice of stages, as Markdown and JSON."""
    from pruneground.research.experiments import run_experiments
    from pruneground.research.experiments.lab import Lab

    if compare_vlm and not options.get("vlm"):
        raise InputError("--compare-vlm adds to a first model; name that one with --vlm")
    opened = open_data(data, fold)
    with terminal.progress_bar(log=True) as progress:
        lab = Lab(
            opened,
            output,
            options,
            split,
            needs_points=needs_points(options) or bool(raw_grounder),
            workers=partial(workers_for, workers, ray),
            limit=limit,
            other_vlms=compare_vlm or (),
            other_grounders=compare_grounder or (),
            raw_grounder=raw_grounder,
            progress=progress,
        )
        for table in run_experiments(lab, only or set(Experiment)):
            print(table.to_markdown(), flush=True)
    terminal.remark(f"The tables are in {output}")


@app.command()
def ratings(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Where `experiments` made the study.")
    ],
    sheets: Annotated[list[Path], typer.Argument(metavar="SHEET...", help="One for each rater.")],
) -> None:
    """Sum up the returned sheets of the human study, with Krippendorff's alpha."""
    from pruneground.research.experiments.ratings import summarise_ratings
    from pruneground.research.experiments.report import save

    table = summarise_ratings(folder, sheets)
    save(table, folder, "ratings", {"sheets": [path.name for path in sheets]})
    print(table.to_markdown())
