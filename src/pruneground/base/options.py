"""Keywords that are declared once, for Python, the command line and batches."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

from pruneground.base.errors import InputError


class Option(NamedTuple):
    """Stands beside a keyword's type.

    Attributes:
        typed_as: What the command line takes, which may be a `Literal`; None if it has no flag.
    """

    default: Any
    typed_as: Any
    metavar: str | None
    help: str


class FrameOptions(TypedDict, total=False):
    """What overrides alignment."""

    up: Annotated[Any, Option(None, str, "AXIS", "Up, if not as found: y, -z or X,Y,Z.")]
    unit: Annotated[
        str | float | None,
        Option(None, str, "UNIT", "Likewise: m, cm, mm, in, ft, or metres in a unit."),
    ]
    one_room: Annotated[bool, Option(False, bool, None, "Do not divide the scan into rooms.")]


class CameraOptions(TypedDict, total=False):
    """What turns images into points."""

    depth: Annotated[
        str | Path | None, Option(None, Path, "DEPTH.png", "Depth, if SCAN is a colour image.")
    ]
    intrinsics: Annotated[
        str | Path | Sequence[float] | None,
        Option(None, str, "FX,FY,CX,CY|FILE", "The camera's, in pixels."),
    ]
    depth_scale: Annotated[
        float | None, Option(None, float, "N", "Depth units in a metre; usually 1000.")
    ]
    poses: Annotated[
        str | None,
        Option(None, str, "opencv|opengl[-inverse]", "Of a folder's frames, if not as found."),
    ]


class SourceOptions(FrameOptions, CameraOptions, total=False):
    """All that says how a file is read."""

    objects: Annotated[
        str | Path | None, Option(None, Path, "FILE", "Your own boxes for this scan, as JSON.")
    ]


def declared(group: Any) -> dict[str, Option]:
    """Return a group's options by name."""
    return {name: hint.__metadata__[0] for name, hint in group.__annotations__.items()}


def only(group: Any, options: Mapping[str, Any]) -> Any:
    """Return those of the options that belong to a group."""
    return {name: value for name, value in options.items() if name in group.__annotations__}


def without(group: Any, options: Mapping[str, Any]) -> Any:
    """Return the others."""
    return {name: value for name, value in options.items() if name not in group.__annotations__}


def with_defaults(group: Any, options: Mapping[str, Any]) -> Any:
    """Return a value for each of a group's options. Unknown names and choices are refused."""
    if unknown := without(group, options):
        raise TypeError(f"unexpected keyword argument {next(iter(unknown))!r}")
    for name, option in declared(group).items():
        kind = getattr(option.typed_as, "__value__", option.typed_as)  # of a `type` alias
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        if choices and isinstance(value := options.get(name), str) and value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return {name: option.default for name, option in declared(group).items()} | dict(options)
