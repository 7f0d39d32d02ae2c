"""Bags as ROS would record them, written with rosbags."""

import io
import runpy
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pruneground
from pruneground import InputError
from pruneground.formats import read_scan
from pruneground.formats.posed import Posed
from pruneground.research.synthetic.walks import Sensor

typesys = pytest.importorskip("rosbags.typesys")
from rosbags import rosbag1, rosbag2  # noqa: E402

MOUNT = np.eye(4) + 0.3 * np.eye(4, k=3)


class Recorder:
    def __init__(self, writer, is_old):
        self.writer, self.is_old, self.topics = writer, is_old, {}
        self.store = typesys.get_typestore(
            typesys.Stores["ROS1_NOETIC" if is_old else "ROS2_JAZZY"]
        )
        if is_old:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(typesys.get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def new(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def header(self, time, frame):
        stamp = self.new("builtin_interfaces/Time", int(time), round(time % 1 * 1e9))
        return self.new("std_msgs/Header", *[0] * self.is_old, stamp, "/" * self.is_old + frame)

    def write(self, topic, time, message):
        kind = message.__msgtype__
        if topic not in self.topics:
            self.topics[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialise = self.store.serialize_ros1 if self.is_old else self.store.serialize_cdr
        self.writer.write(self.topics[topic], int(time * 1e9), serialise(message, kind))

    def tf(self, topic, time, parent, child, pose):
        turn = self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        move = self.new(
            "geometry_msgs/Transform", self.new("geometry_msgs/Vector3", *pose[:3, 3]), turn
        )
        link = self.new("geometry_msgs/TransformStamped", self.header(time, parent), child, move)
        self.write(topic, time, self.new("tf2_msgs/TFMessage", [link]))

    def image(self, topic, time, frame, encoding, pixels):
        height, width = pixels.shape[:2]
        rows = np.pad(pixels.copy().view(np.uint8).reshape(height, -1), ((0, 0), (0, 4)))
        header = self.header(time, frame)
        image = self.new(
            "sensor_msgs/Image", header, height, width, encoding, 0, rows.shape[1], rows.ravel()
        )
        self.write(topic, time + 0.03 * ("color" in topic), image)

    def compressed(self, topic, time, frame, kind, pixels, start=b""):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        data = np.frombuffer(start + content.getvalue(), np.uint8)
        self.write(
            topic,
            time,
            self.new("sensor_msgs/CompressedImage", self.header(time, frame), kind, data),
        )

    def info(self, topic, time, frame, shot):
        fx, fy, cx, cy = shot.intrinsics
        matrices = np.zeros(5), np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1]), np.zeros(9), np.zeros(12)
        whole = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        head = self.header(time, frame), *shot.depth.shape, "plumb_bob"
        self.write(topic, time, self.new("sensor_msgs/CameraInfo", *head, *matrices, 0, 0, whole))

    def cloud(self, topic, time, frame, points):
        rows = np.zeros(len(points), "<f4,<f4,<f4,<f4,u1,u1,u1,u1")
        for name, column in zip(
            "f0 f1 f2 f6 f5 f4".split(), [*points.xyz.T, *points.rgb.T], strict=True
        ):
            rows[name] = column
        offsets = {"x": 0, "y": 4, "z": 8, "rgb": 16}
        fields = [
            self.new("sensor_msgs/PointField", name, at, 7, 1) for name, at in offsets.items()
        ]
        layout = 1, len(rows), fields, False, 20, 20 * len(rows), rows.view(np.uint8), True
        self.write(
            topic, time, self.new("sensor_msgs/PointCloud2", self.header(time, frame), *layout)
        )


@contextmanager
def recording(path):
    if path.suffix == ".bag":
        writer = rosbag1.Writer(path)
    else:
        storage = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=storage)
    with writer:
        yield Recorder(writer, path.suffix == ".bag")


@pytest.fixture(scope="module")
def shots(living_room):
    return [*Sensor(living_room[0], (160, 120), error=0).look_around(np.array([3, 2.2, 0]), 12)]


def record(path, shots, way, has_poses=True, has_info=True):
    with recording(path) as bag:
        bag.tf("/tf_static", 1, "base_link", "optical", MOUNT)
        bag.tf("/tf_static", 1, "optical", "colour", np.eye(4))
        for time, shot in enumerate(shots, 10):
            base = shot.pose @ np.linalg.inv(MOUNT)
            for step in (-0.1, 0.1) if has_poses else ():  # the frame falls between two
                bag.tf("/tf", time + step, "odom", "base_link", base + step * np.eye(4, k=3))
            if way == "clouds":
                bag.cloud("/points", time, "optical", Posed.of_frame(*shot).points)
                continue
            for name, frame in (("depth", "optical"), ("color", "colour")) * has_info:
                bag.info(f"/camera/{name}/camera_info", time, frame, shot)
            if way == "compressed":
                inverse = np.where(shot.depth > 0, 1.01e7 / np.maximum(shot.depth, 1) - 1009, 0)
                start, kind = struct.pack("<iff", 0, 10100, -1009), "32FC1; compressedDepth png"
                bag.compressed(
                    "/camera/depth/image", time, "optical", kind, inverse.astype("u2"), start
                )
                bag.compressed("/camera/color/image", time, "colour", "rgb8; png", shot.rgb)
                continue
            depth = (shot.depth / 1000).astype("f4") if way == "32FC1" else shot.depth
            bag.image("/camera/ir/image", time, "optical", "mono16", shot.depth * 0 + 700)
            bag.image("/camera/depth/image", time, "optical", way, depth)
            bag.image("/camera/color/image", time, "colour", "bgr8", shot.rgb[..., ::-1])
    return path


@pytest.mark.parametrize(
    ("name", "way"),
    [("a.bag", "16UC1"), ("sqlite", "32FC1"), ("mcap", "compressed"), ("mcap file", "clouds")],
)
def test_a_recording_gives_the_room_in_the_frame_of_tf(living_room, shots, tmp_path, name, way):
    path = record(tmp_path / name, shots, way)
    scan, true = read_scan(next(path.glob("*.mcap")) if "file" in name else path), living_room[0]
    apart, rows = cKDTree(true.xyz).query(scan.xyz)
    assert len(scan) > 50_000 and np.quantile(apart, 0.9) < 0.035
    assert np.median(np.abs(scan.rgb.astype(int) - true.rgb[rows]).max(axis=1)) < 30
    is_red = true.rgb[rows, 0] > 2.0 * true.rgb[rows, 2]
    assert np.median(scan.rgb[is_red, 0] / (scan.rgb[is_red, 2] + 1.0)) > 1.8


def test_what_a_recording_lacks_is_named(shots, tmp_path):
    with pytest.raises(InputError, match="no poses: tf does not lead from optical"):
        read_scan(record(tmp_path / "a.bag", shots[:2], "16UC1", has_poses=False))
    with pytest.raises(InputError, match="/camera/depth/image has no CameraInfo"):
        read_scan(record(tmp_path / "b.bag", shots[:2], "16UC1", has_info=False))
    (tmp_path / "c.bag").write_bytes((tmp_path / "a.bag").read_bytes()[:9000])
    with pytest.raises(InputError, match="damaged, cut off or not a recording"):
        read_scan(tmp_path / "c.bag")


def test_the_example_drives_the_whole_loop(shots, tmp_path, monkeypatch, capsys):
    bag, saved = record(tmp_path / "a.bag", shots, "16UC1"), tmp_path / "home.pgmap"
    example = Path(__file__).parents[2] / "examples" / "robot_loop.py"
    for words in (["the couch", "Rex's bed"], ["Rex's bed"]):
        monkeypatch.setattr(sys, "argv", ["", str(bag), str(saved), *words])
        runpy.run_path(str(example))
    first, second = (line.split(":") for line in capsys.readouterr().out.splitlines())
    assert first[0].replace("couch", "Rex's bed") == second[0] and "go to" in second[1]
    assert pruneground.load(saved).ground("Rex's bed").found
