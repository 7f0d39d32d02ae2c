import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pruneground import Box, Frame, InputError, Scan, Scene
from pruneground.base.models import Models
from pruneground.geometry.box import turn_about_z
from pruneground.geometry.scan import Declared
from pruneground.perception.alignment.overrides import unit_from, up_from, up_name
from pruneground.perception.alignment.walls import squared
from pruneground.perception.cleaning import cleaned
from pruneground.perception.levelling import find_frame

SENTENCE = "the chair closest to the window"
CHAIR = np.array([5.7, 2.7, 0.45])

turns = st.tuples(*[st.floats(-180, 180)] * 3).map(
    lambda angles: Rotation.from_euler("zxz", angles, degrees=True).as_matrix()
)
origins = st.tuples(*[st.floats(-6e6, 6e6)] * 3).map(np.array)


def turned(axes, *degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).as_matrix().reshape(3, 3)


def found_frame(xyz, declared=None, **options):
    return find_frame(Scan(xyz), declared or Declared(), Models.at(), **options)


def degrees_between(one, other):
    return np.degrees(np.arccos(min(one @ other, 1)))


@pytest.mark.parametrize("degrees", [0, 17, -40, 110])
def test_the_floor_and_walls_are_found(living_room, degrees):
    xyz = living_room[0].xyz @ turn_about_z(np.radians(degrees)).T + [40, -7, -1.6]
    frame = squared(Frame(), xyz)
    assert frame.origin[2] == pytest.approx(-1.6, abs=0.01)
    expected = turn_about_z(np.radians((degrees + 45) % 90 - 45))
    assert np.allclose(frame.rotation, expected, atol=0.02)


def test_a_scan_that_is_right_is_left_alone(living_room):
    frame, notes = found_frame(living_room[0].xyz @ turned("x", 1.5).T)
    assert frame.to_dict() == {"up": [0, 0, 1], "metres_per_unit": 1} and not notes


@settings(max_examples=8)
@given(turns, origins, st.sampled_from([1, 0.01, 0.001, 0.0254, 0.3048]))
def test_any_way_up_and_any_usual_unit_are_found(living_room, turn, origin, unit):
    true = Frame(origin, turn, unit)
    frame, _ = found_frame(true.to_file(living_room[0].xyz))
    assert degrees_between(frame.up, true.up) < 3.6 and frame.metres_per_unit == unit


@pytest.mark.parametrize("unit", [0.55, 1.8, 3.7, 12])
def test_an_arbitrary_unit_is_judged_from_the_furniture(living_room, unit):
    frame, notes = found_frame(living_room[0].xyz / unit)
    assert frame.metres_per_unit == pytest.approx(unit, rel=0.12) and "--unit" in notes[0]


def test_a_ceiling_is_not_taken_for_the_floor(living_room):
    ceiling = np.random.default_rng(0).uniform([0, 0, 2.5], [6.4, 4.8, 2.505], (50_000, 3))
    xyz = np.vstack([living_room[0].xyz, ceiling])
    assert found_frame(xyz)[0].up[2] == 1 and found_frame(xyz * [1, -1, -1])[0].up[2] == -1


def test_what_a_format_declares_gives_way_to_the_geometry(living_room):
    frame, notes = found_frame(living_room[0].xyz * 1000, Declared((0, 1, 0), 1))
    assert frame.to_dict() == {"up": [0, 0, 1], "metres_per_unit": 0.001}
    assert "to be z;" in notes[0] and "millimetres" in notes[1]


def test_what_the_user_says_does_not(living_room):
    frame, notes = found_frame(living_room[0].xyz, up="-Y", unit="ft")
    assert frame.to_dict() == {"up": [0, -1, 0], "metres_per_unit": 0.3048} and not notes


@pytest.mark.parametrize(
    "true",
    [
        Frame(rotation=turned("x", -90), metres_per_unit=0.001),
        Frame(np.array([5e5, 5.4e6, 300]), turned("xz", 160, 37), 3.7),
    ],
)
def test_every_output_lands_on_the_input(living_room, true):
    xyz = true.to_file(living_room[0].xyz)
    scene = Scene.from_points(xyz, living_room[0].rgb)
    result = scene.ground(SENTENCE)
    (match,) = result.meant
    box = true.box_to_room(match.box)
    assert np.allclose(box.center, CHAIR, atol=0.06) and box.rotation[2, 2] > 0.999
    assert np.allclose(np.sort(box.size), [0.48, 0.5, 0.9], atol=0.08)
    points, crop = scene.points_of(match), scene.crop(result.region)
    assert Box.around(points.xyz).to_dict() == match.aabb.to_dict()
    assert np.array_equal(crop.xyz, xyz[crop.source_rows])
    assert set(points.source_rows) < set(crop.source_rows) and len(crop) < len(xyz) / 3


def test_a_heading_turns_about_up(living_room):
    true = Frame(rotation=turned("x", -90))
    scene = Scene.from_points(true.to_file(living_room[0].xyz), living_room[0].rgb)
    for heading, x in ((90, 4.1), (-90, 5.7)):
        speaker = (*true.to_file(np.array([4.9, 2.7, 1.5])), heading)
        match = scene.ground("the chair on my left", viewpoint=speaker).matches[0]
        assert true.to_room(match.box.center)[0] == pytest.approx(x, abs=0.1)


@pytest.mark.parametrize("scale", [1, 1000, 0.01])
def test_only_strays_and_invalid_points_are_dropped(living_room, scale):
    room, random = np.add(living_room[0].xyz, [5e5, 5e6, 0]), np.random.default_rng(0)
    far = room.mean(axis=0) + Rotation.random(3000, random).apply([1, 0, 0]) * 80
    xyz = np.vstack([room, far, np.zeros((20_000, 3)), [[np.nan, 0, 0], [np.inf, 0, 1e300]]])
    kept, notes = cleaned(Scan(xyz * scale))
    assert np.array_equal(kept.source_rows, np.arange(len(room)))
    assert notes[0].endswith(": 2.") and notes[1].endswith(": 23,000.")


def test_noise_beyond_the_walls_does_not_move_the_corners(living_room):
    haze = np.random.default_rng(0).uniform([-3, -3, -2], [9, 8, 5], (2500, 3))
    room = Scene.from_points(np.vstack([living_room[0].xyz, haze])).prepared.room
    assert (room.size < np.add([6.4, 4.8, 2.5], 0.85)).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (0, 0, 0), (5, 0, 0), (5, 4, 0)])
@pytest.mark.parametrize("count", [1, 5000])
def test_points_that_are_no_room_still_give_an_answer(shape, count):
    xyz = np.random.default_rng(0).random((count, 3)) * shape
    assert not Scene.from_points(xyz).ground("the piano").found


@given(turns)
def test_a_note_names_up_as_the_option_reads_it(turn):
    assert np.allclose(up_from(up_name(turn[2])), turn[2], atol=0.002)


def test_overrides_are_read_as_people_type_them():
    assert [unit_from(u) for u in ("MM", "meters", "inch", "0.27")] == [0.001, 1, 0.0254, 0.27]
    assert up_from("+z").tolist() == up_from("0, 0, 2").tolist() == [0, 0, 1]
    for read, bad in ((up_from, "w"), (up_from, "0,0,0"), (unit_from, "yard"), (unit_from, "nan")):
        with pytest.raises(InputError, match=bad):
            read(bad)


@pytest.mark.parametrize("size", [(70, 2, 1), (5, 4, 2.5), (1, 1, 1)])
def test_points_that_show_no_surfaces_are_left_as_they_are(size):
    xyz = np.random.default_rng(0).uniform(0, size, (5000, 3))
    assert Scene.from_points(xyz).prepared.frame.to_dict() == Frame().to_dict()
