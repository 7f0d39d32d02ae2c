"""The commands that answer from one scan."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pruneground
from pruneground.app import terminal
from pruneground.app.options import (
    NOT_FOUND,
    AsJson,
    ScanPath,
    needs_points,
    with_scene_options,
    with_source_options,
)
from pruneground.base.errors import InputError
from pruneground.base.models import OF_LANGUAGE, Models

if TYPE_CHECKING:
    from pruneground.scene import Scene
    from pruneground.stages.options import SceneOptions

app = typer.Typer()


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
    after: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SENTENCE", help='What was said before "the other one"; may be repeated.'
        ),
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
    Models.at(options["models"]).preload(OF_LANGUAGE)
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
            result = scene.ground(text, after=after)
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
@with_scene_options(
    without=(
        "reformulator",
        "vlm_rewrite",
        "vlm_below",
        "second_look",
        "robot_radius",
        "grounder",
        "grounder_precision",
    )
)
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
    Models.at(options["models"]).preload(OF_LANGUAGE)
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
@with_scene_options(only=("vlm", "vlm_url", "vlm_boxes"))
def check_vlm(*, options: "SceneOptions") -> None:
    """Have a VLM box a drawn square, to see whether its coordinates are read correctly."""
    if options["vlm"] is None:
        raise InputError("name a model with --vlm")
    with _answering(options):
        check = pruneground.check_vlm(options["vlm"], options["vlm_url"], options["vlm_boxes"])
    terminal.say(check.verdict)
    raise typer.Exit(0 if check.passed else NOT_FOUND)


@app.command("objects")
@with_scene_options(only=("models", "robot_radius"))
@with_source_options()
def list_objects(
    scan: ScanPath,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, metavar="SCORE", help="Leave out those that score less.")
    ] = 0,
    by_kind: Annotated[bool, typer.Option("--counts", help="Print how many of each kind.")] = False,
    as_json: AsJson = False,
    table: Annotated[
        Path | None, typer.Option("--csv", metavar="OUT.csv", help="Save them as a table.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw a labelled plan.")
    ] = None,
    graph: Annotated[
        Path | None, typer.Option(metavar="OUT.json", help="Save rooms, objects and relations.")
    ] = None,
    glb: Annotated[
        Path | None, typer.Option(metavar="OUT.glb", help="Save their boxes, for a 3D viewer.")
    ] = None,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """List the objects in a scan. With --json, the output is an objects.json."""
    from pruneground.answers.inventory import counts
    from pruneground.answers.result import object_list
    from pruneground.app import saving

    saving.planned(table, 1, saving.TABLE_SUFFIXES, _inputs(scan, source))
    saving.planned(picture, 1, saving.PICTURE_SUFFIXES, _inputs(scan, source))
    saving.planned(graph, 1, [".json"], _inputs(scan, source))
    saving.planned(glb, 1, [".glb"], _inputs(scan, source))
    scene = _open(scan, source, options)
    matches = [match for match in scene.objects if match.score >= min_score]
    if picture:
        saving.save_picture(scene.plan(matches), picture)
    if table:
        saving.save_table(matches, table)
    if graph:
        saving.save_bytes(json.dumps(scene.graph(matches)).encode(), graph)
    if glb:
        saving.save_bytes(scene.glb(matches), glb)
    if as_json:
        terminal.print_json(
            counts(matches) if by_kind else object_list(matches, scene.prepared.frame)
        )
    elif by_kind:
        for label, count in counts(matches).items():
            terminal.say(f"{count:4} {label}")
    else:
        terminal.print_matches(matches, scene.prepared.frame)


@app.command("map")
@with_scene_options(only=("models",))
@with_source_options()
def save_map(
    scan: ScanPath,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT.pgmap", help="It may be the map that is read."),
    ],
    add: Annotated[
        list[Path] | None, typer.Option(metavar="BAG", help="Update it from this recording.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="ID=LABEL", help="Give an object a name.")
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Leave an object out.")
    ] = None,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """Save a map that keeps its ids and corrections. Each option may be repeated."""
    from pruneground.base.output import check_output
    from pruneground.perception.live.live_map import SUFFIX

    check_output(output, [SUFFIX])
    if output.exists() and not (scan.exists() and output.samefile(scan)):
        raise InputError(f"{output} may hold corrections; give it as SCAN, or delete it first")
    if any("=" not in own for own in rename or ()):
        raise InputError('--rename takes an id and a name, such as 12="reading lamp"')
    scene = _open(scan, source, options)
    for own in rename or ():
        scene.rename(*own.split("=", 1))
    for own in forget or ():
        scene.forget(own)
    for posed in (posed for path in add or () for posed in pruneground.read_recording(path)):
        scene.add(posed)
    scene.save(output)
    terminal.say(f"Saved {len(scene.objects)} objects in {output}.")


@app.command()
@with_source_options(without=("objects", "up", "unit", "one_room"))
def info(scan: ScanPath, as_json: AsJson = False, *, source: dict[str, Any]) -> None:
    """Describe a file as it was read, before any clean-up."""
    from pruneground.formats import summarise
    from pruneground.perception.live.live_map import SUFFIX

    if scan.suffix.lower() == SUFFIX:
        from pruneground.perception.live.stored import summarise_map

        summary = summarise_map(pruneground.load(scan, **source).last_building)
    else:
        summary = summarise(scan, **source)
    if as_json:
        terminal.print_json(summary)
        return
    for key, value in summary.items():
        terminal.say(
            f"{key}: {terminal.triple(value) if isinstance(value, list) else str(value).lower()}"
        )


def _open(scan: Path, source: dict[str, Any], options: "SceneOptions") -> "Scene":
    with terminal.progress_bar() as progress:
        return pruneground.load(scan, progress=progress, **source, **options)


def _inputs(scan: Path, source: dict[str, Any]) -> list[Path]:
    """Return the files that no output may replace."""
    named = (source[key] for key in ("objects", "depth", "intrinsics"))
    return [scan, *(Path(name) for name in named if name)]


@contextmanager
def _answering(options: "SceneOptions") -> Iterator[None]:
    """Show that work is under way, when it takes long enough to wonder."""
    with terminal.progress_bar() as progress:
        if needs_points(options):
            progress("Asking the model", 0.5)
        yield
