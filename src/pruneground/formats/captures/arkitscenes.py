"""A video of ARKitScenes, from its raw or its 3DOD download."""

import numpy as np

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Z_UP, Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import chosen, nearest, numbered, on_time, read_nearest
from pruneground.formats.rgbd import Camera, camera_from
from pruneground.formats.trajectories import parse_rows
from pruneground.geometry.arrays import Floats

_TRAJECTORY = "lowres_wide.traj"


def fits(folder: Folder) -> bool:
    return folder.has(_TRAJECTORY)


def read(folder: Folder, given: Camera | None) -> Capture:
    depths, colours, confidences = (
        numbered(folder.images(f"^{name}/"))
        for name in ("lowres_depth", "lowres_wide", "confidence")
    )
    cameras = numbered(folder.files("^lowres_wide_intrinsics/", (".pincam",)))
    table, frames = folder.parsed(_TRAJECTORY, _parse_trajectory, "a list of poses"), []
    for time, pose in chosen(on_time(depths, table[:, 0], table[:, 1:])):
        camera = given
        if camera is None and cameras:
            camera = folder.parsed(nearest(cameras, time), _parse_pincam, "a camera")
        colour = read_nearest(folder, colours, time)
        mask = folder.read(confidences[time]) if time in confidences else b""
        frames.append(Frame(folder.read(depths[time]), pose, plain.required(camera), colour, mask))
    return Capture(frames, "opencv-inverse", up=Z_UP)


def _parse_trajectory(content: bytes) -> Floats:
    """Return rows of a time, a rotation vector and a translation."""
    rows = parse_rows(content)
    return np.array(rows, np.float64).reshape(max(len(rows), 1), 7)


def _parse_pincam(content: bytes) -> Camera:
    width, height, *intrinsics = map(float, content.split())
    return camera_from(intrinsics, (width, height))
