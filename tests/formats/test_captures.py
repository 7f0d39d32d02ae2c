"""Captures as their makers lay them out."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pruneground import InputError
from pruneground.app.saving import save_points
from pruneground.formats.rgbd import parse_intrinsics


def line(values, gap=" "):
    return gap.join(map(str, np.ravel(values)))


def padded(camera):
    fx, fy, cx, cy = camera
    return np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def enlarged(camera, factor):
    return camera * factor + np.array([0, 0, 0.5, 0.5]) * (factor - 1)


def scannet(studio, folder, is_cpp=False):
    """The colour camera sees more than the depth camera, and in other proportions."""
    wide = np.array([65.0, 65, 60, 33])
    frames = [
        (studio.draw(pose, wide, (120, 68))[0], depth)
        for pose, (_, depth) in zip(studio.poses, studio.frames, strict=True)
    ]
    cpp = ("frame-{:06}.color.jpg", "frame-{:06}.depth.pgm", "frame-{:06}.pose.txt")
    colour, depth, pose = cpp if is_cpp else ("color/{}.jpg", "depth/{}.png", "pose/{}.txt")
    studio.save_frames(folder, colour, depth, frames)
    for number, matrix in enumerate(studio.poses):
        studio.save(folder / pose.format(number), matrix)
    info = "m_sensorName = StructureSensor (calibrated)\nm_depthShift = 1000\n"
    for name, camera in (("color", wide), ("depth", studio.camera)):
        for kind, matrix in (("intrinsic", padded(camera)), ("extrinsic", np.eye(4))):
            info += f"m_calibration{name.title()}{kind.title()} = {line(matrix)} \n"
            path = "_info.txt" if is_cpp else f"intrinsic/{kind}_{name}.txt"
            studio.save(folder / path, info if is_cpp else matrix)


def replica(studio, folder):
    studio.save_frames(folder, "results/frame{:06}.jpg", "results/depth{:06}.png", steps=6000)
    studio.save(folder / "traj.txt", np.tile(studio.poses.reshape(-1, 16), (3, 1)))
    camera = dict(zip(("fx", "fy", "cx", "cy"), studio.camera, strict=True))
    stated = {"camera": {"w": 96, "h": 72, **camera, "scale": 6000}}
    studio.save(folder.parent / "cam_params.json", json.dumps(stated))


def stray_scanner(studio, folder, columns=15):
    camera, rows = enlarged(studio.camera, 20), []
    for number, (_, depth) in enumerate(studio.frames):
        confidence = np.full(depth.shape, 1 + number % 2, np.uint8)
        confidence[:, :9] = 0
        studio.save(folder / f"depth/{number:06}.png", np.where(confidence, depth, 0.4))
        studio.save(folder / f"confidence/{number:06}.png", confidence)
        rows.append(
            [7 + number / 60, f"{number:06}", *studio.quaternions()[number], *camera, "", ""]
        )
    header = "timestamp frame x y z qx qy qz qw fx fy cx cy".split()
    header += ["distortion_center_x", "distortion_center_y"]
    rows = [row[2:9] for row in rows] if columns == 7 else [r[:columns] for r in (header, *rows)]
    studio.save(folder / "odometry.csv", "\n".join(line(row, ", ") for row in rows))
    # With intrinsics for each frame, the matrix is only the last frame's.
    last = camera * [1.3, 1.3, 1, 1] if columns == 15 else camera
    studio.save(folder / "camera_matrix.csv", padded(last)[:3, :3])


def arkitscenes(studio, folder):
    """The raw download has depth between the poses too."""
    folder, times = folder / "41_frames", 3044.239 + np.arange(10) / 10
    studio.save_frames(
        folder, "lowres_wide/41_{:.3f}.png", "lowres_depth/41_{:.3f}.png", numbers=times
    )
    studio.save_frames(folder, "", "lowres_depth/41_{:.3f}.png", numbers=times[::-1] + 0.017)
    for time in times + 0.001:
        pincam = f"96 72 {line(studio.camera)}"
        studio.save(folder / f"lowres_wide_intrinsics/41_{time:.3f}.pincam", pincam)
    inverse = np.linalg.inv(studio.poses)
    turns = Rotation.from_matrix(inverse[:, :3, :3]).as_rotvec()
    studio.save(folder / "lowres_wide.traj", np.c_[times + 0.0004, turns, inverse[:, :3, 3]])


def nerfstudio(studio, folder, first=None, **stated):
    """Every other frame has a camera of its own."""
    keys, listed = ("fl_x", "fl_y", "cx", "cy"), []
    for number, pose in enumerate(studio.poses):
        camera = studio.camera * ([1.3, 1.3, 1, 1] if number % 2 else 1)
        names = f"images/frame_{number:05}.png", f"./depths/{9 - number}.png"
        studio.save_frames(folder, *names, [studio.draw(pose, camera)], 2000)
        own = dict(zip(keys, camera * 2 + [0, 0, 1, 1], strict=True))
        stated |= {} if number else own
        matrix = (pose * [1, -1, -1, 1]).tolist()
        entry = {"file_path": names[0], "depth_file_path": names[1], "transform_matrix": matrix}
        listed.append(entry | (own if number % 2 else {}))
    listed[0] |= first or {}
    turn = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0]]
    index = {"w": 192, "h": 144, "integer_depth_scale": 1 / 2000, "applied_transform": turn}
    studio.save(folder / "transforms.json", json.dumps(index | stated | {"frames": listed}))


def tum(studio, folder):
    times, camera = 1305031102.17 + np.arange(10), np.array([517.3, 516.5, 318.6, 255.3])
    frames = [studio.draw(pose, enlarged(camera, 0.15)) for pose in studio.poses]
    studio.save_frames(folder, "rgb/{:.6f}.png", "depth/{:.6f}.png", frames, 5000, times)
    header = "# file: 'rgbd_dataset_freiburg1_room.bag'\n# timestamp\n"
    for kind in ("rgb", "depth"):
        rows = (f"{time:.6f} {kind}/{time:.6f}.png" for time in times)
        studio.save(folder / f"{kind}.txt", header + "\n".join(rows))
    rows = map(line, np.c_[times + 0.004, studio.quaternions()])
    studio.save(folder / "groundtruth.txt", header + "\n".join(rows))


def three_d_match(studio, folder):
    studio.save_plain(folder)
    (folder / "camera-intrinsics.txt").rename(folder.parent / "camera-intrinsics.txt")


def redwood(studio, folder, poses=None, frames=None):
    studio.save_frames(folder, "color/{:05}.jpg", "depth/{:05}.png", frames)
    poses = studio.poses if poses is None else poses
    for name, own in (("trajectory.log", poses), ("odometry.log", poses[::-1])):
        blocks = (f"{n} {n} {n + 1}\n" + "\n".join(map(line, pose)) for n, pose in enumerate(own))
        studio.save(folder / name, "\n".join(blocks))
    if frames is None:
        stated = {"height": 72, "intrinsic_matrix": studio.matrix.T.ravel().tolist(), "width": 96}
        studio.save(folder / "camera_primesense.json", json.dumps(stated))


def folder_for_each_frame(studio, folder):
    studio.save_frames(folder, "{0}/rgb{0}.png", "{0}/depth{0}.png")
    for number, pose in enumerate(studio.poses):
        studio.save(folder / f"{number}/pose{number}.txt", pose)
    studio.save(folder / "extrinsic_calibration.txt", np.eye(4))
    studio.save(folder / "calibration.txt", studio.matrix)


LAYOUTS = {
    "scene0000_00": scannet,
    "sens": lambda studio, folder: scannet(studio, folder, is_cpp=True),
    "office0": replica,
    "41": arkitscenes,
    "poster": nerfstudio,
    "renamed": tum,
    "seq-01": three_d_match,
    "livingroom": redwood,
    "plain": folder_for_each_frame,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_read_as_its_maker_states_it(studio, tmp_path, name):
    LAYOUTS[name](studio, folder := tmp_path / "all" / name)
    scan = studio.read(folder)
    assert studio.is_room(scan) and not scan.declared.notes and scan.declared.up[2] > 0.9

    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in folder.parent.rglob("*.*"):
            archive.write(path, path.relative_to(folder.parent))
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert studio.open(zipfile.Path(archive) / name)[0] == studio.open(folder)[0]


@pytest.mark.parametrize("name", ["office0", "scene0000_00"])
def test_a_folder_of_one_capture_is_read_and_one_of_several_refused(studio, tmp_path, name):
    LAYOUTS[name](studio, tmp_path / name)
    assert studio.open(tmp_path)[0] == studio.open(tmp_path / name)[0]
    tum(studio, tmp_path / "tum")
    with pytest.raises(InputError, match=f"holds 2 captures; name one, such as {name}"):
        studio.open(tmp_path)


@pytest.mark.parametrize("columns", [7, 9, 15])
def test_stray_scanner_without_its_video(studio, tmp_path, columns):
    stray_scanner(studio, tmp_path, columns)
    scan = studio.read(tmp_path)
    assert studio.is_room(scan, has_colour=False) and not scan.declared.notes


def save_video(path, images):
    """The first frame comes before the time 0, so a player would not show it."""
    av = pytest.importorskip("av")
    with av.open(path, "w") as file:
        stream = file.add_stream("hevc", 60, {"x265-params": "log-level=none:lossless=1"})
        stream.codec_context.width, stream.codec_context.height = 192, 144
        for number, image in enumerate(images, -1):
            frame = av.VideoFrame.from_ndarray(image.repeat(2, 0).repeat(2, 1))
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def test_stray_scanner_takes_its_colours_from_the_video(studio, tmp_path, monkeypatch):
    stray_scanner(studio, tmp_path)
    (tmp_path / "depth" / "000003.png").unlink()
    save_video(video := tmp_path / "rgb.mp4", images := [rgb for rgb, _ in studio.frames])
    assert studio.is_room(studio.read(tmp_path))
    save_video(video, images[:5])
    with pytest.raises(InputError, match="video is cut off after 5 frames"):
        studio.read(tmp_path)
    video.write_bytes(video.read_bytes()[:900])
    with pytest.raises(InputError, match="not an MP4 video"):
        studio.read(tmp_path)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"video needs av.*\[video\]"):
        studio.read(tmp_path)


def test_a_phone_held_upright_keeps_the_apps_way_up(studio, tmp_path):
    stray_scanner(studio, tmp_path, 7)
    sideways = Rotation.from_euler("x", -90, degrees=True) * Rotation.from_euler("y", 90, True)
    studio.save(tmp_path / "odometry.csv", np.r_[0, 0, 0, sideways.as_quat()][None])
    assert studio.read(tmp_path).declared.up == (0, 1, 0)


def test_nerfstudio_without_depth_gives_its_points(studio, tmp_path):
    index = {"frames": [{"file_path": "images/1.png", "transform_matrix": np.eye(4).tolist()}]}
    studio.save(tmp_path / "transforms.json", json.dumps(index))
    with pytest.raises(InputError, match="neither depth images nor a ply_file_path"):
        studio.open(tmp_path)
    save_points(studio.room, tmp_path / "sparse_pc.ply")
    studio.save(
        tmp_path / "transforms.json", json.dumps(index | {"ply_file_path": "sparse_pc.ply"})
    )
    assert studio.is_room(studio.read(tmp_path))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"camera_model": "OPENCV_FISHEYE"}, "OPENCV_FISHEYE; undistort"),
        ({"transform_matrix": [1, 2]}, "damaged"),
        ({"fl_x": "wide"}, "intrinsics are"),
        ({"mask_path": "masks/0.png"}, "masks/0.png is missing"),
        ({"depth_file_path": "depths/../../beside.png"}, "outside the capture"),
        ({"file_path": "..\\beside.png"}, "outside the capture"),
        ({"file_path": "/beside.png"}, "outside the capture"),
        ({"file_path": "C:/beside.png"}, "outside the capture"),
    ],
)
def test_a_bad_entry_of_nerfstudio_is_refused(studio, tmp_path, entry, cause):
    nerfstudio(studio, tmp_path / "capture", entry)
    with pytest.raises(InputError, match=f"transforms.json: .*{cause}"):
        studio.read(tmp_path / "capture")


def test_deep_links_are_followed_only_within_the_folder(studio, tmp_path):
    replica(studio, folder := tmp_path / "all" / "office0")
    whole, link = studio.open(folder)[0], folder / "results" / "depth000004.png"
    link.symlink_to(link.rename(folder.parent / "moved"))
    assert studio.open(folder.parent)[0] == whole
    (folder.parent / "moved").rename(tmp_path / "moved")
    link.unlink()
    link.symlink_to(tmp_path / "moved")
    assert studio.open(folder)[0] == whole
    assert link.read_bytes() not in studio.open(folder.parent)[0]


@pytest.mark.parametrize(("layout", "usual"), [("redwood", 525), ("seq-01", 585)])
def test_the_usual_camera_is_taken_only_if_the_frames_fit_it(studio, tmp_path, layout, usual):
    def read(focal_length, factor=8):
        camera, poses = np.array([focal_length / 8, focal_length / 8, 39.5, 29.5]), studio.poses[:4]
        small = (studio.draw(pose, camera, (80, 60)) for pose in poses)
        frames = [[own.repeat(factor, 0).repeat(factor, 1) for own in pair] for pair in small]
        if layout == "redwood":
            redwood(studio, tmp_path, poses, frames)
        else:
            (studio.save_plain(tmp_path / layout, poses, frames) / "camera-intrinsics.txt").unlink()
        return studio.read(tmp_path)

    assert f"intrinsics were taken to be {usual}" in read(usual).declared.notes[0]
    for other in ((usual * 0.75, 8), (usual, 1)):
        with pytest.raises(InputError, match="--intrinsics"):
            read(*other)


def camera_infos(camera, width=96, height=72):
    k, p = padded(camera)[:3, :3].ravel().tolist(), padded(camera * 0.9)[:3].ravel().tolist()
    d, r = [-0.1, 0.0, 0.0, 0.0, 0.0], np.eye(3).ravel().tolist()
    arrays = {"d": d, "k": k, "r": r, "p": p}
    head = f"header:\n  frame_id: camera\nheight: {height}\nwidth: {width}\n"
    tail = "binning_x: 0\nroi:\n  height: 0\n  width: 0\n---\n"
    blocks = "".join(f"{key}:\n- {line(own, chr(10) + '- ')}\n" for key, own in arrays.items())
    return {
        "ros2": (head + blocks + tail) * 2,
        "ros2 on Windows": (head + blocks + tail).replace("\n", "\r\n"),
        "ros1": head + "".join(f"{key.upper()}: {own}\n" for key, own in arrays.items()) + tail,
        "calibration": f"image_width: {width}\nimage_height: {height}\ncamera_name: k\n"
        f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {k}\nprojection_matrix:\n  data: {p}\n",
        "calibration in blocks": "camera_matrix:\n  cols: 3\n  data:\n"
        + "".join(f"  - {value}\n" for value in k),
    }


@pytest.mark.parametrize("kind", camera_infos(np.ones(4)))
def test_ros_camera_info(studio, kind):
    text = camera_infos(studio.camera)[kind]
    assert np.array_equal(parse_intrinsics(text.encode()), studio.camera)


def test_a_camera_file_may_state_another_size_and_the_depth_scale(studio, tmp_path):
    folder = studio.save_plain(tmp_path / "capture", steps=3000)
    (folder / "camera-intrinsics.txt").unlink()
    text = camera_infos(enlarged(studio.camera, 4), 384, 288)["ros2"] + "depth_scale: 3000"
    studio.save(info := folder / "camera_info.yaml", text)
    scan = studio.read(folder)
    assert studio.is_room(scan) and not scan.declared.notes
    info = info.rename(tmp_path / "elsewhere.yaml")
    assert np.array_equal(studio.read(folder, intrinsics=info).xyz, scan.xyz)
    image = folder / "frame-000000.depth.png"
    expected = studio.read(image, intrinsics=studio.camera, depth_scale=3000)
    assert np.allclose(studio.read(image, intrinsics=info).xyz, expected.xyz)


def test_all_that_decides_the_scan_is_in_its_contents(studio, tmp_path):
    stray_scanner(studio, tmp_path, 9)
    options = ({}, {"poses": "opencv"}, {"depth_scale": 500}, {"intrinsics": studio.camera})
    keys = [tuple(studio.open(tmp_path, **own)[0]) for own in options]
    for name, content in {
        "confidence/000002.png": np.ones((72, 96), np.uint8),
        "depth/000002.png": np.ones((72, 96)),
        "camera_matrix.csv": studio.matrix,
        "odometry.csv": studio.quaternions()[::-1],
        "rgb.mp4": "a video",
    }.items():
        studio.save(tmp_path / name, content)
        keys.append(tuple(studio.open(tmp_path)[0]))
    assert len(set(keys)) == len(keys)


def test_opening_a_capture_needs_no_slow_imports(studio, tmp_path):
    stray_scanner(studio, tmp_path)
    studio.save(tmp_path / "rgb.mp4", "a video")
    script = (
        "import sys, pathlib; from pruneground.formats import open_scan;"
        "open_scan(pathlib.Path(sys.argv[1])); print({'av', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


def test_nothing_beside_an_archive_is_read(studio, tmp_path):
    replica(studio, folder := tmp_path / "office0")
    archive = shutil.make_archive(folder, "zip", folder)
    with pytest.raises(InputError, match="no file of intrinsics"), zipfile.ZipFile(archive) as file:
        studio.read(zipfile.Path(file))


def test_a_captures_photographs_lie_where_its_points_do(studio, tmp_path):
    scannet(studio, tmp_path)
    scan = studio.read(tmp_path)
    assert len(scan.photographs) > 1
    for photograph in scan.photographs:
        pixels, is_seen = photograph.places(scan.xyz)
        across, down = pixels[is_seen].astype(int).T
        errors = np.abs(photograph.rgb[down, across] - scan.rgb[is_seen].astype(int))
        assert is_seen.mean() > 0.05 and np.median(errors.max(axis=1)) < 20
