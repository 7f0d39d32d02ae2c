"""Redwood's frames and `.log` trajectory, which Open3D's samples and reconstructions also use."""

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Capture
from pruneground.formats.captures.folders import Folder
from pruneground.formats.rgbd import Camera

# Beside it, Open3D's sample has an `odometry.log` that was never optimised.
_TRAJECTORY = r"^(scene/)?[^/]*(trajectory\.log|-traj\.txt)$"
_PRIMESENSE = Camera((525, 525, 319.5, 239.5), (640, 480))


def fits(folder: Folder) -> bool:
    return len(folder.files(_TRAJECTORY)) == 1 and bool(folder.images("^[^/]*depth[^/]*/"))


def read(folder: Folder, given: Camera | None) -> Capture:
    camera = given or plain.camera_in(folder)
    frames = plain.frames_in(folder, camera or _PRIMESENSE, folder.files(_TRAJECTORY))
    return Capture(frames, is_camera_assumed=camera is None)
