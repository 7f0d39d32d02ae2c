"""The options that several commands share. Each is a keyword of `load`."""

import inspect
from collections.abc import Callable, Collection
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Optional

import typer

from pruneground.app import terminal
from pruneground.base.errors import InputError
from pruneground.base.options import SourceOptions, declared
from pruneground.stages.options import LoadOptions, SceneOptions, grounder_of

if TYPE_CHECKING:
    from pruneground.base.workers import Workers
    from pruneground.research.evaluation.dataset import Dataset

_MOST_WORKERS = 16
type _Command = Callable[..., None]

NOT_FOUND, FAILURE = 1, 2  # exit statuses

ScanPath = Annotated[
    Path,
    typer.Argument(
        metavar="SCAN", help="A scan, an image, a folder of frames, a bag, a map or objects.json."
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


def flag(name: str) -> Any:
    """Return the annotation that makes one of `load`'s keywords a flag."""
    default, kind, metavar, help_text = declared(LoadOptions)[name]
    # A flag that is off by default needs no --no- form.
    names = [] if default is True else [f"--{name.replace('_', '-')}"]
    kind = Optional[kind] if default is None else kind  # noqa: UP045
    return Annotated[kind, typer.Option(*names, metavar=metavar, help=help_text)]


def _from_flags(options: dict[str, Any]) -> dict[str, Any]:
    if viewpoint := options.get("viewpoint"):
        try:
            options["viewpoint"] = [float(part) for part in viewpoint.split(",")]
        except ValueError as error:
            raise InputError(f"a viewpoint is X,Y,Z or X,Y,Z,HEADING, not {viewpoint!r}") from error
    if options.get("models") not in (None, "open"):  # workers on a cluster start in another folder
        options["models"] = Path(options["models"]).absolute()
    return options | {
        name: None for name in ("pruner", "reformulator") if options.get(name) == "none"
    }


def open_data(folder: Path, fold: int | None) -> "Dataset":
    """Open a data folder, and say what it lacks."""
    from pruneground.research.evaluation.dataset import Dataset

    data = Dataset(folder, fold)
    for note in data.notes:
        terminal.remark(note)
    return data


def needs_points(options: "SceneOptions") -> bool:
    """Whether a large model is to look at the scan. Bare boxes would show it nothing."""
    looks = options.get("vlm") or options.get("open_vocabulary")
    return bool(looks) or grounder_of(options) != "builtin"


def workers_for(count: int | None, ray: str | None, options: "SceneOptions") -> "Workers":
    """By default a large model runs in this process alone, since each worker would load its own."""
    from pruneground.base.threads import CORES
    from pruneground.base.workers import Workers

    has_local_vlm = bool(options.get("vlm")) and not options.get("vlm_url")
    has_checkpoint = grounder_of(options) not in ("builtin", "vlm")
    wants_gpu = has_local_vlm or (has_checkpoint and options.get("grounder_precision") != "int8")
    usual = 0 if needs_points(options) else min(CORES, _MOST_WORKERS)
    return Workers(count or usual, ray, wants_gpu)


def _gathering(
    group: Any, name: str, without: Collection[str] = (), only: Collection[str] = ()
) -> Callable[[_Command], _Command]:
    """Give a command a group's options, gathered into its argument of this name."""
    shared = [
        inspect.Parameter(
            key, inspect.Parameter.KEYWORD_ONLY, default=own.default, annotation=flag(key)
        )
        for key, own in declared(group).items()
        if own.typed_as and key not in without and key in (only or [key])
    ]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            values = _from_flags({p.name: arguments.pop(p.name) for p in shared})
            command(**arguments, **{name: values})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        gathered.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        gathered.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
        return gathered

    return decorate


with_scene_options = partial(_gathering, SceneOptions, "options")
with_source_options = partial(_gathering, SourceOptions, "source")
