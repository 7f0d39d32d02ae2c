import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pruneground
from pruneground import Scan, Scene
from pruneground.app.saving import save_points
from pruneground.base.models import Models
from pruneground.formats.objects_json import fields_of
from pruneground.geometry.box import iou
from pruneground.geometry.scan import Declared
from pruneground.perception.levelling import find_frame
from pruneground.research.synthetic.rooms import Piece, Room

RED, DARK = (180, 45, 40), (50, 52, 58)
SIZE, PITCH, STOREY = (4.5, 4.0, 2.5), 4.62, 2.8
ROOMS = {
    (0, 0): [Piece("bed", (1.2, 1.1, 0)), Piece("nightstand", (2.5, 0.25, 0))],
    (1, 0): [
        Piece("plant", (0.4, 0.4, 0)),
        Piece("plant", (2.4, 2.2, 0)),
        Piece("couch", (2.6, 3.53, 0), 180, (70, 100, 140)),
    ],
    (2, 0): [
        Piece("table", (2.2, 2.0, 0)),
        Piece("chair", (2.2, 1.2, 0), 0, DARK),
        Piece("chair", (2.2, 2.8, 0), 180, DARK),
    ],
    (0, 1): [Piece("desk", (2.2, 0.4, 0)), Piece("chair", (2.2, 1.1, 0), 180, RED)],
    (1, 1): [Piece("bookshelf", (2.0, 0.18, 0)), Piece("armchair", (3.2, 2.5, 0), 90)],
}


def at(room, x, y, z):
    return np.array([room[0] * PITCH + x, y, room[1] * STOREY + z])


@pytest.fixture(scope="module")
def house():
    """Three rooms with doorways between them, ceilings, and two more rooms upstairs."""
    parts = []
    for room, pieces in ROOMS.items():
        scan = Room(SIZE, pieces).scan(spacing=0.03)[0]
        x, y, z = scan.xyz.T
        is_doorway = (np.abs(x - 2.25) > 2.2) & (np.abs(y - 2) < 0.45) & (z > 0.02) & (z < 2.05)
        ceiling = np.random.default_rng(0).uniform([0, 0, 2.5], [4.5, 4, 2.502], (15_000, 3))
        xyz = np.vstack([scan.xyz[~is_doorway], ceiling]) + at(room, 0, 0, 0)
        parts.append((xyz, np.vstack([scan.rgb[~is_doorway], np.full((15_000, 3), 230, "u1")])))
    return Scan(*map(np.concatenate, zip(*parts, strict=True)))


@pytest.fixture(scope="module")
def house_file(house, tmp_path_factory):
    save_points(house, path := tmp_path_factory.mktemp("house") / "house.ply")
    return path


@pytest.fixture(scope="module")
def home(house_file):
    return pruneground.load(house_file)


def test_each_room_has_its_own_walls_and_floor(home):
    boxes = [room.frame.box_to_file(room.room) for room in home.building.rooms]
    for room in ROOMS:
        (box,) = (box for box in boxes if box.contains(at(room, 2, 2, 1)[None]))
        assert np.allclose(box.low[:2], at(room, 0, 0, 0)[:2], atol=0.2)
        assert np.allclose(box.size, SIZE, atol=0.3)
    floors = sorted(room.frame.origin[2] for room in home.building.rooms)
    assert np.allclose(floors, [0, 0, 0, STOREY, STOREY], atol=0.02)


@pytest.mark.parametrize(
    ("sentence", "place"),
    [
        ("the bed", at((0, 0), 1.2, 1.1, 0.4)),
        ("the plant in the corner", at((1, 0), 0.4, 0.4, 0.5)),
        ("the plant in the middle of the room", at((1, 0), 2.4, 2.2, 0.5)),
        ("the red chair", at((0, 1), 2.2, 1.1, 0.45)),
        ("the chair at the desk", at((0, 1), 2.2, 1.1, 0.45)),
    ],
)
def test_a_sentence_finds_its_room(home, sentence, place):
    result = home.ground(sentence)
    assert np.allclose(result.meant[0].box.center, place, atol=0.25)
    assert np.ptp(home.crop(result.region).xyz[:, 2]) < 2.75
    assert home.prune(sentence).to_dict() == result.region.to_dict()


def test_the_speakers_own_room_comes_first(home):
    for room in ((2, 0), (0, 1)):
        (match,) = home.ground("the chair", viewpoint=at(room, 1, 2, 1.5)).meant
        assert np.allclose(match.box.center, at(room, 2.2, 2, 0.45), atol=1)
    assert home.ground("the bed", viewpoint=at((2, 0), 1, 2, 1.5)).found


def test_all_means_in_every_room(home):
    assert len(home.ground("all the plants").meant) == 2
    result = home.ground("all the chairs")
    assert {round(match.box.center[2] / STOREY) for match in result.meant} == {0, 1}
    assert all(result.region.contains(match.box.center[None]) for match in result.meant)
    assert home.picture(result).width > 1000


def test_a_cached_building_is_the_same_and_ids_are_unique(home, house_file):
    cached = pruneground.load(house_file)
    one, other = (scene.ground("the red chair") for scene in (home, cached))
    assert one.to_dict() == other.to_dict()
    assert np.array_equal(home.points_of(*one.meant).xyz, cached.points_of(*other.meant).xyz)
    assert len({m.id for m in home.objects}) == len({m.box.center.tobytes() for m in home.objects})


def test_given_boxes_are_put_into_their_rooms(house_file, tmp_path):
    entries = [
        fields_of(f"{room} {n}", piece.label, piece.box, 1, None)
        | {"center": at(room, *piece.box.center).tolist()}
        for room, pieces in ROOMS.items()
        for n, piece in enumerate(pieces)
    ]
    (path := tmp_path / "objects.json").write_text(json.dumps(entries))
    scene = pruneground.load(house_file, objects=path)
    assert scene.ground("the plant in the corner").meant[0].id == "(1, 0) 0"
    assert scene.ground("the chair by the desk").meant[0].id == "(0, 1) 1"


def test_one_room_turns_the_division_off(living_room):
    xyz = np.vstack([living_room[0].xyz[::3] + np.array([x, 0, 0]) for x in (0, 6.5)])
    assert len(Scene.from_points(xyz).building.rooms) == 2
    assert len(Scene.from_points(xyz, one_room=True).building.rooms) == 1


def test_an_object_on_a_seam_is_found_once_and_whole():
    # Two tiles meet at x = 9.
    pieces = [
        Piece("couch", (9, 0.5, 0), 0, (70, 100, 140)),
        Piece("table", (9.05, 2.6, 0), size=(4, 0.9, 0.75)),
        *(Piece("chair", (x, 4.2, 0), 180, DARK) for x in (7.8, 9, 10.2)),
    ]
    scan = Room((18, 5, 2.5), pieces).scan(spacing=0.03)[0]
    objects = Scene.from_points(scan.xyz, scan.rgb).objects
    for piece in pieces:
        overlaps = [iou(m.aabb.low, m.aabb.high, piece.box.low, piece.box.high) for m in objects]
        assert sum(overlap > 0.4 for overlap in overlaps) == 1 and max(overlaps) > 0.8


@pytest.mark.parametrize(
    ("sentence", "meant"),
    [
        ("the chair next to the piano", "17 11"),
        ("the chair farthest from the door", "39 29"),
        ("the red chair", "5 20"),
    ],
)
def test_a_hall_of_boxes_is_searched_as_a_whole(sentence, meant):
    def box(name, label, x, y, rgb=DARK):
        return {
            "id": name,
            "label": label,
            "center": [x, y, 0.45],
            "size": [0.5, 0.5, 0.9],
            "rgb": rgb,
        }

    chairs = [
        box(f"{x} {y}", "chair", 2 * x, 2 * y, RED if (x, y) == (5, 20) else DARK)
        for x, y in np.ndindex(40, 30)
    ]
    scene = Scene.from_objects([*chairs, box("p", "piano", 34.6, 22), box("d", "door", -1, -1)])
    assert scene.ground(sentence).meant[0].id == meant
    assert len(scene.ground("all the chairs").meant) == len(chairs)


@pytest.mark.parametrize("tilt", [0, 20])
def test_a_wide_floor_gets_its_up_within_a_tenth_of_a_degree(living_room, tilt):
    room, turn = living_room[0].xyz[::20], Rotation.from_euler("xz", [tilt, 37], degrees=True)
    step = np.ptp(room, axis=0) + 0.3
    xyz = np.concatenate([room + step * [x, y, 0] for x in range(9) for y in range(11)])
    frame, _ = find_frame(Scan(turn.apply(xyz)), Declared(), Models.at())
    assert frame.up == pytest.approx(turn.apply([0, 0, 1]), abs=np.radians(0.1))
    assert frame.metres_per_unit == 1


def test_an_anchor_through_an_open_doorway_counts(home):
    result = home.ground("the plant closest to the bed")
    assert np.allclose(result.meant[0].box.center, at((1, 0), 0.4, 0.4, 0.5), atol=0.25)
    result = home.ground("the plant closest to the table")
    assert np.allclose(result.meant[0].box.center, at((1, 0), 2.4, 2.2, 0.5), atol=0.25)
    (anchor,) = result.meant[0].anchors
    assert np.allclose(anchor.box.center[:2], at((2, 0), 2.2, 2, 0)[:2], atol=0.25)
    assert not any("recognised" in note for note in result.notes)
