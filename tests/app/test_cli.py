import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from pruneground import Scan
from pruneground.app.saving import save_points
from pruneground.formats import read_scan

SENTENCE = "the chair closest to the window"


def test_the_demo_answers_each_sentence_rightly(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, _ = command("demo")
    assert status == 0
    lines = output.splitlines()
    best = [lines[n + 1] for n, line in enumerate(lines) if line.startswith("  id")]
    centers = [[float(word.strip(",")) for word in line.split()[3:5]] for line in best]
    assert np.allclose(centers, [[5.7, 2.7], [1.4, 4.2], [4.9, 3.85], [0.45, 0.45]], atol=0.06)
    assert sorted(p.name for p in tmp_path.rglob("*.*")) == ["answer.png", "room.ply"]


def test_json_has_one_line_for_each_sentence(command, room_file, scene, tmp_path):
    queries = tmp_path / "queries.txt"
    queries.write_text("the giraffe\n")
    status, output, errors = command("ground", room_file, SENTENCE, "--queries", queries, "--json")
    first, second = map(json.loads, output.splitlines())
    assert (status, errors) == (1, "")
    assert first == scene.ground(SENTENCE).to_dict()
    assert set(first) >= {"query", "found", "matches", "region", "description", "frame", "notes"}
    assert set(first["matches"][0]) >= {"id", "label", "score", "box", "aabb"}
    assert first["frame"] == {"up": [0, 0, 1], "metres_per_unit": 1}
    assert not second["found"] and second["matches"]


def test_pictures_and_exports_are_numbered(command, room_file, scene, tmp_path):
    options = ("--picture", tmp_path / "out.png", "--export", tmp_path / "out.ply")
    assert command("ground", room_file, SENTENCE, "the giraffe", *options)[0] == 1
    assert sorted(p.name for p in tmp_path.iterdir()) == ["out-1.ply", "out-1.png", "out-2.png"]
    expected = scene.points_of(*scene.ground(SENTENCE).meant)
    assert np.array_equal(read_scan(tmp_path / "out-1.ply").xyz, expected.xyz)
    with Image.open(tmp_path / "out-1.png") as picture:
        assert picture.format == "PNG"


def test_prune_writes_the_points_in_the_region(command, room_file, tmp_path):
    status, output, _ = command("prune", room_file, SENTENCE, "--json", "-o", tmp_path / "crop.ply")
    answer = json.loads(output)
    assert status == 0
    assert set(answer) == {"query", "found", "region", "frame", "notes"}
    offsets = np.abs(read_scan(room_file).xyz - answer["region"]["center"])
    inside = (offsets <= np.array(answer["region"]["size"]) / 2 + 1e-5).all(axis=1)
    assert len(read_scan(tmp_path / "crop.ply")) == pytest.approx(inside.sum(), abs=5)
    assert command("prune", room_file, "the giraffe")[0] == 1


def test_the_listed_objects_stand_in_for_the_scan(command, room_file, scene, tmp_path):
    listed = tmp_path / "objects.json"
    listed.write_text(command("objects", room_file, "--json")[1])
    status, output, _ = command(
        "ground", listed, SENTENCE, "--json", "--picture", tmp_path / "a.jpg"
    )
    assert status == 0
    assert json.loads(output)["matches"][0]["id"] == scene.ground(SENTENCE).meant[0].id


def test_info_describes_the_file_as_it_is(command, room_file, living_room):
    summary = json.loads(command("info", room_file, "--json")[1])
    assert (summary["points"], summary["has_colour"]) == (len(living_room[0]), True)
    assert np.allclose(summary["max"], living_room[0].xyz.max(axis=0))


def test_nan_points_in_a_file_are_left_out(command, living_room, tmp_path):
    scan, path = living_room[0], tmp_path / "holes.ply"
    xyz = scan.xyz.copy()
    xyz[::50, 1] = np.nan
    save_points(Scan(xyz, scan.rgb), path)
    answer = json.loads(command("ground", path, SENTENCE, "--json")[1])
    assert np.allclose(answer["matches"][0]["box"]["center"], [5.7, 2.7, 0.45], atol=0.05)
    assert "finite" in answer["notes"][0]
    assert json.loads(command("info", path, "--json")[1])["points"] == len(xyz)


def test_a_terminal_gets_a_progress_bar(command, room_file, tmp_path, monkeypatch):
    monkeypatch.setenv("PRUNEGROUND_CACHE", str(tmp_path))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, output, errors = command("ground", room_file, SENTENCE, "--json")
    assert "Naming objects" in errors
    assert json.loads(output)["found"]


def test_a_negative_viewpoint_is_read(command, objects_file):
    output = command(
        "ground",
        objects_file,
        "the chair farthest from me",
        "--viewpoint",
        "-1,-20,1.5,45",
        "--json",
    )[1]
    assert np.allclose(
        json.loads(output)["matches"][0]["box"]["center"][:2], [4.9, 3.85], atol=0.05
    )


def test_a_sentence_cannot_steer_the_terminal(command, objects_file):
    assert "\x1b" not in command("ground", objects_file, "the \x1b[2J chair")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ground missing.ply chair", "missing.ply: No such file"),
        ("ground empty.ply chair", "empty"),
        ("ground cut.ply chair", "cut off"),
        ("ground words.ply chair", "not a PLY"),
        ("ground words.txt chair", "x, y and z"),
        ("ground room.fbx chair", "No such file"),
        ("ground . chair", "folder holds no"),
        ("ground words.json chair", "not valid JSON"),
        ("info cut.ply", "cut off"),
        ("ground room.ply", "give a sentence"),
        ("ground room.ply chair ?", "no words"),
        ("ground room.ply chair --viewpoint 1,2", "viewpoint"),
        ("ground room.ply chair --viewpoint here", "viewpoint"),
        ("ground room.ply chair --picture nowhere/out.png", "no folder"),
        ("ground room.ply chair --picture out.docx", "must end in"),
        ("ground room.ply chair --export folder.ply", "not a regular file"),
        ("ground room.ply chair --export room.ply", "is an input"),
        ("ground room.ply chair --export link.ply", "is an input"),
        ("ground out-2.ply chair table --export out.ply", "is an input"),
        ("prune room.ply chair -o ./room.ply", "is an input"),
        ("ground objects.json chair --export out.ply", "no points"),
        ("ground room.ply chair --models .", "no models"),
        ("ground room.ply chair --colour", "No such option"),
        ("eval .", "not a data folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    command, room_file, objects_file, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    content = room_file.read_bytes()
    files = {"room.ply": content, "out-2.ply": content, "cut.ply": content[:5000], "empty.ply": b""}
    for name, data in (
        files | {f"words.{end}": b"hello" for end in ("ply", "txt", "json")}
    ).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "link.ply").hardlink_to(tmp_path / "room.ply")
    (tmp_path / "folder.ply").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    status, output, errors = command(*arguments.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "pruneground", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "ground" in run.stdout and "numpy" not in run.stderr


@pytest.mark.parametrize("tilt", [-90, -65])
def test_the_listed_objects_of_any_frame_can_be_given_back(command, living_room, tmp_path, tilt):
    turn = Rotation.from_euler("x", tilt, degrees=True)
    scan, listing = tmp_path / "room.ply", tmp_path / "objects.json"
    save_points(Scan(turn.apply(living_room[0].xyz) * 1000, living_room[0].rgb), scan)
    listing.write_text(command("objects", scan, "--json")[1])
    for source in ((scan,), (listing,), (scan, "--objects", listing)):
        answer = json.loads(command("ground", *source, SENTENCE, "--json")[1])
        box = answer["matches"][0]["box"]
        assert np.allclose(box["center"], turn.apply([5700, 2700, 450]), atol=60)
        assert box["size"][2] == pytest.approx(900, abs=50)
        assert answer["frame"]["metres_per_unit"] == 0.001


def test_up_and_unit_can_be_overridden(command, room_file):
    output = command("prune", room_file, SENTENCE, "--up", "-z", "--unit", "0.9", "--json")[1]
    assert json.loads(output)["frame"] == {"up": [0, 0, -1], "metres_per_unit": 0.9}
