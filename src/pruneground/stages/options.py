"""The keywords of `Scene`. The command line reads this, so it imports nothing that is slow."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from pruneground.base.errors import InputError
from pruneground.base.options import FrameOptions, Option, SourceOptions, declared, with_defaults

if TYPE_CHECKING:
    from pruneground.stages.protocols import Grounder, Pruner, Reformulator
    from pruneground.stages.vlm import Vlm

type StageName = Literal["auto", "builtin", "vlm", "none"]
type Boxes = Literal["pixels", "1000", "1000-yx"]
type Rewrite = Literal["augment", "simplify", "text"]
type Precision = Literal["float32", "bfloat16", "int8"]

ROBOT_RADIUS, _WIDEST_ROBOT = 0.25, 0.8  # metres

_VLM = (
    "A vision-language model, which alone chooses among the likely objects. The paper's is"
    " Qwen/Qwen2.5-VL-3B-Instruct, under the non-commercial Qwen Research licence."
)
_OF_STAGES = (
    *("pruner", "reformulator", "safeguards", "open_vocabulary"),
    *("vlm_views", "vlm_depth", "vlm_margin", "vlm_rewrite"),
)
_MODELS = "The models that a company may use, or those that `train` wrote to a folder."
_URL = "Send the views to this OpenAI-compatible server. Its key is PRUNEGROUND_VLM_KEY."
_REWRITE = "Restate and add what is seen, only restate, or restate with no images."
_VIEWPOINT = "Where you stand, and your heading in degrees anticlockwise from +x."


class VlmOptions(TypedDict, total=False):
    """Which VLM the paper's stages use, and how."""

    vlm: Annotated["str | Vlm | None", Option(None, str, "MODEL", _VLM)]
    vlm_url: Annotated[str | None, Option(None, str, "URL", _URL)]
    vlm_boxes: Annotated[
        Boxes | None,
        Option(None, Boxes, None, "How the VLM writes boxes, if its name does not tell."),
    ]
    vlm_below: Annotated[
        float,
        Option(1.0, float, "SCORE", "Let the VLM choose only if the best score is below this."),
    ]
    vlm_views: Annotated[int, Option(4, int, "0..4", "Oblique views to show with the top view.")]
    vlm_depth: Annotated[bool, Option(True, bool, None, "Show each oblique view's depth map.")]
    vlm_margin: Annotated[
        float, Option(0.0, float, "SHARE", "Pad each side of the VLM's box; 0.1 is 10%.")
    ]
    vlm_rewrite: Annotated[Rewrite, Option("augment", Rewrite, None, _REWRITE)]


class SceneOptions(VlmOptions, total=False):
    """What every way of making a `Scene` accepts."""

    viewpoint: Annotated[Sequence[float] | None, Option(None, str, "X,Y,Z[,HEADING]", _VIEWPOINT)]
    robot_radius: Annotated[
        float, Option(ROBOT_RADIUS, float, "METRES", "Of the robot that a goal has room for.")
    ]
    models: Annotated[str | Path | None, Option(None, str, "open|FOLDER", _MODELS)]
    pruner: Annotated[
        "Pruner | StageName | None",
        Option("auto", StageName, None, "auto is the VLM, if one is named and does not ground."),
    ]
    reformulator: Annotated[
        "Reformulator | StageName | None", Option("auto", StageName, None, "Likewise.")
    ]
    grounder: Annotated[
        "Grounder | str | Path",
        Option(
            "auto", str, "NAME", "builtin, vlm, or a SpatialLM checkpoint's folder or hub name."
        ),
    ]
    grounder_precision: Annotated[
        Precision,
        Option("float32", Precision, None, "The numbers that the checkpoint computes with."),
    ]
    open_vocabulary: Annotated[
        bool, Option(False, bool, None, "Also know things by sight. Downloads SigLIP, 0.8 GB.")
    ]
    open_model: Annotated[
        str | Path | None, Option(None, str, "FOLDER", "Your own copy of that model.")
    ]
    second_look: Annotated[
        bool, Option(True, bool, None, "Look closely at a small thing when it is in doubt.")
    ]
    safeguards: Annotated[
        bool, Option(True, bool, None, "Without them, the method runs as published.")
    ]
    cache: Annotated[bool | Path, Option(True, None, None, "Whether, or where, to keep work.")]


class OpenOptions(SceneOptions, FrameOptions, total=False):
    """Those, and the keywords that override alignment."""


class LoadOptions(OpenOptions, SourceOptions, total=False):
    """Those, and the keywords that say how a file is read."""


def settled(options: SceneOptions) -> SceneOptions:
    """Check a caller's options, and fill in the defaults."""
    own: SceneOptions = with_defaults(SceneOptions, options)
    changed = (dict(own)[name] != option.default for name, option in declared(VlmOptions).items())
    if own["vlm"] is None and any(changed):
        raise InputError("the VLM's options need a model too; name one with --vlm")
    if own["vlm_views"] not in range(5):
        raise InputError(f"the number of oblique views must be 0 to 4, not {own['vlm_views']!r}")
    if not 0 <= own["vlm_margin"] <= 10:
        raise InputError(f"the margin must be from 0 to 10, not {own['vlm_margin']}")
    if not 0 < own["robot_radius"] <= _WIDEST_ROBOT:
        raise InputError(f"a robot's radius is in metres, over 0 and at most {_WIDEST_ROBOT}")
    if not 0 <= own["vlm_below"] <= 1:
        raise InputError(f"the score to ask below must be from 0 to 1, not {own['vlm_below']}")
    return own | {"grounder": grounder_of(own)}


def grounder_of(options: SceneOptions) -> "Grounder | str | Path":
    """Return the grounder in use. A VLM grounds unless an option speaks of other stages."""
    if (name := options.get("grounder", "auto")) != "auto":
        return name
    own, usual = dict(options), declared(SceneOptions)
    is_alone = all(own.get(key, usual[key].default) == usual[key].default for key in _OF_STAGES)
    return "vlm" if options.get("vlm") is not None and is_alone else "builtin"


def obliques(options: VlmOptions) -> tuple[int, ...]:
    """Return which of the four oblique views are shown. Two face each other."""
    return (0, 2) if options["vlm_views"] == 2 else tuple(range(int(options["vlm_views"])))
