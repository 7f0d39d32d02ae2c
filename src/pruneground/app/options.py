"""The options that several commands share. Each is a keyword of `load`."""

import inspect
from collections.abc import Callable, Collection
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from pruneground.app import terminal
from pruneground.errors import InputError
from pruneground.spatiallm import Precision
from pruneground.vlm.settings import Boxes, Rewrite

if TYPE_CHECKING:
    from pruneground.evaluation.dataset import Dataset
    from pruneground.scene import SceneOptions
    from pruneground.workers import Workers

_MOST_WORKERS = 16
_Command: TypeAlias = Callable[..., None]
_Stage: TypeAlias = Literal["auto", "builtin", "vlm", "none"]

NOT_FOUND, FAILURE = 1, 2  # exit statuses

ScanPath = Annotated[
    Path,
    typer.Argument(
        metavar="SCAN", help="A scan file, an image, a folder of frames, or objects.json."
    ),
]
DataPath = Annotated[
    Path, typer.Argument(metavar="DATA", help="A folder of labelled scans and sentences.")
]
Fold = Annotated[
    int | None,
    typer.Option(min=1, max=5, metavar="1..5", help="Hold out this fifth of the training rooms."),
]
Split = Annotated[str, typer.Option(metavar="NAME", help="The split to measure on.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
WorkerCount = Annotated[
    int | None,
    typer.Option(
        "--workers", min=1, max=256, metavar="N", help="Processes; by default one for each core."
    ),
]
RayAddress = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster instead.")
]
ModelsPath = Annotated[
    Path | None,
    typer.Option("--models", metavar="FOLDER", help="Use the models that `train` wrote here."),
]
VlmName = Annotated[
    str | None,
    typer.Option(
        "--vlm",
        metavar="MODEL",
        help="A vision-language model to prune and rewrite with. The paper's is"
        " Qwen/Qwen2.5-VL-3B-Instruct, under the non-commercial Qwen Research licence.",
    ),
]
VlmUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="Send the views to this OpenAI-compatible server. Its key is PRUNEGROUND_VLM_KEY.",
    ),
]
VlmBoxes = Annotated[
    Boxes | None, typer.Option(help="How the VLM writes boxes, if its name does not tell.")
]


def _scene_options(
    viewpoint: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z[,HEADING]",
            help="Where you stand, and your heading in degrees anticlockwise from +x.",
        ),
    ] = None,
    models: ModelsPath = None,
    pruner: Annotated[_Stage, typer.Option(help="auto is the VLM if one is named.")] = "auto",
    reformulator: Annotated[_Stage, typer.Option(help="Likewise.")] = "auto",
    grounder: Annotated[
        str,
        typer.Option(metavar="CHECKPOINT", help="A SpatialLM checkpoint: a folder, or a hub name."),
    ] = "builtin",
    grounder_precision: Annotated[
        Precision, typer.Option(help="The numbers that the checkpoint computes with.")
    ] = "float32",
    open_vocabulary: Annotated[
        bool,
        typer.Option(
            "--open-vocabulary", help="Also know things by sight. Downloads SigLIP, 0.8 GB."
        ),
    ] = False,
    open_model: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Your own copy of that model.")
    ] = None,
    vlm: VlmName = None,
    vlm_url: VlmUrl = None,
    vlm_boxes: VlmBoxes = None,
    vlm_views: Annotated[
        int, typer.Option(metavar="0..4", help="Oblique views to show with the top view.")
    ] = 4,
    vlm_depth: Annotated[bool, typer.Option(help="Show each oblique view's depth map.")] = True,
    vlm_margin: Annotated[
        float, typer.Option(metavar="SHARE", help="Pad each side of the VLM's box; 0.1 is 10%.")
    ] = 0.0,
    vlm_rewrite: Annotated[
        Rewrite,
        typer.Option(help="Restate and add what is seen, only restate, or restate with no images."),
    ] = "augment",
    safeguards: Annotated[
        bool, typer.Option(help="Without them, the method runs as published.")
    ] = True,
) -> dict[str, Any]:
    options = dict(locals())
    try:
        place = None if viewpoint is None else [float(part) for part in viewpoint.split(",")]
    except ValueError as error:
        raise InputError(f"a viewpoint is X,Y,Z or X,Y,Z,HEADING, not {viewpoint!r}") from error
    switched_off = {stage: None for stage in ("pruner", "reformulator") if options[stage] == "none"}
    # Workers on a cluster start in another folder.
    return options | switched_off | {"viewpoint": place, "models": models and models.absolute()}


def _source_options(
    objects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own boxes for this scan, as JSON.")
    ] = None,
    up: Annotated[
        str | None, typer.Option(metavar="AXIS", help="Up, if not as found: y, -z or X,Y,Z.")
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(
            "--unit", metavar="UNIT", help="Likewise: m, cm, mm, in, ft, or metres in a unit."
        ),
    ] = None,
    one_room: Annotated[
        bool, typer.Option("--one-room", help="Do not divide the scan into rooms.")
    ] = False,
    depth: Annotated[
        Path | None, typer.Option(metavar="DEPTH.png", help="Depth, if SCAN is a colour image.")
    ] = None,
    intrinsics: Annotated[
        str | None, typer.Option(metavar="FX,FY,CX,CY|FILE", help="The camera's, in pixels.")
    ] = None,
    depth_scale: Annotated[
        float | None, typer.Option(metavar="N", help="Depth units in a metre; usually 1000.")
    ] = None,
    poses: Annotated[
        str | None,
        typer.Option(
            metavar="opencv|opengl[-inverse]", help="Of a folder's frames, if not as found."
        ),
    ] = None,
) -> dict[str, Any]:
    return dict(locals())


def open_data(folder: Path, fold: int | None) -> "Dataset":
    """Open a data folder, and say what it lacks."""
    from pruneground.evaluation.dataset import Dataset

    data = Dataset(folder, fold)
    for note in data.notes:
        terminal.remark(note)
    return data


def needs_points(options: "SceneOptions") -> bool:
    """Whether a large model is to look at the scan. Bare boxes would show it nothing."""
    looks = options.get("vlm") or options.get("open_vocabulary")
    return bool(looks) or options.get("grounder", "builtin") != "builtin"


def workers_for(count: int | None, ray: str | None, options: "SceneOptions") -> "Workers":
    """By default a large model runs in this process alone, since each worker would load its own."""
    from pruneground.threads import CORES
    from pruneground.workers import Workers

    has_local_vlm = bool(options.get("vlm")) and not options.get("vlm_url")
    has_checkpoint = options.get("grounder", "builtin") != "builtin"
    wants_gpu = has_local_vlm or (has_checkpoint and options.get("grounder_precision") != "int8")
    usual = 0 if needs_points(options) else min(CORES, _MOST_WORKERS)
    return Workers(count or usual, ray, wants_gpu)


def _gathering(
    group: Callable[..., dict[str, Any]], name: str, without: Collection[str] = ()
) -> Callable[[_Command], _Command]:
    """Give a command a group's options, gathered into its argument of this name."""
    listed = inspect.signature(group).parameters.values()
    shared = [p.replace(kind=p.KEYWORD_ONLY) for p in listed if p.name not in without]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            values = group(**{p.name: arguments.pop(p.name) for p in shared})
            command(**arguments, **{name: {k: v for k, v in values.items() if k not in without}})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        gathered.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        gathered.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
        return gathered

    return decorate


with_scene_options = partial(_gathering, _scene_options, "options")
with_source_options = partial(_gathering, _source_options, "source")
