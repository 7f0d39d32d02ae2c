"""Find a recording's sensors by the types of their messages, and pose what each one saw."""

from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from posixpath import commonpath
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from pruneground.base.errors import InputError
from pruneground.formats.posed import Posed
from pruneground.formats.reading import decoding
from pruneground.formats.recordings import messages
from pruneground.formats.recordings.transforms import Transforms, frame_of, time_of
from pruneground.formats.rgbd import Camera, fitted

_TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFO, _CLOUD = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
_WAIT = 0.5e9  # nanoseconds by which a colour image may be recorded after its depth
_IN_STEP = 0.1  # seconds between their stamps
_COLOURS_KEPT = 60


class _Rig(NamedTuple):
    """A depth camera, with the topic and camera of the colour beside it, if any."""

    camera: Camera
    colour: str | None
    colour_camera: Camera | None


def played(path: Path) -> Iterator[Posed]:
    # Bags from before ROS 2 Iron do not define their types.
    types = get_typestore(Stores.ROS2_HUMBLE)
    with decoding("a recording"), AnyReader([path], default_typestore=types) as reader:
        bag, count = _Bag(reader), 0
        rigs = bag.rigs()
        for posed in bag.frames(rigs) if rigs else bag.clouds():
            count += 1
            yield posed
    if not count:
        raise InputError("tf has no pose for the time of any frame; check the sensors' clocks")


class _Bag:
    def __init__(self, reader: AnyReader) -> None:
        self._reader = reader
        told = self._read([own.topic for own in reader.connections if own.msgtype in _TF])
        self._tf = Transforms((message, "static" in topic) for topic, _, message in told)

    def rigs(self) -> dict[str, _Rig]:
        """Return them by depth topic. Where one is aligned to its colour, the raw one is left."""
        images, infos = self._first(*_IMAGES), self._first(_INFO)
        depths = [topic for topic, own in images.items() if messages.is_depth(own, topic)]
        colours = [t for t, own in images.items() if messages.is_colour(own) and t not in depths]

        def camera(topic: str) -> Camera | None:
            fitting = [t for t, own in infos.items() if frame_of(own) == frame_of(images[topic])]
            return messages.camera_of(infos[_nearest(topic, fitting)]) if fitting else None

        colours = [*filter(camera, colours)]
        frames = {frame_of(images[topic]) for topic in colours}
        aligned = [topic for topic in depths if frame_of(images[topic]) in frames]
        rigs = {}
        for frame, topic in {frame_of(images[own]): own for own in aligned or depths}.items():
            beside = [own for own in colours if frame_of(images[own]) == frame] or colours
            colour = _nearest(topic, beside) if beside else None
            if (own := camera(topic)) and self._tf.is_placed(frame):
                rigs[topic] = _Rig(own, colour, camera(colour) if colour else None)
            elif not self._first(_CLOUD):
                self._refuse(topic, frame, has_camera=own is not None)
        self._check_one_world([frame_of(images[topic]) for topic in rigs])
        return rigs

    def frames(self, rigs: dict[str, _Rig]) -> Iterator[Posed]:
        waiting = deque[tuple[str, int, Any]]()
        colours: dict[str | None, deque[Any]] = defaultdict(lambda: deque(maxlen=_COLOURS_KEPT))

        def until(time: float) -> Iterator[Posed]:
            while waiting and waiting[0][1] < time:
                topic, _, depth = waiting.popleft()
                if posed := self._frame(depth, rigs[topic], colours[rigs[topic].colour]):
                    yield posed

        topics = [*rigs, *(rig.colour for rig in rigs.values() if rig.colour)]
        for topic, time, message in self._read(topics):
            yield from until(time - _WAIT)
            if topic in rigs:
                waiting.append((topic, time, message))
            else:
                colours[topic].append(message)
        yield from until(np.inf)

    def clouds(self) -> Iterator[Posed]:
        """Sensors' own clouds are preferred to a map that was built from them."""
        frames = {topic: frame_of(own) for topic, own in self._first(_CLOUD).items()}
        if not frames:
            raise InputError("it holds neither depth images nor point clouds")
        if not (placed := [topic for topic, own in frames.items() if self._tf.is_placed(own)]):
            self._refuse(*next(iter(frames.items())), has_camera=True)
        sensors = [topic for topic in placed if len(self._tf.chain(frames[topic])) > 1]
        self._check_one_world([frames[topic] for topic in sensors or placed])
        for _, _, cloud in self._read(sensors or placed):
            pose = self._tf.pose(frame_of(cloud), time_of(cloud))
            if pose is None or not cloud.height * cloud.width:
                continue
            xyz, rgb = messages.points_of(cloud)
            if np.isfinite(xyz).all(axis=1).any():
                yield Posed.of_cloud(xyz, rgb, pose if sensors else None)

    def _frame(self, image: Any, rig: _Rig, colours: deque[Any]) -> Posed | None:
        time = time_of(image)
        if (pose := self._tf.pose(frame_of(image), time)) is None:
            return None
        depth, steps = messages.depth_of(image)
        lens = fitted(rig.camera.intrinsics, depth, rig.camera.size)
        posed = Posed.of_frame(None, depth, lens, pose, steps)
        colour = min(colours, key=lambda own: abs(time_of(own) - time), default=None)
        if colour is None or rig.colour_camera is None or abs(time_of(colour) - time) > _IN_STEP:
            return posed
        there = self._tf.pose(frame_of(colour), time_of(colour))
        if there is None or not self._tf.is_placed(frame_of(colour)):
            return posed
        rgb = messages.colours_of(colour)
        fx, fy, cx, cy = fitted(rig.colour_camera.intrinsics, rgb[..., 0], rig.colour_camera.size)
        matrix = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        return posed.coloured(rgb, matrix @ np.linalg.inv(there) @ pose)

    def _check_one_world(self, frames: list[str]) -> None:
        if len(roots := sorted({self._tf.chain(own)[-1] for own in frames})) > 1:
            raise InputError(f"tf does not join its sensors' frames {roots[0]} and {roots[1]}")

    def _refuse(self, topic: str, frame: str, *, has_camera: bool) -> None:
        if not has_camera:
            raise InputError(f"{topic} has no CameraInfo in its frame, {frame}")
        raise InputError(f"it has no poses: tf does not lead from {frame} to a map or odometry")

    def _first(self, *kinds: str) -> dict[str, Any]:
        """Return the first message of each topic of these types."""
        topics = sorted({own.topic for own in self._reader.connections if own.msgtype in kinds})
        firsts = (next(self._read([topic]), None) for topic in topics)
        return {topic: message for topic, _, message in filter(None, firsts)}

    def _read(self, topics: list[str]) -> Iterator[tuple[str, int, Any]]:
        connections = [own for own in self._reader.connections if own.topic in topics]
        # Given no connections, it would read them all.
        for own, time, content in self._reader.messages(connections) if connections else ():
            yield own.topic, time, self._reader.deserialize(content, own.msgtype)


def _nearest(topic: str, others: list[str]) -> str:
    return max(others, key=lambda other: len(commonpath([f"/{topic}", f"/{other}"])))
