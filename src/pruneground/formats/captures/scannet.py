"""ScanNet's frames, as its SensReader exports them in Python or in C++. 3RScan's are the same."""

import numpy as np

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Z_UP, Capture
from pruneground.formats.captures.folders import Folder
from pruneground.formats.rgbd import Camera, camera_from
from pruneground.formats.trajectories import parse_rows
from pruneground.geometry.arrays import Floats

_INFO = "_info.txt"
_DEPTH_SIZE = (640, 480)  # the export may shrink the images, but never their intrinsics
_MATRICES = {
    "m_calibrationDepthIntrinsic": "intrinsic/intrinsic_depth.txt",
    "m_calibrationColorIntrinsic": "intrinsic/intrinsic_color.txt",
    "m_calibrationDepthExtrinsic": "intrinsic/extrinsic_depth.txt",
}


def fits(folder: Folder) -> bool:
    return folder.has(_INFO) or folder.has(*_MATRICES.values())


def read(folder: Folder, given: Camera | None) -> Capture:
    if folder.has(_INFO):
        matrices, scale = folder.parsed(_INFO, _parse_info, "ScanNet's")
    else:
        matrices = [folder.parsed(name, _parse_matrix, "a matrix") for name in _MATRICES.values()]
        scale = None
    depth, colour, depth_to_colour = matrices
    frames = plain.frames_in(folder, given or camera_from(depth, _DEPTH_SIZE))
    to_colour = None if given else (colour @ depth_to_colour)[:3].tolist()
    return Capture(frames, depth_scale=scale, up=Z_UP, to_colour=to_colour)


def _parse_info(content: bytes) -> tuple[list[Floats], float]:
    values = {row[0]: row[2:] for row in parse_rows(content)}
    return [_matrix(values[key]) for key in _MATRICES], float(values["m_depthShift"][0])


def _parse_matrix(content: bytes) -> Floats:
    return _matrix(parse_rows(content))


def _matrix(words: list[str] | list[list[str]]) -> Floats:
    return np.asarray_chkfinite(words, np.float64).reshape(4, 4)
