"""Open a file as a scene."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from pruneground.caching import Cache
from pruneground.formats.in_memory import is_geometry
from pruneground.models import Models
from pruneground.perception.detector import Detector
from pruneground.prepare.files import prepare_file
from pruneground.progress import Progress, silent
from pruneground.scene import OpenOptions, Scene, SceneOptions, parted


def check_options(options: OpenOptions | SceneOptions) -> None:
    """Refuse a wrong option now, and not once for each scan."""
    Scene.from_objects([{"label": "chair", "center": [0, 0, 0], "size": [1e-3] * 3}], **options)


def load(
    path: str | Path | Any,
    *,
    objects: str | Path | None = None,
    depth: str | Path | None = None,
    intrinsics: str | Path | Sequence[float] | None = None,
    depth_scale: float | None = None,
    poses: str | None = None,
    detector: Detector | None = None,
    progress: Progress = silent,
    **options: Unpack[OpenOptions],
) -> Scene:
    """Open a scan, or an `objects.json` that stands in for one.

    Args:
        path: A scan file, a colour image, a folder of posed frames, or a JSON list of boxes. An
            object of trimesh or Open3D goes to `Scene.from_points`.
        objects: A JSON list of boxes in the scan's frame, to use in place of detection.
        depth: The depth image that goes with a colour image.
        intrinsics: The camera's fx, fy, cx and cy, or a file that holds them.
        depth_scale: The depth image's units in a metre.
        poses: How a folder's poses are written, if not as found: "opencv", "opengl", or either
            with "-inverse".
        detector: Your own detector. Its results are not cached.
        progress: Told how far preparing has come.
        **options: `up`, `unit` and `one_room`, and the stages and other keywords of `Scene`.

    Raises:
        InputError: If a file cannot be used.
    """
    if is_geometry(path) and objects is None:
        return Scene.from_points(path, detector=detector, **options)
    frame, stages = parted(options)
    building = prepare_file(
        Path(path),
        objects_path=None if objects is None else Path(objects),
        detector=detector,
        models=Models.at(options.get("models")),
        frame=frame,
        camera={
            "depth": depth,
            "intrinsics": intrinsics,
            "depth_scale": depth_scale,
            "poses": poses,
        },
        store=Cache.chosen(options.get("cache", True)),
        progress=progress,
    )
    return Scene(building, **stages)
