"""Scans that are no ordinary room."""

import numpy as np
import pytest

from pruneground import InputError, Scan, Scene
from pruneground.base.models import Models
from pruneground.geometry.box import TRIANGLES, Box
from pruneground.geometry.scan import Declared
from pruneground.perception.cleaning import even_sample, filled
from pruneground.perception.levelling import find_frame
from pruneground.research.synthetic.rooms import Piece, Room

CHAIR = np.array([5.7, 2.7, 0.45])
SENTENCE = "the chair closest to the window"


@pytest.fixture(scope="module")
def room(living_room):
    return living_room[0].xyz[::2]


def block(low, high, count):
    return even_sample(
        Scan(Box.between(np.array(low), np.array(high)).corners(), faces=TRIANGLES), count
    )


def frame_of(xyz, declared=None):
    return find_frame(Scan(xyz), declared or Declared(), Models.at())[0].to_dict()


def test_floor_that_was_never_seen_parts_no_room(room):
    unseen = np.hypot(room[:, 0] - 3.2, room[:, 1] - 2) < 2
    assert len(Scene.from_points(room[~unseen]).building.rooms) == 1


@pytest.mark.parametrize(("bottom", "top", "rooms"), [(0, 2.5, 2), (0.3, 2, 1), (0, 1.6, 1)])
def test_a_wall_parts_rooms_but_a_stall_or_a_screen_does_not(bottom, top, rooms):
    pieces = [Piece("chair", (x, 0.5, 0)) for x in (1, 5)]
    hall = Room((6, 4, 2.5), pieces).scan(spacing=0.035)[0].xyz
    xyz = np.vstack([hall, block([3.5, 0, bottom], [3.53, 3.1, top], 15_000)])
    assert len(Scene.from_points(xyz, up="z", unit="m").building.rooms) == rooms


def test_a_warehouse_stays_in_metres():
    pallets = [
        block([x, y, 0], [x + 1.2, y + 1, 2.6], 800) for x in range(3, 26, 2) for y in (4, 9, 14)
    ]
    xyz = np.vstack([block([0, 0, 0], [30, 20, 9], 70_000), *pallets])
    assert frame_of(xyz) == {"up": [0, 0, 1], "metres_per_unit": 1}


def test_a_scan_without_a_floor_keeps_its_scale(room):
    assert frame_of(room[room[:, 2] > 0.3]) == {"up": [0, 0, 1], "metres_per_unit": 1}


def test_a_declared_up_stands_unless_the_furniture_says_otherwise():
    slab = block([0, 0, 0], [5, 0.4, 4], 60_000)
    assert frame_of(slab, Declared((0, 1, 0), 1)) == {"up": [0, 1, 0], "metres_per_unit": 1}


def test_a_distant_room_is_kept_or_refused_but_never_dropped(room):
    scene = Scene.from_points(np.vstack([room, np.add(room[::3], [200, 0, 0])]))
    assert len(scene.building.rooms) == 2 and len(scene.ground("all the couches").meant) == 2
    with pytest.raises(InputError, match="spans 406 m"):
        Scene.from_points(np.vstack([room, np.add(room, [400, 0, 0])]))


@pytest.mark.parametrize("unit", [None, "m"])
def test_terrain_past_the_limit_is_refused(unit):
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 100_000))
    with pytest.raises(InputError, match="spans 1,000 m"):
        Scene.from_points(np.c_[x, y, 5 * np.sin(x / 40)], unit=unit)


def test_degrees_and_rounded_coordinates_are_refused_with_the_cause(room):
    with pytest.raises(InputError, match="degrees of longitude"):
        Scene.from_points(room / [75_000, 111_000, 1] + [8.5, 47.3, 400])
    with pytest.raises(InputError, match=r"y is rounded to steps of 0\.5"):
        Scene.from_points(np.add(room, [465_000, 5_248_000, 400]).astype(np.float32))


def test_a_reflection_is_left_out_but_a_twin_room_is_not(room):
    twin = room * [-1, 1, 1] + [12.85, 0, 0]
    scene = Scene.from_points(np.vstack([room, twin[np.abs(twin[:, 1] - 3) < 1.2]]))
    assert all(match.box.center[0] < 6.5 for match in scene.objects)
    assert np.allclose(scene.ground(SENTENCE).meant[0].box.center, CHAIR, atol=0.1)
    assert len(Scene.from_points(np.vstack([room, twin])).building.rooms) == 2


def test_a_vast_face_is_sampled_only_near_what_stands_on_it():
    ground = np.array([[0, 0, 0], [200, 0, 0], [200, 200, 0], [0, 200, 0], [100, 70, 0.5]])
    xyz = filled(Scan(ground, faces=np.array([[0, 1, 2], [0, 2, 3]])), 1).xyz
    around = (np.abs(xyz[:, :2] - [100, 70]) < 3).all(axis=1)
    assert len(xyz) < 2_000_000 and around.sum() == pytest.approx(36 / 0.02**2, rel=0.02)
