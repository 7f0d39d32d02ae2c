"""A sequence of the TUM RGB-D benchmark."""

import re

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import chosen, on_time, read_nearest
from pruneground.formats.rgbd import Camera
from pruneground.formats.trajectories import parse_poses, parse_rows

_POSES, _DEPTHS, _COLOURS = "groundtruth.txt", "depth.txt", "rgb.txt"
_DEPTH_SCALE = 5000
# The depth images are registered to these colour cameras.
_PUBLISHED = {
    "1": Camera((517.3, 516.5, 318.6, 255.3), (640, 480)),
    "2": Camera((520.9, 521.0, 325.1, 249.7), (640, 480)),
    "3": Camera((535.4, 539.2, 320.1, 247.6), (640, 480)),
}


def fits(folder: Folder) -> bool:
    return folder.has(_POSES) and (folder.has(_DEPTHS) or bool(_camera_named(folder.name)))


def read(folder: Folder, given: Camera | None) -> Capture:
    # The header names the recording too, which helps if the folder was renamed.
    named = _camera_named(f"{folder.name} {folder.read(_POSES)[:200]!r}")
    camera = plain.required(given or plain.camera_in(folder) or named)
    poses, times = folder.parsed(_POSES, parse_poses, "a list of poses")
    depths, colours = _listed(folder, _DEPTHS), _listed(folder, _COLOURS)
    if times is None or not (depths and colours):
        return Capture(plain.frames_in(folder, camera, [_POSES]), depth_scale=_DEPTH_SCALE)
    frames = [
        Frame(folder.read(depths[time]), pose, camera, read_nearest(folder, colours, time))
        for time, pose in chosen(on_time(depths, times, poses))
    ]
    return Capture(frames, depth_scale=_DEPTH_SCALE)


def _camera_named(text: str) -> Camera | None:
    found = re.search(r"(?:freiburg|\bfr)([123])(?!\d)", text, re.I)
    return _PUBLISHED[found[1]] if found else None


def _listed(folder: Folder, name: str) -> dict[float, str]:
    """Return the images that a list names and that are there, by their times."""

    def parse(content: bytes) -> dict[float, str]:
        return {float(time): image for time, image, *_ in parse_rows(content) if folder.has(image)}

    return folder.parsed(name, parse, "a list of times and images") if folder.has(name) else {}
