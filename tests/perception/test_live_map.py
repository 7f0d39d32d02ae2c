"""A simulated camera in a small generated room, whose furniture moves."""

import json
import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pruneground
from pruneground import InputError, Scene
from pruneground.formats.posed import Posed, fused_scan
from pruneground.geometry.fusion.voxel_map import VoxelMap
from pruneground.perception.live import stored, updating
from pruneground.research.synthetic.rooms import Piece, Room
from pruneground.research.synthetic.walks import Sensor

HERE, THERE, STOPS = (1.0, 1.0), (3.6, 1.0), np.array([[2.3, 2, 0], [2.3, 0.7, 0]])


@cache
def world(*chairs):
    fixed = [Piece("couch", (1.4, 3.1, 0)), Piece("plant", (4, 3.1, 0))]
    moving = [Piece("chair", (*place, 0), rgb=(200, 30, 30)) for place in chairs]
    return Room((4.6, 3.7, 2.3), [*fixed, *moving]).scan(spacing=0.025)[0]


def look(scene, scan, *places):
    sensor = Sensor(scan, (240, 180), error=0.01)
    for stop in STOPS.repeat(2, axis=0):
        for place in places:
            scene.add_frame(*sensor.shot(stop, (*place, 0.5)))


def chairs(scene):
    return {m.id: m.box.center[:2].round(1) for m in scene.objects if m.label == "chair"}


def is_at(match, place):
    return np.allclose(match.box.center[:2], place, atol=0.15)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    scene, sensor = Scene.empty(up="z"), Sensor(world(HERE), (240, 180), error=0.01)
    for shot in (own for stop in STOPS for own in sensor.look_around(stop, 12)):
        scene.add_frame(*shot)
    scene.save(path := tmp_path_factory.mktemp("maps") / "home.pgmap")
    return path, [match.to_dict() for match in scene.objects]


@pytest.fixture
def live(saved):
    return pruneground.load(saved[0])


def test_a_saved_map_has_what_the_frames_showed(saved, live):
    for before, after in zip(saved[1], live.objects, strict=True):
        assert before | {"goal": None} == after.to_dict() | {"goal": None}
    assert is_at(live.ground("the chair").meant[0], HERE)
    assert is_at(live.ground("the couch").meant[0], (1.4, 3.1))


@pytest.mark.parametrize("order", [[(HERE, THERE)], [(HERE,), (THERE,)], [(THERE,), (HERE,)]])
def test_a_moved_chair_keeps_its_id_and_leaves_no_ghost(live, order):
    before, (chair,) = live.ground("the couch").meant[0], chairs(live)
    for places in order:
        look(live, world(THERE), *places)
        live.ground("the chair")
    (match,) = live.ground("all the chairs").meant
    assert match.id == chair and is_at(match, THERE)
    assert live.ground("the couch").meant[0].id == before.id
    assert before.box.contains(live.points_of(before).xyz, 0.03).all()


def test_a_second_chair_gets_a_new_id_and_one_that_is_taken_away_is_not_found(live):
    (first,) = chairs(live)
    look(live, world(HERE, THERE), HERE, THERE)
    assert len(both := chairs(live)) == 2 and np.allclose(both[first], HERE, atol=0.15)
    look(live, world(), HERE, THERE)
    assert not live.ground("the chair").found


def test_only_what_changed_is_perceived_again(live, monkeypatch):
    monkeypatch.setattr(updating, "detect", None)
    before = live.building
    look(live, world(HERE), HERE)
    live.ground("the chair")
    look(live, world(HERE), HERE)
    assert (settled := live.building) is live.building
    look(live, world(HERE), HERE)
    assert live.building is settled
    look(live, world(), HERE)
    assert live.building is not before and not chairs(live)


def test_corrections_outlast_updates_saving_and_new_models(live, tmp_path, monkeypatch):
    (chair,), plant = chairs(live), live.ground("the plant").meant[0]
    live.rename(chair, "Grandma's seat")
    live.forget(plant.id)
    look(live, world(THERE), HERE, THERE)
    with monkeypatch.context() as patch:
        patch.setattr(type(live._models), "perception_version", property(lambda _: "older"))
        live.save(tmp_path / "a.pgmap")
    again = pruneground.load(tmp_path / "a.pgmap")
    assert again.last_building is not again.building  # it was perceived anew
    for scene in (live, again):
        result = scene.ground("grandma's seat")
        assert result.meant[0].id == chair and is_at(result.meant[0], THERE) and not result.ignored
        assert not scene.ground("the plant").found
        beside = scene.ground("the couch far from Grandma\N{RIGHT SINGLE QUOTATION MARK}s seat")
        assert beside.matches[0].anchors[0].id == chair
    again.rename(str(plant.id), "fern")
    assert is_at(again.ground("the fern").meant[0], (4, 3.1))


def test_a_small_thing_takes_its_name_along():
    def table(*places):
        plants = (Piece("plant", (x, 2.5, 0.75), size=(0.16, 0.16, 0.25)) for x in places)
        scan = Room((4.6, 3.7, 2.3), [Piece("table", (2.3, 2.5, 0)), *plants]).scan(spacing=0.02)[0]
        sensor = Sensor(scan, (320, 240))
        for stop in [(2.3, 1.3, 0), (3.6, 2, 0), (1, 2, 0)] * 2:
            scene.add_frame(*sensor.shot(stop, (2.3, 2.5, 0.5)))
        return scene.ground("Grandma's vase").meant

    scene = Scene.empty(up="z")
    table(2)
    scene.rename(scene.ground("the thing on the table").matches[0].id, "Grandma's vase")
    assert is_at(table(2.65)[0], (2.65, 2.5)) and not table()


def test_sentences_are_answered_and_frames_taken_while_it_perceives(live, monkeypatch):
    busy, may_go_on, building = threading.Event(), threading.Event(), updating.Update.building
    monkeypatch.setattr(
        updating.Update,
        "building",
        lambda own: busy.set() or (may_go_on.wait(60) and building(own)),
    )
    look(live, world(THERE), HERE, THERE)
    (thread := threading.Thread(target=live.ground, args=["the chair"])).start()
    assert busy.wait(60) and is_at(live.ground("the chair").meant[0], HERE)
    look(live, world(THERE), THERE)
    may_go_on.set()
    thread.join()
    assert is_at(live.ground("the chair").meant[0], THERE)


def test_an_interrupted_update_loses_nothing(live, monkeypatch):
    look(live, world(THERE), HERE, THERE)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(updating.Update, "building", lambda _: 1 / 0)
        live.ground("the chair")
    (match,) = live.ground("all the chairs").meant
    assert is_at(match, THERE)


def test_a_finished_scan_takes_frames_in_its_own_unit():
    scene = Scene.from_points(world(HERE).xyz * 100, world(HERE).rgb, up="z", unit="cm")
    chair, sensor = scene.ground("the chair").meant[0], Sensor(world(THERE), (240, 180), error=0)
    for shot in (sensor.shot(stop, (*own, 0.5)) for stop in [*STOPS] * 2 for own in (HERE, THERE)):
        shot.pose[:3, 3] *= 100
        scene.add_frame(*shot)
    (moved,) = scene.ground("all the chairs").meant
    assert moved.id == chair.id and np.allclose(moved.box.center[:2], [360, 100], atol=15)


def sweep(scan, place):
    """What a lidar of 32 rings sees: in each direction, the nearest point."""
    sensor, clouds = Sensor(scan, (200, 400), error=0), []
    for angle in np.radians(np.arange(0, 360, 22.5)):
        shot = sensor.shot(place, place + np.array([np.cos(angle), np.sin(angle), 1]))
        shot.depth[np.arange(400) % 12 > 0] = 0
        xyz = Posed.of_frame(*shot).points.xyz
        clouds.append(xyz @ shot.pose[:3, :3].T)
    pose = np.eye(4)
    pose[:3, 3] = shot.pose[:3, 3]
    return Posed.of_cloud(np.concatenate(clouds), None, pose)


def test_a_lidar_clears_a_chair_and_wears_no_floor_away():
    voxels = VoxelMap()
    voxels.add(world(HERE), 48)
    for place in (*STOPS, *STOPS, *STOPS + 0.3, *STOPS + 0.3):
        sweep(world(), place).fuse_into(voxels)

    def counts(xyz):
        is_near = np.abs(xyz[:, :2] - HERE).max(axis=1) < 0.3
        cells = np.unique(xyz[np.abs(xyz[:, 2]) < 0.02, :2] // 0.05, axis=0)
        return np.array([(is_near & (xyz[:, 2] > 0.3)).sum(), len(cells)])

    chair, floor = counts(fused_scan(voxels).xyz) / counts(world(HERE).xyz)
    assert chair < 0.1 and floor > 0.98


def test_a_shaky_wall_stays_thin_and_the_map_stops_growing():
    voxels, sensor, sizes = VoxelMap(), Sensor(world(), (80, 60)), []
    shot = Sensor(world(), (160, 120), error=0).shot(np.array([2.3, 1.5, 0]), (2.3, 0, 1.5))
    for count in (40, 360):
        for _ in range(count):
            Posed.of_frame(*shot[:3], sensor.disturbed(shot.pose)).fuse_into(voxels)
        voxels.refresh()
        wall = voxels.points(np.flatnonzero(voxels.shown)).xyz
        sizes.append(len(wall))
    # Of the readings, 95% lie within 23 mm.
    assert np.quantile(np.abs(wall[:, 1]), 0.95) < 0.015 and sizes[1] < 1.1 * sizes[0]


def test_an_empty_map_answers_and_saves(tmp_path):
    (scene := Scene.empty()).save(tmp_path / "a.pgmap")
    scene.add_frame(None, np.zeros((30, 40), np.uint16), (40, 40, 20, 15), np.eye(4))
    for own in (scene, pruneground.load(tmp_path / "a.pgmap")):
        assert not own.objects and not own.ground("an empty spot on the table").found
        assert own.graph()["objects"] == []
    with pytest.raises(InputError, match="still empty"):
        scene.picture(scene.ground("the chair"))


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (np.eye(3), "4x4"),
        ((np.eye(4) + np.eye(4, k=3)).T, "on the right"),
        (np.diag([2, 2, 2, 1]), "scaled"),
        (np.diag([1, -1, 1, 1]), "mirrored"),
        (np.full((4, 4), np.nan), "4x4"),
        (np.eye(4) + 1e6 * np.eye(4, k=3), "80 km"),
    ],
)
def test_a_bad_pose_is_refused_and_changes_nothing(live, pose, cause):
    before = live.building
    with pytest.raises(InputError, match=cause):
        live.add_frame(None, np.full((30, 40), 900, np.uint16), (40, 40, 20, 15), pose)
    assert live.building is before


def test_bad_corrections_and_damaged_maps_are_refused(saved, live, tmp_path):
    for identifier, label, cause in (
        (10**7, "a", "no object"),
        (0, " ", "label"),
        (0, "a\0", "label"),
    ):
        with pytest.raises(InputError, match=cause):
            live.rename(identifier, label)
    content, path = saved[0].read_bytes(), tmp_path / "a.pgmap"
    damaged = {
        content[:-9]: "cut off",
        content[:5000] + bytes(9) + content[5009:]: "damaged|cut off",
        content.replace(b"map 1", b"map %d" % (stored.FORMAT + 1), 1): "newer",
        b"ply\n": "not a map",
    }
    for own, cause in damaged.items():
        path.write_bytes(own)
        with pytest.raises(InputError, match=cause):
            pruneground.load(path)


def test_a_list_of_boxes_is_corrected_and_saved_but_takes_no_frames(
    objects_file, command, tmp_path
):
    couch, path = pruneground.load(objects_file).ground("the couch").meant[0], tmp_path / "a.pgmap"
    assert command("map", objects_file, "-o", path, "--rename", f"{couch.id}=dog bed")[0] == 0
    assert "may hold corrections" in command("map", objects_file, "-o", path)[2]
    assert pruneground.load(path).ground("the dog bed").meant[0].id == couch.id
    assert command("map", path, "-o", path, "--forget", couch.id)[0] == 0
    assert couch.id not in [match.id for match in pruneground.load(path).objects]
    with pytest.raises(InputError, match="list"):
        pruneground.load(path).add_scan(np.ones((9, 3)))


def test_a_map_of_format_1_opens_whole():
    scene = pruneground.load(Path(__file__).with_name("format-1.pgmap"))
    assert is_at(scene.ground("Grandma's chair").meant[0], HERE)
    assert scene.ground("Grandma's chair").meant[0].id == 1 and not scene.ground("the plant").found


def test_a_place_that_was_only_glimpsed_is_drawn_anew_once_it_is_seen_well():
    scene, sensor = Scene.empty(up="z"), Sensor(world(HERE), (240, 180), error=0)
    shots = [*sensor.look_around(STOPS[0], 8)]
    for shot in shots:
        scene.add_frame(*shot._replace(rgb=shot.rgb // 2))
    dim = scene.ground("the chair").matches[0]
    for shot in shots * 8:
        scene.add_frame(*shot)
    bright = scene.ground("the chair").matches[0]
    assert bright.id == dim.id
    assert bright.item.rgb[0] > 1.7 * dim.item.rgb[0]


def test_info_describes_a_map(command, saved):
    status, output, _ = command("info", saved[0], "--json")
    summary = json.loads(output)
    assert status == 0 and summary["objects"] == len(saved[1]) and summary["has_colour"]
    assert np.allclose(summary["max"], [4.6, 3.7, 2.3], atol=0.15)
