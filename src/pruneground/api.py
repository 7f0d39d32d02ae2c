"""The public names. Import them from `pruneground` itself."""

from pathlib import Path
from typing import Any, Unpack

from pruneground.answers.result import Goal, Match, Pruned, Result
from pruneground.base.caching import Cache
from pruneground.base.errors import InputError, VlmError
from pruneground.base.models import OF_LANGUAGE, Models
from pruneground.base.options import FrameOptions, SourceOptions, only, without
from pruneground.base.progress import Progress, silent
from pruneground.formats.in_memory import is_geometry
from pruneground.formats.reading import naming, read_bytes
from pruneground.formats.recordings import read_recording
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.language.description import Description
from pruneground.perception.detection.detector import Detector
from pruneground.perception.files import prepare_file
from pruneground.perception.live.live_map import SUFFIX
from pruneground.perception.live.state import MapState
from pruneground.perception.prepared import PreparedScan
from pruneground.scene import Scene
from pruneground.stages.options import LoadOptions, OpenOptions, SceneOptions
from pruneground.stages.protocols import Choice, Grounder, Pruner, Query, Reformulator
from pruneground.stages.vlm import Vlm, VlmReply, VlmRequest
from pruneground.stages.vlm.checking import VlmCheck, check_vlm

__all__ = [
    "Box",
    "Choice",
    "Description",
    "Detector",
    "Frame",
    "Goal",
    "Grounder",
    "InputError",
    "Match",
    "PreparedScan",
    "Pruned",
    "Pruner",
    "Query",
    "Reformulator",
    "Region",
    "Result",
    "Scan",
    "Scene",
    "SceneObject",
    "Vlm",
    "VlmCheck",
    "VlmError",
    "VlmReply",
    "VlmRequest",
    "check_vlm",
    "load",
    "read_recording",
]


def load(
    path: str | Path | Any,
    *,
    detector: Detector | None = None,
    progress: Progress = silent,
    **options: Unpack[LoadOptions],
) -> Scene:
    """Open a scan, or an `objects.json` that stands in for one.

    Args:
        path: A scan file, a colour image, a folder of posed frames, a recording, a saved map, or
            a JSON list of boxes. An object of trimesh or Open3D goes to `Scene.from_points`.
        detector: Your own detector. Its results are not cached.
        progress: Told how far preparing has come.
        **options: The command line's options, as `SourceOptions` and `SceneOptions` name them.

    Raises:
        InputError: If a file cannot be used.
    """
    Models.at(options.get("models")).preload(OF_LANGUAGE)
    if is_geometry(path) and options.get("objects") is None:
        return Scene.from_points(
            path,
            detector=detector,
            **only(FrameOptions, options),
            **without(SourceOptions, options),
        )
    if Path(path).suffix.lower() == SUFFIX:
        return _saved_map(Path(path), **options)
    building = prepare_file(
        Path(path),
        detector=detector,
        models=Models.at(options.get("models")),
        options=only(SourceOptions, options),
        store=Cache.chosen(options.get("cache", True)),
        progress=progress,
    )
    state = MapState(building, options=only(FrameOptions, options))
    return Scene(state, **without(SourceOptions, options))


def _saved_map(path: Path, **options: Unpack[LoadOptions]) -> Scene:
    from pruneground.perception.live.stored import unpacked

    given = (
        n for n, own in only(SourceOptions, options).items() if not (own is None or own is False)
    )
    if name := next(given, None):
        raise InputError(f"{path}: a saved map takes no --{name.replace('_', '-')}")
    content = read_bytes(path)
    with naming(path):
        state = unpacked(content, Models.at(options.get("models")))
    return Scene(state, **without(SourceOptions, options))


def check_options(options: OpenOptions | SceneOptions) -> None:
    """Refuse a wrong option now, and not once for each scan."""
    Scene.from_objects([{"label": "chair", "center": [0, 0, 0], "size": [1e-3] * 3}], **options)
