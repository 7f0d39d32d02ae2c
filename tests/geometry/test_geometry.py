import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pruneground import Box, Frame, InputError, Region, Scan
from pruneground.geometry.box import iou, turn_about_z
from pruneground.geometry.surface import thin
from pruneground.geometry.voxels import fill_faces

vectors = st.tuples(*[st.floats(-20, 20)] * 3).map(np.array)
sizes = st.tuples(*[st.floats(0.1, 8)] * 3).map(np.array)
turns = st.floats(-4, 4).map(turn_about_z)


@given(vectors, turns, st.sampled_from([1, 0.001, 0.0254]), vectors, sizes, turns)
def test_a_box_maps_between_frames_as_its_corners_do(origin, rotation, unit, center, size, turn):
    frame, box = Frame(origin, rotation, unit), Box(center, size, turn)
    in_file = frame.box_to_file(box)
    assert np.allclose(in_file.corners(), frame.to_file(box.corners()))
    assert np.allclose(frame.box_to_room(in_file).corners(), box.corners())


@given(vectors, vectors, sizes)
def test_a_region_is_a_metre_wide_full_height_and_inside_the_room(one, other, room_size):
    room = Box(np.array([1.0, -2, 1]), room_size)
    region = Region.over(np.minimum(one, other), np.maximum(one, other), room)
    assert (region.size[:2] >= 1).all()
    assert (region.center[2], region.size[2]) == (1, room_size[2])
    overhang = np.maximum(region.high - room.high, room.low - region.low)[:2]
    assert (overhang <= np.maximum(1 - room_size[:2], 0) / 2 + 1e-9).all()


def test_iou_of_half_shifted_cubes_is_a_third():
    low, high, shift = np.zeros(3), np.ones(3), np.array([0.5, 0, 0])
    assert iou(low, high, low + shift, high + shift) == pytest.approx(1 / 3)
    assert iou(low, high, low + 2, high + 2) == 0


def test_an_upright_box_turns_with_its_points():
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (3000, 3)) * [2, 0.5, 1]
    box = Box.upright_around(points @ turn_about_z(np.radians(30)).T + 5)
    assert np.allclose(box.size, [2, 0.5, 1], atol=0.02)
    assert np.allclose(box.rotation, turn_about_z(np.radians(30)))
    assert np.allclose(box.center, 5, atol=0.01)


@pytest.mark.parametrize(
    "rgb", [[[255, 128, 0]], [[1.0, 0.502, 0]], [[65535, 32896, 0]], [[255.0, 128, 0]]]
)
def test_colours_are_read_at_any_usual_scale(rgb):
    assert Scan.from_arrays([[0, 0, 0]], rgb).rgb.tolist() == [[255, 128, 0]]


@pytest.mark.parametrize(
    "arrays",
    [
        ([[0, 0]],),
        ([["a", "b", "c"]],),
        ([[0, 0, 0], [1]],),
        ([[np.nan, 0, 0]],),
        (np.zeros((0, 3)),),
        ([[0, 0, 0]], [[1, 2, 3], [1, 2, 3]]),
        ([[0, 0, 0]], None, [[0, 0, 1]]),
    ],
)
def test_bad_arrays_are_refused(arrays):
    with pytest.raises(InputError):
        Scan.from_arrays(*arrays)


def test_selecting_points_keeps_only_whole_faces():
    square = Scan.from_arrays(
        [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], None, [[0, 1, 2], [0, 2, 3]]
    )
    assert square.select(np.array([True, False, True, True])).faces.tolist() == [[0, 1, 2]]


def test_large_faces_are_filled_by_area():
    filled = fill_faces(
        Scan.from_arrays([[0, 0, 0], [2, 0, 0], [0, 1, 0]], None, [[0, 1, 2]]), 0.02
    )
    assert len(filled) == pytest.approx(1 / 0.02**2, abs=5)
    assert (filled.xyz @ [0.5, 1, 0] <= 1 + 1e-9).all()


@given(turns, st.floats(0, 1.5))
def test_normals_are_those_of_the_plane(turn, tilt):
    axes = turn @ turn_about_z(tilt)[[2, 0, 1]][:, [2, 0, 1]]
    grid = np.mgrid[:12, :12].reshape(2, -1).T * 0.05
    assert np.allclose(np.abs(thin(Scan(grid @ axes[:, :2].T)).normals @ axes[:, 2]), 1, atol=1e-3)
