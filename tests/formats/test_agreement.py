"""Frames are read as they agree, and right ones are left as they are."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pruneground import InputError

OPENGL = np.array([1, -1, -1, 1])


def stretched(poses, factor):
    return poses * np.where(np.arange(16).reshape(4, 4) % 4 == 3, [[factor]] * 3 + [[1]], 1)


def turned_back(poses):
    poses = poses.copy()
    poses[:, :3, :3] = poses[:, :3, :3].transpose(0, 2, 1).copy()
    return poses


WRITTEN = {
    "camera to world, with y up": lambda studio: studio.poses * OPENGL,
    "world to camera, with y down": lambda studio: np.linalg.inv(studio.poses),
    "world to camera, with y up": lambda studio: np.linalg.inv(studio.poses * OPENGL),
    "millimetres": lambda studio: stretched(studio.poses, 1000),
    "centimetres": lambda studio: stretched(studio.poses * OPENGL, 100),
    "feet": lambda studio: stretched(studio.poses, 1 / 0.3048),
    "x y z qw qx qy qz": lambda studio: studio.quaternions()[:, [0, 1, 2, 6, 3, 4, 5]],
    "qw qx qy qz x y z": lambda studio: studio.quaternions()[:, [6, 3, 4, 5, 0, 1, 2]],
    "transposed matrices": lambda studio: studio.poses.transpose(0, 2, 1),
    "rotation alone is transposed": lambda studio: turned_back(studio.poses),
}


@pytest.mark.parametrize("note", WRITTEN)
def test_poses_are_read_as_the_frames_agree(studio, tmp_path, note):
    scan = studio.read(studio.save_plain(tmp_path, WRITTEN[note](studio)))
    assert studio.is_room(scan) and note in " ".join(scan.declared.notes)
    assert scan.declared.up[2] > 0.9 and scan.declared.metres_per_unit == 1


@pytest.mark.parametrize(("steps", "unit"), [(5000, 1), (6553.5, 1), (256, 1), (3276.75, None)])
def test_the_depth_scale_is_found(studio, tmp_path, steps, unit):
    scan = studio.read(studio.save_plain(tmp_path, studio.poses * OPENGL, steps=steps))
    assert studio.is_room(scan) and scan.declared.metres_per_unit == unit
    assert "--depth-scale" in scan.declared.notes[1]


def test_a_given_depth_scale_puts_poses_of_any_size_into_metres(studio, tmp_path):
    scan = studio.read(studio.save_plain(tmp_path, stretched(studio.poses, 0.37)), depth_scale=1000)
    assert np.allclose(np.ptp(scan.xyz, axis=0)[:2], [6.4, 4.8], atol=0.15)


def test_frames_that_never_agree_are_refused_unless_the_poses_are_named(studio, tmp_path):
    studio.save_plain(tmp_path, studio.poses[:, :, [2, 0, 1, 3]])
    with pytest.raises(InputError, match=r"frames disagree.*--poses"):
        studio.read(tmp_path)
    assert "disagree" in studio.read(tmp_path, poses="opencv").declared.notes[0]


def test_named_poses_are_obeyed(studio, tmp_path):
    studio.save_plain(tmp_path, np.linalg.inv(studio.poses * OPENGL))
    scan = studio.read(tmp_path, poses="opengl-inverse")
    assert studio.is_room(scan) and not scan.declared.notes
    assert not studio.is_room(studio.read(tmp_path, poses="opengl"))
    with pytest.raises(InputError, match="--poses is one of opencv, opengl"):
        studio.open(tmp_path, poses="blender")
    with pytest.raises(InputError, match="--poses goes with a folder"):
        studio.open(tmp_path / "frame-000000.depth.png", poses="opengl")


@pytest.mark.parametrize(
    ("headings", "radius", "drift"),
    [
        pytest.param([0, 30, 60, 90, 120], 0, 0, id="pure rotation"),
        pytest.param([0, 90, 180, 270], 0.3, 0, id="no overlap"),
        pytest.param([40, 41, 42], 0.8, 0.1, id="nearly one view"),
        pytest.param([40, 40, 40, 40], 0.8, 0.3, id="standing still"),
        pytest.param([40], 0.8, 0, id="one frame"),
        pytest.param(range(0, 360, 30), 0.8, 1, id="drifting"),
    ],
)
def test_right_frames_are_left_as_they_are(studio, tmp_path, headings, radius, drift):
    poses, random = studio.walk(list(headings), radius), np.random.default_rng(0)
    frames = [
        (rgb, depth + random.normal(0, 0.002 * depth**2)) for rgb, depth in map(studio.draw, poses)
    ]
    shifts, turns = random.normal(0, drift, (2, len(poses), 3)).cumsum(axis=1)
    poses[:, :3, :3] = Rotation.from_rotvec(turns, degrees=True).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += 0.03 * shifts
    assert not studio.read(studio.save_plain(tmp_path, poses, frames)).declared.notes


@pytest.mark.parametrize("names", [("seq-01", "seq-02"), ("morning", "noon")])
def test_sequences_are_all_read_if_they_share_a_world(studio, tmp_path, names):
    first, second = (tmp_path / name for name in names)
    studio.save_plain(first, studio.poses[:6], studio.frames[:6])
    studio.save_plain(second, studio.poses[4:], studio.frames[4:])
    assert studio.is_room(studio.read(tmp_path), points=1.4 * len(studio.read(first)))

    # Many trackers start each recording at the same pose.
    restarted = studio.poses[0] @ np.linalg.inv(studio.poses[4]) @ studio.poses[4:]
    studio.save_plain(second, restarted, studio.frames[4:])
    with pytest.raises(InputError, match=f"{names[1]} does not share a world frame"):
        studio.read(tmp_path)


def test_sequences_in_one_folder_are_not_lost(studio, tmp_path):
    studio.save_plain(tmp_path)
    for path in list(tmp_path.glob("frame-*")):
        path.with_name(f"second-{path.name}").write_bytes(path.read_bytes())
    with pytest.raises(InputError, match="mixes several sequences"):
        studio.open(tmp_path)


def test_poses_that_are_no_rotations_are_left_out_or_refused(studio, tmp_path):
    studio.save_plain(tmp_path, [np.zeros((4, 4)), *studio.poses[1:]])
    assert studio.is_room(studio.read(tmp_path))
    studio.save_plain(tmp_path, studio.poses + 1)
    with pytest.raises(InputError, match="no rotations"):
        studio.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "extent"),
    [
        ("sun3d_studyroom_frames/frames", [7.8, 3.4, 5.1]),
        ("replica_office_frames", [3.7, 2.7, 1.6]),
    ],
)
def test_real_captures_are_read_as_they_are(studio, shared_data, name, extent):
    scan = studio.read(shared_data / "own-scans" / name)
    assert not scan.declared.notes and np.allclose(np.ptp(scan.xyz, axis=0), extent, atol=0.1)


def test_a_capture_in_an_unknown_small_unit_keeps_its_far_readings(studio, tmp_path):
    scan = studio.read(studio.save_plain(tmp_path, stretched(studio.poses, 17), steps=3276.75))
    assert scan.declared.metres_per_unit is None
    assert studio.is_room(replace(scan, xyz=scan.xyz / 17))
