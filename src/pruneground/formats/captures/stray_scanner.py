"""A recording of the Stray Scanner app."""

import numpy as np

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Y_UP, Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import chosen, numbered, read_nearest
from pruneground.formats.rgbd import Camera, camera_from
from pruneground.formats.trajectories import parse_numbers
from pruneground.geometry.arrays import Floats

_ODOMETRY, _VIDEO = "odometry.csv", "rgb.mp4"
_VIDEO_SIZE = (1920, 1440)  # the intrinsics are the video's, even where that is left out


def fits(folder: Folder) -> bool:
    has_own_files = folder.has("camera_matrix.csv") or folder.has(_VIDEO)
    return folder.has(_ODOMETRY) and (has_own_files or bool(folder.files("^confidence/")))


def read(folder: Folder, given: Camera | None) -> Capture:
    rows = folder.parsed(_ODOMETRY, _parse_odometry, "Stray Scanner's")
    depths = numbered(folder.files("^depth/", (".png", ".npy")))
    confidences = numbered(folder.images("^confidence/"))
    colours = numbered(folder.images("^(rgb|colou?r|images)/"))
    video = folder.read(_VIDEO) if folder.has(_VIDEO) and not colours else b""
    common, frames = given or plain.camera_in(folder), []
    for n, pose in chosen({n: rows[n][:7] for n in depths if n in rows}):
        own = rows[n][7:]
        camera = camera_from(own) if len(own) and not given else plain.required(common)
        camera = camera._replace(size=camera.size or _VIDEO_SIZE)
        colour = int(n) if video else read_nearest(folder, colours, n)
        mask = folder.read(confidences[n]) if n in confidences else b""
        frames.append(Frame(folder.read(depths[n]), pose, camera, colour, mask))
    return Capture(frames, up=Y_UP, video=video)


def _parse_odometry(content: bytes) -> dict[float, Floats]:
    """Return each frame's pose, followed by its intrinsics in the app's later versions."""
    table = np.array([row[:13] for row in parse_numbers(content)], np.float64, ndmin=2)
    if table.shape[1] == 7:  # the first versions wrote neither the time nor the number
        return dict(enumerate(table))
    if table.shape[1] not in (9, 13):
        raise ValueError(f"it has {table.shape[1]} columns")
    return {float(row[1]): row[2:] for row in table}
