"""The commands. Each imports what it needs, so that none waits for another's imports."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import pruneground
from pruneground.app import terminal
from pruneground.app.options import (
    ModelsPath,
    VlmBoxes,
    VlmName,
    VlmUrl,
    with_scene_options,
    with_source_options,
)
from pruneground.errors import InputError, needing

if TYPE_CHECKING:
    from pruneground.scene import Scene, SceneOptions

NOT_FOUND, FAILURE = 1, 2

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ScanPath = Annotated[
    Path,
    typer.Argument(
        metavar="SCAN", help="A scan file, an image, a folder of frames, or objects.json."
    ),
]
DataPath = Annotated[
    Path, typer.Argument(metavar="DATA", help="A folder of labelled scans and sentences.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Fold = Annotated[
    int | None,
    typer.Option(min=1, max=5, metavar="1..5", help="Hold out this fifth of the training rooms."),
]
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


class Model(StrEnum):
    WORDS = "words"
    NAMER = "namer"
    PERCEPTION = "perception"
    LANGUAGE = "language"
    ALIGNER = "aligner"
    SIGHT = "sight"


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find the object that a sentence means in a 3D scan of a room.

    Exit status: 0 found, 1 not found, 2 bad input or a failure.
    """
    if version or context.invoked_subcommand is None:
        print(pruneground.__version__ if version else context.get_help())
        raise typer.Exit


@app.command()
def demo() -> None:
    """Try it on a generated room, saved in ./pruneground-demo."""
    from pruneground.app.demo import run_demo

    raise typer.Exit(0 if run_demo(Path("pruneground-demo")) else NOT_FOUND)


@app.command()
@with_scene_options()
@with_source_options()
def ground(
    scan: ScanPath,
    sentences: Annotated[
        list[str] | None, typer.Argument(metavar="SENTENCE", help="Each in quotes.")
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More sentences: text, CSV or JSON Lines.")
    ] = None,
    as_json: AsJson = False,
    picture: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the answer.")
    ] = None,
    pipeline: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw each stage on one page.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="OUT.ply", help="Save the object's points.")
    ] = None,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """Print the box of the object that each sentence means.

    With several sentences, pictures and exports are numbered: OUT-1.png, OUT-2.png.
    """
    from pruneground.app import saving
    from pruneground.formats.sentences import read_sentences
    from pruneground.language.words import check_sentence

    texts = [*(sentences or []), *(read_sentences(queries) if queries else [])]
    if not texts:
        raise InputError('give a sentence, such as "the chair by the window", or --queries')
    for text in texts:
        check_sentence(text)
    inputs = (*_inputs(scan, source), queries)
    pictures = saving.planned(picture, len(texts), saving.PICTURE_SUFFIXES, inputs)
    pipelines = saving.planned(pipeline, len(texts), saving.PICTURE_SUFFIXES, inputs)
    if picture and pipeline and picture.resolve() == pipeline.resolve():
        raise InputError("--picture and --pipeline need different files")
    exports = saving.planned(export, len(texts), saving.POINT_SUFFIXES, inputs)
    scene = _open(scan, source, options)

    all_found = True
    for text, export_path, *page_paths in zip(texts, exports, pictures, pipelines, strict=True):
        with _answering(options):
            result = scene.ground(text)
        all_found &= result.found
        if export_path and result.found:
            saving.save_points(scene.points_of(*result.meant), export_path)
        elif export_path:
            terminal.remark(f"Nothing was found, so {export_path} was not written.")
        for draw, path in zip((scene.picture, scene.pipeline_picture), page_paths, strict=True):
            if path:
                with terminal.progress_bar() as progress:
                    progress("Drawing", 0.5)
                    saving.save_picture(draw(result), path)
        terminal.print_json(result.to_dict()) if as_json else terminal.print_result(result)
    raise typer.Exit(0 if all_found else NOT_FOUND)


@app.command()
@with_scene_options(without=("reformulator", "vlm_rewrite", "grounder", "grounder_precision"))
@with_source_options()
def prune(
    scan: ScanPath,
    sentence: Annotated[str, typer.Argument(metavar="SENTENCE", help="In quotes.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="CROP.ply",
            help="Save the region's points, with all their fields.",
        ),
    ] = None,
    rows: Annotated[
        Path | None,
        typer.Option(
            metavar="ROWS.txt", help="List the input's rows that are kept, from 0; or .npy."
        ),
    ] = None,
    as_json: AsJson = False,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """Print the region that a sentence is about, for another grounder."""
    from pruneground.app import saving
    from pruneground.language.words import check_sentence

    check_sentence(sentence)
    saving.planned(output, 1, saving.POINT_SUFFIXES, _inputs(scan, source))
    saving.planned(rows, 1, saving.ROW_SUFFIXES, _inputs(scan, source))
    scene = _open(scan, source, options)
    with _answering(options):
        pruned = scene.pruning(sentence)
    if output or rows:
        crop = scene.crop(pruned.region)
        if output:
            saving.save_points(crop, output)
        if rows:
            saving.save_rows(crop, rows)
    terminal.print_json(pruned.to_dict()) if as_json else terminal.print_pruned(pruned)
    raise typer.Exit(0 if pruned.found else NOT_FOUND)


@app.command("check-vlm")
def check_vlm(vlm: VlmName, vlm_url: VlmUrl = None, vlm_boxes: VlmBoxes = None) -> None:
    """Have a VLM box a drawn square, to see whether its coordinates are read correctly."""
    with _answering({"vlm": vlm}):
        check = pruneground.check_vlm(vlm or "", vlm_url, vlm_boxes)
    terminal.say(check.verdict)
    raise typer.Exit(0 if check.passed else NOT_FOUND)


@app.command("objects")
@with_source_options()
def list_objects(
    scan: ScanPath, as_json: AsJson = False, models: ModelsPath = None, *, source: dict[str, Any]
) -> None:
    """List the objects in a scan. With --json, the output is an objects.json."""
    from pruneground.result import object_list

    scene = _open(scan, source, {"models": models})
    if as_json:
        terminal.print_json(object_list(scene.objects, scene.prepared.frame))
    else:
        terminal.print_matches(scene.objects, scene.prepared.frame)


@app.command()
@with_source_options(without=("objects", "up", "unit", "one_room"))
def info(scan: ScanPath, as_json: AsJson = False, *, source: dict[str, Any]) -> None:
    """Describe a file as it was read, before any clean-up."""
    from pruneground.formats import summarise

    summary = summarise(scan, **source)
    if as_json:
        terminal.print_json(summary)
        return
    for key, value in summary.items():
        terminal.say(
            f"{key}: {terminal.triple(value) if isinstance(value, list) else str(value).lower()}"
        )


@app.command("eval")
@with_scene_options(without=("viewpoint",))
def evaluate(
    data: DataPath,
    on: Annotated[
        list[Input] | None, typer.Option(help="Measure on this input only; may be repeated.")
    ] = None,
    split: Annotated[str, typer.Option(metavar="NAME", help="The split to measure on.")] = "val",
    fold: Fold = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add faults, pruning, scores and absent kinds.")
    ] = False,
    as_json: AsJson = False,
    *,
    options: "SceneOptions",
) -> None:
    """Measure accuracy on a data folder, with 95% intervals."""
    from pruneground.evaluation import benchmarks
    from pruneground.evaluation.dataset import Dataset

    inputs = on or ([Input.SCANS] if _needs_points(options) else list(Input))
    with terminal.progress_bar() as progress:
        rows = benchmarks.evaluate(
            Dataset(data, fold), inputs, split=split, details=details, progress=progress, **options
        )
    terminal.print_json([asdict(row) for row in rows]) if as_json else terminal.print_report(rows)


@app.command()
def train(
    data: DataPath,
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
) -> None:
    """Train the built-in models on a data folder's train split."""
    from pruneground.evaluation.dataset import Dataset
    from pruneground.training import train_models

    with terminal.progress_bar(log=True) as progress:
        names = only or set(Model) - {Model.SIGHT}
        train_models(Dataset(data, fold), output, names, length, progress)
    terminal.say(f"Use these models with --models {output}")


@app.command("train-grounder")
@with_scene_options(without=("viewpoint", "grounder", "grounder_precision"))
def train_grounder(
    data: DataPath,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="The checkpoint. A rerun resumes."),
    ],
    recipe: Annotated[
        Literal["paper", "detection", "small"],
        typer.Option(help="The paper's second stage, its first, or a small model for a CPU."),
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
    from pruneground.training.grounder.recipes import RECIPES
    from pruneground.training.run import Run

    with needing("llm", "training a grounder"):
        from pruneground.training.grounder.training import train_grounder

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


def _open(scan: Path, source: dict[str, Any], options: "SceneOptions") -> "Scene":
    with terminal.progress_bar() as progress:
        return pruneground.load(scan, progress=progress, **source, **options)


def _inputs(scan: Path, source: dict[str, Any]) -> list[Path]:
    """Return the files that no output may replace."""
    named = (source[key] for key in ("objects", "depth", "intrinsics"))
    return [scan, *(Path(name) for name in named if name)]


def _needs_points(options: "SceneOptions") -> bool:
    """Whether a large model is to look at the scan. Bare boxes would show it nothing."""
    looks = options.get("vlm") or options.get("open_vocabulary")
    return bool(looks) or options.get("grounder", "builtin") != "builtin"


@contextmanager
def _answering(options: "SceneOptions") -> Iterator[None]:
    """Show that work is under way, when it takes long enough to wonder."""
    with terminal.progress_bar() as progress:
        if _needs_points(options):
            progress("Asking the model", 0.5)
        yield


def main() -> None:
    """Run a command, and turn whatever goes wrong into one line and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(prog_name="pruneground", standalone_mode=False)
    except Exception as error:
        if os.environ.get("PRUNEGROUND_DEBUG"):
            raise
        if isinstance(error, InputError | OSError):
            message = str(error)
        elif isinstance(error, typer.TyperException):
            message = error.format_message()
        else:
            message = f"{type(error).__name__}: {error} (set PRUNEGROUND_DEBUG=1 for a traceback)"
        terminal.remark(f"pruneground: {message}")
        status = FAILURE
    sys.exit(status)
