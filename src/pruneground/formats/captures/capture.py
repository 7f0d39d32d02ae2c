"""What every layout is read into. Nothing is decoded yet, so that a cached scan opens quickly."""

from collections.abc import Sequence
from typing import NamedTuple

from pruneground.formats.rgbd import Camera

type Direction = tuple[float, float, float]
Y_UP, Z_UP = (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class Frame(NamedTuple):
    """One depth image, and what goes with it.

    Attributes:
        pose: Its numbers as they were written; see `trajectories.spellings`.
        colour: An image, or the number of a frame in the capture's video.
        mask: An image that is 0 where the depth is not to be trusted.
        sequence: The name of the recording, if the capture holds several.
    """

    depth: bytes
    pose: list[float]
    camera: Camera
    colour: bytes | int = b""
    mask: bytes = b""
    sequence: str = ""


class Capture(NamedTuple):
    """Posed frames, and what their layout states.

    Attributes:
        poses: The convention of the poses.
        depth_scale: The depth images' units in a metre, unless their camera states its own.
        up: The world's way up.
        to_colour: A 3x4 matrix that takes the depth camera's points to pixels of the colour image.
        is_camera_assumed: Whether the intrinsics are merely the usual ones for this layout.
        cloud: A PLY that stands in for the frames.
    """

    frames: Sequence[Frame]
    poses: str = "opencv"
    depth_scale: float | None = None
    up: Direction | None = None
    to_colour: list[list[float]] | None = None
    is_camera_assumed: bool = False
    video: bytes = b""
    cloud: bytes = b""

    def contents(self) -> list[bytes]:
        """Return all that the capture holds, as bytes."""
        values = [*self[1:], *(value for frame in self.frames for value in frame)]
        return [value if isinstance(value, bytes) else repr(value).encode() for value in values]
