"""Open one RGB-D frame, or a folder of posed frames."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.captures import read_capture
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.fusing import fused
from pruneground.formats.reading import AnyPath, naming, read_bytes
from pruneground.formats.rgbd import (
    Camera,
    camera_from,
    fitted,
    one_frame,
    parse_camera,
    parse_image,
    readings_in,
    size_of,
    steps_in_a_metre,
)
from pruneground.formats.trajectories import CONVENTIONS
from pruneground.geometry.scan import Scan


def open_frames(
    path: AnyPath,
    suffixes: Collection[str],
    depth: str | Path | None = None,
    intrinsics: str | Path | Sequence[float] | None = None,
    depth_scale: float | None = None,
    poses: str | None = None,
) -> tuple[list[bytes], Callable[[], Scan]]:
    """Return all that decides the scan, and a function that makes it."""
    camera = None if intrinsics is None else _camera(intrinsics)
    settings = repr((camera, depth_scale, poses)).encode()
    if poses is not None and poses not in CONVENTIONS:
        raise InputError(f"--poses is one of {', '.join(CONVENTIONS)}")
    if path.is_dir():
        if depth is not None:
            raise InputError(f"{path}: --depth goes with one colour image, not with a folder")
        with naming(path):
            capture = read_capture(Folder(path, suffixes), camera)
        return [*capture.contents(), settings], lambda: fused(capture, depth_scale, poses)
    image = read_bytes(path)
    if poses is not None:
        raise InputError(f"{path}: --poses goes with a folder of frames, not with one image")
    if camera is None:
        raise InputError(f"{path}: an RGB-D frame needs --depth and --intrinsics")
    readings = image if depth is None else read_bytes(Path(depth))

    def parse() -> Scan:
        values = parse_image(readings, colour=False)
        if depth is None and values.dtype == np.uint8:
            raise InputError("a colour image needs its --depth")
        rgb = None if depth is None else parse_image(image, colour=True)
        own = fitted(camera.intrinsics, readings_in(values), camera.size, size_of(rgb))
        return one_frame(
            rgb, values, own, steps_in_a_metre(values, depth_scale, camera.depth_scale)
        )

    return [image, readings, settings], parse


def _camera(given: str | Path | Sequence[float]) -> Camera:
    if not isinstance(given, str | Path):
        return camera_from(given)
    if isinstance(given, str) and re.fullmatch(r"[-+\d\s.,;eE]+", given):
        return parse_camera(given.encode())
    content = read_bytes(Path(given))
    with naming(Path(given)):
        return parse_camera(content)
