import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pruneground
from pruneground import InputError, Scene
from pruneground.geometry.box import turn_about_z

BED = {"label": "bed", "center": [1, 2, 0.3], "size": [2, 1, 0.6]}
ANGLE = np.radians(30)
COS, SIN = np.cos(ANGLE / 2), np.sin(ANGLE / 2)


def only(entry, **options):
    (match,) = Scene.from_objects([BED | entry], **options).objects
    return match


@pytest.mark.parametrize(
    "turn",
    [
        {"yaw": ANGLE},
        {"Yaw": 30},
        {"heading": ANGLE},
        {"heading_deg": "30"},
        {"yaw": "30\N{DEGREE SIGN}"},
        {"rotation": ANGLE},
        {"quaternion": [0, 0, SIN, COS]},
        {"quaternion": [COS, 0, 0, SIN]},
        {"orientation": {"w": COS, "x": 0, "y": 0, "z": SIN}},
        {"rotation": [COS, 0, 0, SIN], "roll": 0},
        {"orientation": turn_about_z(ANGLE).tolist()},
    ],
)
def test_each_way_of_stating_a_turn_gives_the_same_box(turn):
    assert np.allclose(only(turn).box.rotation, turn_about_z(ANGLE))


def test_a_list_is_in_degrees_if_any_angle_must_be():
    small, _ = Scene.from_objects([BED | {"yaw": 3}, BED | {"yaw": 90}]).objects
    assert np.allclose(small.box.rotation, turn_about_z(np.radians(3)))


@pytest.mark.parametrize("turn", [{"yaw": ANGLE}, {"quaternion": [COS, 0, SIN, 0]}])
def test_a_turn_is_about_the_files_up(turn):
    corners = only(turn | {"size": [2, 0.6, 1]}, up="y").box.corners()
    straight = only({"size": [2, 0.6, 1]}, up="y").box.corners() - BED["center"]
    expected = Rotation.from_euler("y", ANGLE).apply(straight) + BED["center"]
    assert np.linalg.norm(corners[:, None] - expected, axis=2).min(axis=1).max() < 1e-6


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"quaternion": [0.5, 0.5, 0.5, 0.5]}, "order of the quaternions"),
        ({"euler": [0, 0, 1]}, '"euler" cannot be read'),
        ({"orientation": [0, 0, 1]}, "a quaternion or one angle"),
        ({"yaw": "north"}, '"yaw" must be a number'),
        ({"confidence": 250}, "up to 100"),
        ({"color": "plaid"}, "#ff0000"),
    ],
)
def test_what_is_unclear_is_refused(entry, cause):
    with pytest.raises(InputError, match=cause):
        only(entry)


@pytest.mark.parametrize("colour", ["#ff0000", "#F00", "red", "rgb(255, 0, 0)", [255, 0, 0, 255]])
def test_colours_as_people_write_them(colour):
    assert only({"color": colour}).item.rgb.tolist() == [255, 0, 0]


def test_confidence_may_be_in_percent():
    entries = [BED | {"confidence": value} for value in (97, 0.5)] + [BED]
    assert [m.score for m in Scene.from_objects(entries).objects] == [0.97, 0.005, 1]
    assert only({"score": "40%"}).score == 0.4


def test_keys_that_are_not_read_are_named():
    notes = Scene.from_objects([BED | {"mass": 40, "class": 3}]).ground("the bed").notes
    assert "The objects' other keys were not read: class, mass." in notes


@pytest.fixture
def listed(command, room_file):
    return json.loads(command("objects", room_file, "--json")[1])


def with_list(room_file, entries, folder):
    (path := folder / "objects.json").write_text(json.dumps(entries))
    return pruneground.load(room_file, objects=path)


def test_a_scans_own_list_changes_no_answer(scene, room_file, listed, tmp_path):
    again = with_list(room_file, listed, tmp_path)
    for sentence in ("the chair facing the window", "the round table", "the box", "all the chairs"):
        assert again.ground(sentence).to_dict() == scene.ground(sentence).to_dict()


def test_edits_to_that_list_are_obeyed(room_file, listed, tmp_path):
    entries = [entry for entry in listed if entry["label"] != "couch"]
    plant = next(entry for entry in entries if entry["label"] == "plant")
    plant["label"] = "bonsai"
    entries.append({"id": "new", "label": "safe", "center": [3, 2, 0.2], "size": [0.4] * 3})
    scene = with_list(room_file, entries, tmp_path)
    assert {match.id for match in scene.objects} == {entry["id"] for entry in entries}
    assert scene.ground("the bonsai").meant[0].id == plant["id"]
    assert scene.ground("the safe").meant[0].id == "new"
    assert not scene.ground("the couch").found
