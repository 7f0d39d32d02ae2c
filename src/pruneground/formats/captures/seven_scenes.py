"""A scene of 7-Scenes or 3DMatch, with its sequences `seq-01`, `seq-02` and so on."""

import re

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Capture
from pruneground.formats.captures.folders import Folder
from pruneground.formats.rgbd import Camera, parse_camera

_INTRINSICS = "camera-intrinsics.txt"  # 3DMatch's, beside the sequences
_PUBLISHED = Camera((585, 585, 320, 240), (640, 480))  # 7-Scenes has no such file


def fits(folder: Folder) -> bool:
    return bool(_sequences(folder))


def read(folder: Folder, given: Camera | None) -> Capture:
    camera = given or plain.camera_in(folder)
    if camera is None and _is_sequence(folder) and (above := folder.parent()).has(_INTRINSICS):
        camera = above.parsed(_INTRINSICS, parse_camera, "a file of intrinsics")
    frames = plain.sequences(
        _sequences(folder), lambda own: given or plain.camera_in(own) or camera or _PUBLISHED
    )
    return Capture(frames, is_camera_assumed=camera is None)


def _sequences(folder: Folder) -> list[Folder]:
    return list(filter(_is_sequence, folder.folders())) or [folder] * _is_sequence(folder)


def _is_sequence(folder: Folder) -> bool:
    is_named = re.fullmatch(r"seq-\d+", folder.name)
    return bool(is_named and folder.files(r"^frame-\d+\.pose\.txt"))
