"""Any folder whose files say what they are by a word in their paths. Other layouts build on it."""

from collections.abc import Callable, Sequence

from pruneground.base.errors import InputError
from pruneground.formats.captures.capture import Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import (
    number_of,
    numbered,
    on_time,
    read_nearest,
    spread,
    tracked,
)
from pruneground.formats.rgbd import Camera, parse_camera
from pruneground.formats.trajectories import parse_poses
from pruneground.geometry.arrays import Floats

_MOST_SEQUENCES = 50
_NOT_COLOUR = "^(?!.*(depth|label|instance|mask|conf))"
_CAMERA = "^(?!.*extrinsic).*(intrinsic|camera(?!.*(pose|traj))|calib|cam_(k|info|params))"


def read(folder: Folder, given: Camera | None) -> Capture:
    inner = [own for own in folder.folders() if holds_frames(own)]
    # A folder for each frame is no folder for each sequence.
    numbers = [number for own in inner for number in numbered(depth_files(own))]
    is_whole = len(inner) == 1 or len(inner) == len(numbers) == len(set(numbers))
    parts = [folder] if not inner or (is_whole and holds_frames(folder)) else inner
    return Capture(sequences(parts, lambda own: given or camera_in(own) or camera_in(folder)))


def holds_frames(folder: Folder) -> bool:
    return bool(depth_files(folder) and pose_files(folder))


def depth_files(folder: Folder) -> list[str]:
    names = folder.files("depth", (*folder.image_suffixes, ".npy"))
    return [name for name in names if number_of(name) is not None]


def pose_files(folder: Folder) -> list[str]:
    words = "pose|traj|groundtruth|odometry"
    named = folder.files(words, (".txt", ".log"))
    return named or folder.files("", (".log",)) or folder.files(words, (".csv",))


def camera_in(folder: Folder) -> Camera | None:
    """Read a folder's file of intrinsics, and the depth camera's if there are several."""
    names = folder.files(_CAMERA, (".txt", ".json", ".yaml", ".yml"))
    if not (names := names or folder.files(_CAMERA, (".csv",))):
        return None
    name = max(names, key=lambda name: ("depth" in name.lower(), "intrinsic" in name.lower()))
    return folder.parsed(name, parse_camera, "a file of intrinsics")


def required(camera: Camera | None) -> Camera:
    if camera is None:
        raise InputError("the folder holds no file of intrinsics; give --intrinsics")
    return camera


def sequences(
    folders: Sequence[Folder], camera_of: Callable[[Folder], Camera | None]
) -> list[Frame]:
    """Read recordings that lie in a folder each."""
    if len(folders) > _MOST_SEQUENCES:
        raise InputError(f"the folder holds more than {_MOST_SEQUENCES} sequences")
    return [
        frame._replace(sequence=own.name if len(folders) > 1 else "")
        for own in folders
        for frame in frames_in(own, camera_of(own), among=len(folders))
    ]


def frames_in(
    folder: Folder, camera: Camera | None, poses: list[str] | None = None, among: int = 1
) -> list[Frame]:
    """Read one recording, with the poses in these files."""
    depths, files = numbered(depth_files(folder)), poses or pose_files(folder)
    if not depths:
        raise InputError('the folder holds no numbered images with "depth" in their path')
    camera = required(camera)
    if not files:
        raise InputError('the folder holds no poses, in files named like "pose" or "trajectory"')
    colours = numbered(folder.images(_NOT_COLOUR))
    colours |= numbered(folder.images(f"{_NOT_COLOUR}.*(colou?r|rgb)"))
    posed = tracked(_poses(folder, files, list(depths), among))
    return [
        Frame(folder.read(depths[n]), pose, camera, read_nearest(folder, colours, n))
        for n, pose in spread(posed.items(), among)
    ]


def _poses(
    folder: Folder, files: list[str], numbers: list[float], among: int
) -> dict[float, Floats]:
    """Return the frames' poses, from a file for each frame or from one for all."""

    def read(name: str) -> tuple[Floats, Floats | None]:
        return folder.parsed(name, parse_poses, "a list of poses")

    if len(each := numbered(files)) > 1 or each.keys() == {*numbers}:
        own = {n: read(each[n])[0] for n in spread(filter(each.get, numbers), among)}
        is_shared = len(numbers) < len(depth_files(folder)) and 2 * len(each) <= len(files)
        if is_shared or (len(each) > 1 and any(len(poses) > 1 for poses in own.values())):
            raise InputError("the folder mixes several sequences; put each in a folder of its own")
        return {number: poses[0] for number, poses in own.items()}
    poses, times = read(files[0])
    if times is not None and (timed := on_time(numbers, times, poses)):
        return timed
    if len(poses) != len(numbers):
        raise InputError(f"{files[0]} holds {len(poses)} poses for {len(numbers)} depth images")
    return dict(zip(numbers, poses, strict=True))
