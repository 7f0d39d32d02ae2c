"""RGB-D frames, drawn from the generated room."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pruneground
from pruneground import InputError, Scene
from pruneground.base.models import SHIPPED
from pruneground.formats import read_scan
from pruneground.formats.rgbd import parse_intrinsics, unprojected
from pruneground.perception.sight.glossary import Glossary
from pruneground.research.synthetic.rooms import demo_room
from pruneground.stages.builtin import embeddings

CAMERA = np.array([150.0, 152, 119.5, 89.5])
MATRIX = [[150, 0, 119.5], [0, 152, 89.5], [0, 0, 1]]
RED_CHAIR = np.array([4.9, 3.85, 0.45])


def pose(position, heading):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xz", [-115, heading - 90], degrees=True).as_matrix()
    matrix[:3, 3] = position
    return matrix


POSES = [pose((2.9, 2.2, 1.5), 25), pose((5.6, 0.8, 1.5), 115), pose((3.5, 1.5, 1.4), 130)]


@pytest.fixture(scope="module")
def room():
    return demo_room().scan(spacing=0.01)[0]


@pytest.fixture(scope="module")
def frames(room):
    """A colour image and millimetres for each pose."""
    drawn = []
    for matrix in POSES:
        x, y, z = ((room.xyz - matrix[:3, 3]) @ matrix[:3, :3]).T
        u, v = np.rint(
            np.array([x, y]) / np.maximum(z, 0.1) * CAMERA[:2, None] + CAMERA[2:, None]
        ).astype(int)
        rows = np.flatnonzero((z > 0.3) & (u >= 0) & (u < 240) & (v >= 0) & (v < 180))
        rows = rows[np.argsort(-z[rows])]
        rgb, depth = np.zeros((180, 240, 3), np.uint8), np.zeros((180, 240), np.uint16)
        rgb[v[rows], u[rows]], depth[v[rows], u[rows]] = room.rgb[rows], z[rows] * 1000
        drawn.append((rgb, depth))
    return drawn


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        Image.fromarray(content).save(path)
    else:
        np.savetxt(path, content)
    return path


def test_one_frame_is_answered_in_the_cameras_frame(frames, tmp_path, command):
    rgb, depth = frames[0]
    result = Scene.from_rgbd(rgb, depth / 1000, MATRIX).ground("the red chair")
    turn, position = POSES[0][:3, :3], POSES[0][:3, 3]
    assert np.allclose(turn @ result.meant[0].box.center + position, RED_CHAIR, atol=0.15)
    assert result.frame.up @ turn[2] > 0.998 and result.frame.metres_per_unit == 1

    colour, readings = save(tmp_path / "c.png", rgb), save(tmp_path / "d.png", depth * 5)
    flags = ("--depth", readings, "--intrinsics", "150,152,119.5,89.5", "--depth-scale", 5000)
    status, output, _ = command("ground", colour, "the red chair", "--json", *flags)
    assert (status, json.loads(output)["matches"][0]) == (0, result.matches[0].to_dict())
    assert json.loads(command("info", colour, "--json", *flags)[1])["points"] == (depth > 0).sum()
    assert "is an input" in command("ground", colour, "a chair", *flags, "--picture", readings)[2]
    assert "needs --depth and --intrinsics" in command("info", colour)[2]
    assert "needs its --depth" in command("info", colour, *flags[2:])[2]


def test_the_images_may_differ_in_size_and_the_intrinsics_suit_either(frames):
    rgb, depth = frames[0]
    expected, larger = unprojected(rgb, depth, CAMERA), rgb.repeat(3, 0).repeat(3, 1)
    for camera in (CAMERA, CAMERA * 3 + [0, 0, 1, 1]):
        scan = unprojected(larger, depth, camera, 0.001)
        assert np.allclose(scan.xyz, expected.xyz) and np.array_equal(scan.rgb, expected.rgb)


@pytest.mark.parametrize(
    "text",
    [
        "150 152 119.5 89.5",
        "# 240x180\n1.5e2 0 119.5 0\n0 152 89.5 0\n0 0 1 0\n0 0 0 1",
        json.dumps(MATRIX),
        json.dumps({"width": 240, "intrinsic_matrix": np.transpose(MATRIX).ravel().tolist()}),
        json.dumps({"height": 180, "ppx": 119.5, "ppy": 89.5, "fx": 150, "fy": 152}),
        "Camera.fx: 150\nCamera.fy: 152\nCamera.cx: 119.5\nCamera.cy: 89.5\nCamera.k1: 0.2",
        f"width: 240\ncamera_matrix:\n  rows: 3\n  cols: 3\n  data: {np.ravel(MATRIX).tolist()}",
    ],
)
def test_intrinsics_as_tools_save_them(text):
    assert np.array_equal(parse_intrinsics(text.encode()), CAMERA)


def write_folder(folder, frames, layout):
    names = {
        "file each": ("color/{}.png", "depth/{}.png"),
        "side by side": ("frame-{:06}.color.png", "frame-{:06}.depth.png"),
        "timed": ("rgb/130{}.11.png", "depth/130{}.13.png"),
        "log": ("image/{:05}.png", "depth/{:05}.png"),
    }[layout]
    numbers = (2, 9, 10)
    for number, images in zip(numbers, frames, strict=True):
        for name, image in zip(names, images, strict=True):
            save(folder / name.format(number), image)
    save(folder / "camera-intrinsics.txt", MATRIX)
    if layout == "timed":
        quaternions = Rotation.from_matrix(np.array(POSES)[:, :3, :3]).as_quat()
        rows = np.c_[[1302.12, 1309.12, 13010.12], np.array(POSES)[:, :3, 3], quaternions]
        save(folder / "groundtruth.txt", np.vstack([rows[0] - [5, 1, 1, 1, 0, 0, 0, 0], rows]))
    elif layout == "log":
        matrices = ("\n".join(" ".join(map(str, row)) for row in matrix) for matrix in POSES)
        (folder / "room.log").write_text("".join(f"0 0 1\n{text}\n" for text in matrices))
    else:
        name = "pose/{}.txt" if layout == "file each" else "frame-{:06}.pose.txt"
        for number, matrix in zip(numbers, POSES, strict=True):
            save(folder / name.format(number), matrix)
    return folder


@pytest.mark.parametrize("layout", ["file each", "side by side", "timed", "log"])
def test_posed_frames_are_fused_in_the_world_frame(room, frames, tmp_path, layout):
    scan = read_scan(write_folder(tmp_path, frames, layout))
    distances, nearest = cKDTree(room.xyz[::4]).query(scan.xyz[::20])
    assert len(scan) > 70_000 and np.quantile(distances, 0.99) < 0.04
    assert np.median(np.abs(scan.rgb[::20] - room.rgb[::4][nearest].astype(int))) < 6


def test_a_folder_is_grounded_and_a_lost_pose_is_skipped(frames, tmp_path):
    write_folder(tmp_path, frames, "file each")
    save(tmp_path / "pose" / "10.txt", np.full((4, 4), -np.inf))
    (match,) = pruneground.load(tmp_path).ground("the red chair").meant
    assert np.allclose(match.box.center, RED_CHAIR, atol=0.15)
    (tmp_path / "camera-intrinsics.txt").unlink()
    with pytest.raises(InputError, match="--intrinsics"):
        pruneground.load(tmp_path)


def test_a_frames_photograph_shows_each_point_in_its_colour_and_nothing_behind(frames):
    rgb, depth = frames[0]
    larger = rgb.repeat(2, 0).repeat(2, 1)
    points = Scene.from_rgbd(larger, depth, MATRIX).prepared.file_points
    (photograph,) = points.photographs
    pixels, is_seen = photograph.places(points.xyz)
    across, down = pixels.astype(int).T
    assert (photograph.rgb[down, across] == points.rgb).all() and is_seen.mean() > 0.9
    assert photograph.places(points.xyz * 1.5)[1].mean() < 0.03
    assert not photograph.places(-points.xyz)[1].any()


@pytest.fixture
def siglip(monkeypatch):
    """Stands in for SigLIP: a red thing is a "zorblat", and any other a table."""
    known = Glossary.read(SHIPPED / "glossary.npz")
    zorblat, other = np.linalg.svd(known.vectors)[2][-2:]
    table = known.vectors[known.names.index("table")]

    def pictures(crops):
        red, green, _ = np.array(crops, int).transpose(3, 0, 1, 2)
        is_red = (red > 2.5 * green).mean(axis=(1, 2)) > 0.15
        return np.where(is_red[:, None], zorblat * 0.15, table)

    def phrases(texts):
        return [zorblat if text == "zorblat" else other for text in texts]

    encoder = SimpleNamespace(pictures=pictures, phrases=phrases)
    monkeypatch.setattr(embeddings, "_shared_encoder", lambda model: encoder)


def test_photographs_name_targets_and_anchors_and_overrule_the_detector(frames, siglip):
    scene = Scene.from_rgbd(*frames[0], MATRIX, open_vocabulary=True, cache=False)
    turn, position = POSES[0][:3, :3], POSES[0][:3, 3]
    (match,) = scene.ground("the zorblat").meant
    assert np.allclose(turn @ match.box.center + position, RED_CHAIR, atol=0.15)
    beside = scene.ground("the table closest to the zorblat")
    assert beside.found and not beside.ignored and beside.matches[0].anchors[0].id == match.id
    assert Scene.from_rgbd(*frames[0], MATRIX).ground("the chair").found
    assert not scene.ground("the chair").found and not scene.ground("the quokka").found


def test_a_texture_serves_as_a_photograph(scene, textured, siglip):
    room = textured(can := scene.ground("the trash can").matches[0], (200, 0, 0))
    (match,) = Scene(room, open_vocabulary=True, cache=False).ground("the zorblat").meant
    assert match.id == can.id


def test_a_folder_whose_poses_are_a_little_scaled_still_opens(frames, tmp_path):
    for name in ("depth", "pose"):
        (tmp_path / name).mkdir()
    np.savetxt(tmp_path / "intrinsics.txt", MATRIX)
    Image.fromarray(frames[0][1]).save(tmp_path / "depth" / "0.png")
    sizes = []
    for scale in (1, 1.02):
        np.savetxt(tmp_path / "pose" / "0.txt", POSES[0] * [scale, scale, scale, 1])
        sizes.append(np.ptp(read_scan(tmp_path).xyz, axis=0))
    assert np.allclose(sizes[1], 1.02 * sizes[0], atol=0.05)
