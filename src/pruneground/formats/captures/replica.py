"""Replica's rendered frames, as NICE-SLAM gives them out."""

from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Z_UP, Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import chosen, numbered, read_nearest
from pruneground.formats.rgbd import Camera, parse_camera
from pruneground.formats.trajectories import parse_poses

_DEPTHS = r"^results/depth\d+\.png"
_PARAMETERS = "cam_params.json"
_PUBLISHED = Camera((600, 600, 599.5, 339.5), (1200, 680))
_DEPTH_SCALE = 6553.5


def fits(folder: Folder) -> bool:
    return folder.has("traj.txt") and bool(folder.files(_DEPTHS))


def read(folder: Folder, given: Camera | None) -> Capture:
    stated = plain.camera_in(folder)
    if stated is None and (above := folder.parent()).has(_PARAMETERS):
        stated = above.parsed(_PARAMETERS, parse_camera, "a file of intrinsics")
    camera = given or stated or _PUBLISHED
    depths, colours = numbered(folder.files(_DEPTHS)), numbered(folder.images("^results/frame"))
    poses, _ = folder.parsed("traj.txt", parse_poses, "a list of poses")
    frames = [
        Frame(folder.read(depths[n]), pose, camera, read_nearest(folder, colours, n))
        for n, pose in chosen({n: poses[int(n)] for n in depths if n < len(poses)})
    ]
    scale = (stated and stated.depth_scale) or _DEPTH_SCALE
    return Capture(frames, depth_scale=scale, up=Z_UP, is_camera_assumed=camera is _PUBLISHED)
