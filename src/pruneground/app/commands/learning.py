"""The commands that measure and train."""

from dataclasses import asdict, replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pruneground.app import terminal
from pruneground.app.options import (
    AsJson,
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
from pruneground.base.errors import needing

if TYPE_CHECKING:
    from pruneground.stages.options import SceneOptions

app = typer.Typer()

Length = Annotated[
    float, typer.Option(min=0.0001, metavar="FACTOR", help="Scale the number of training steps.")
]


class Input(StrEnum):
    SCANS = "scans"
    COLOURLESS = "colourless"
    SHAPES = "shapes"
    DETECTIONS = "detections"
    BOXES = "boxes"
    UNLABELLED = "unlabelled"
    BOXED_SCANS = "boxed-scans"
    OUTSIDE = "outside"


class Model(StrEnum):
    WORDS = "words"
    NAMER = "namer"
    PERCEPTION = "perception"
    LANGUAGE = "language"
    ALIGNER = "aligner"
    SIGHT = "sight"


@app.command("eval")
@with_scene_options(without=("viewpoint",))
def evaluate(
    data: DataPath,
    on: Annotated[
        list[Input] | None, typer.Option(help="Measure on this input only; may be repeated.")
    ] = None,
    split: Split = "val",
    fold: Fold = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add faults, pruning, scores and absent kinds.")
    ] = False,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save the answers for submission.")
    ] = None,
    as_json: AsJson = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    *,
    options: "SceneOptions",
) -> None:
    """Measure accuracy on a data folder, with 95% intervals."""
    from pruneground.research.evaluation import benchmarks

    opened = open_data(data, fold)
    inputs = on or ([Input.SCANS] if needs_points(options) else list(Input))
    with terminal.progress_bar() as progress:
        rows = benchmarks.evaluate(
            opened,
            inputs,
            split=split,
            details=details,
            predictions=predictions,
            workers=workers_for(workers, ray, options),
            progress=progress,
            **options,
        )
    if as_json:
        terminal.print_json([asdict(row) for row in rows])
    elif rows:
        terminal.print_report(rows)
    if predictions:
        terminal.remark(f"The answers are in {predictions}")


@app.command()
def train(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="Labelled scans and sentences, saved maps, or `open` to generate rooms.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Where the models go. A rerun resumes."
        ),
    ] = Path("pruneground-models"),
    only: Annotated[
        list[Model] | None, typer.Option(help="Train this model only; may be repeated.")
    ] = None,
    length: Length = 1.0,
    fold: Fold = None,
    start: Annotated[
        Literal["open"] | None, typer.Option(help="Train the open detector further.")
    ] = None,
    non_commercial: Annotated[
        bool, typer.Option("--non-commercial", help="Let the default models fill in for the rest.")
    ] = False,
    furniture: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Sweet Home 3D's libraries, for generated rooms.")
    ] = Path("/usr/share/sweethome3d/furniture"),
) -> None:
    """Train the built-in models on a data folder's train split, on maps or on generated rooms."""
    from pruneground.base.models import Terms
    from pruneground.research.training import terms_of, train_models
    from pruneground.research.training.homes import generated_homes
    from pruneground.research.training.maps import maps_in, with_homes
    from pruneground.research.training.run import Run

    with needing("train", "training"):  # now, and not after the rooms are made
        import_module("pruneground.research.training.fitting")
    with terminal.progress_bar(log=True) as progress:
        run, names = Run(output, length, progress, is_continued=bool(start)), set(Model)
        if data == "open":
            opened = open_data(generated_homes(furniture, run), fold)
            run = replace(run, is_simulated=True)
        elif maps := maps_in(Path(data)):
            opened, names = open_data(with_homes(maps, run), fold), {Model.PERCEPTION}
            run = replace(run, is_continued=True)
        else:
            opened, names = open_data(Path(data), fold), names - {Model.SIGHT}
        terms = Terms.NON_COMMERCIAL if non_commercial else terms_of(opened)
        train_models(opened, replace(run, terms=terms), only or names)
    terminal.say(f"Use these models with --models {'./open' if str(output) == 'open' else output}")


@app.command("train-grounder")
@with_scene_options(
    without=("viewpoint", "grounder", "grounder_precision", "vlm_below", "second_look")
)
def train_grounder(
    data: DataPath,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="The checkpoint. A rerun resumes."),
    ],
    recipe: Annotated[
        Literal["paper", "detection", "mapping", "small"],
        typer.Option(help="The paper's second stage, parts of its first, or a small model."),
    ] = "paper",
    start: Annotated[
        str | None,
        typer.Option(metavar="CHECKPOINT", help="Where to start; by default, stock SpatialLM 1.1."),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Use only this data set's sentences; may be repeated."),
    ] = None,
    raw_sentences: Annotated[
        bool, typer.Option("--raw-sentences", help="Read sentences in place of their rewrites.")
    ] = False,
    freeze_encoder: Annotated[
        bool, typer.Option("--freeze-encoder", help="Leave the point encoder as it is.")
    ] = False,
    lora: Annotated[
        int, typer.Option(min=0, metavar="RANK", help="Train adapters in place of the decoder.")
    ] = 0,
    batch: Annotated[int | None, typer.Option(min=1, metavar="N", help="Crops in a step.")] = None,
    length: Length = 1.0,
    *,
    options: "SceneOptions",
) -> None:
    """Train the paper's LLM-Grounder. For several GPUs, start it with `accelerate launch`."""
    from pruneground.research.training.grounder.recipes import RECIPES
    from pruneground.research.training.run import Run

    with needing("llm", "training a grounder"):
        from pruneground.research.training.grounder.training import train_grounder

    settings = replace(
        RECIPES[recipe],
        datasets=tuple(dataset or ()),
        raw_sentences=raw_sentences,
        freeze_encoder=freeze_encoder,
        lora=lora,
        batch=batch or RECIPES[recipe].batch,
    )
    with terminal.progress_bar(log=True) as progress:
        train_grounder(data, Run(output, length, progress), settings, start, options)
    terminal.say(f"Use it with --grounder {output}")
