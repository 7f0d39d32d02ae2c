import json
from dataclasses import replace

import numpy as np
import pytest

import pruneground
from pruneground import Box, Region, Scene
from pruneground.base.models import Models
from pruneground.geometry.box import iou, turn_about_z
from pruneground.geometry.objects import SceneObject
from pruneground.perception.detection import closely
from pruneground.perception.second_look import SecondLooks, with_seen
from pruneground.stages.doubts import doubtful_places


@pytest.fixture
def places(monkeypatch):
    """The places at which a look was really taken."""
    taken, small_things = [], closely.small_things
    monkeypatch.setattr(closely, "small_things", lambda *a: taken.append(a[1]) or small_things(*a))
    return taken


@pytest.fixture(scope="module")
def bin_box(living_room):
    return next(item.box for item in living_room[2] if item.label == "trash can")


def overlap(one, other):
    return iou(one.low, one.high, other.low, other.high)


def doubting(scene):
    """The room, as if the first look had been unsure of everything."""
    objects = tuple(replace(item, score=item.score * 0.45) for item in scene.prepared.objects)
    return replace(scene.prepared, objects=objects)


def test_a_close_look_finds_a_small_thing_in_any_frame(living_room, bin_box):
    scan, turn = living_room[0], turn_about_z(0.5)[[0, 2, 1]] * [[1], [1], [-1]]
    xyz = scan.xyz @ turn.T * 100 + 5000
    room = Scene.from_points(xyz, scan.rgb, up="y", unit="cm").prepared
    place = Box(room.frame.to_room(bin_box.center @ turn.T * 100 + 5000), np.full(3, 0.3))
    seen = SecondLooks(Models.at(), None).at(room, place)
    assert max(overlap(Box.around(scan.xyz[item.rows]), bin_box) for item in seen) > 0.7
    assert all(overlap(item.file_box, Box.around(xyz[item.rows])) > 0.99 for item in seen[:1])
    assert not {item.id for item in seen} & {item.id for item in room.objects}


def test_a_look_at_nothing_finds_nothing(scene):
    assert SecondLooks(Models.at(), None).at(scene.prepared, Box(np.full(3, 50), np.ones(3))) == ()


def test_a_thing_seen_twice_keeps_its_id_and_takes_the_surer_points(scene):
    def thing(number, rows, score, label):
        box = Box(np.ones(3), np.ones(3))
        return SceneObject(number, label, box, score, None, {label: 1}, np.arange(*rows))

    room = replace(scene.prepared, objects=(thing(7, (0, 10), 0.3, "box"),))
    seen = [thing(100, (0, 12), 0.9, "cup"), thing(101, (8, 20), 0.5, "book")]
    same, new = with_seen(room, seen).objects
    assert (same.id, same.label, len(same.rows)) == (7, "cup", 12)
    assert same.label_probabilities == pytest.approx({"cup": 2 / 3, "box": 1 / 3}, abs=1e-3)
    assert same.score == pytest.approx(0.7) and (new.id, new.score) == (101, 0.4)


def test_only_a_small_thing_in_doubt_is_looked_at(scene, places, bin_box):
    unsure = Scene(doubting(scene), cache=False)
    for text in ("the couch", "all the trash cans"):
        unsure.ground(text)
    Scene(doubting(scene), second_look=False).ground("the trash can")
    Scene(scene.prepared, cache=False).ground("the couch")
    assert not places
    match = unsure.ground("the trash can").meant[0]
    assert len(places) == 1 and overlap(match.aabb, bin_box) > 0.7 and match.item.score > 0.45


def test_pruning_leaves_one_place_to_look_at(scene):
    room, kept = doubting(scene), []
    chairs = [
        replace(o, box=Box(o.box.center, o.box.size / 2))
        for o in room.objects
        if o.label == "chair"
    ]
    room = replace(room, objects=tuple(chairs))

    class Keeping:
        def prune(self, scan, query):
            kept.append(query)
            return Region.whole(scan.room)

    Scene(room, pruner=Keeping()).prune("the chair")
    assert len(doubtful_places(room, kept[0], None)) >= 4
    (best,) = doubtful_places(room, kept[0], Region.whole(room.room))
    assert best is room.objects[kept[0].ranking.rows[0]].box
    assert (
        doubtful_places(room, kept[0], Region.over(room.room.low, room.room.low, room.room)) == []
    )


def test_a_look_is_kept_in_memory_and_on_disk(scene, places, tmp_path):
    first = Scene(doubting(scene), cache=tmp_path)
    answers = [first.ground("the trash can").to_dict() for _ in range(2)]
    answers.append(Scene(doubting(scene), cache=tmp_path).ground("the trash can").to_dict())
    assert len(places) == 1 and answers == answers[:1] * 3
    for entry in tmp_path.iterdir():
        entry.write_bytes(b"damaged")
    assert Scene(doubting(scene), cache=tmp_path).ground("the trash can").to_dict() == answers[0]


def test_a_later_sentence_can_refer_to_what_only_the_look_found(scene, bin_box):
    room = scene.prepared
    is_bin = [overlap(item.file_box, bin_box) > 0.05 for item in room.objects]
    whole = room.objects[is_bin.index(True)]
    scrap = replace(whole, score=0.05, rows=whole.rows[:20])
    others = (item for item, own in zip(room.objects, is_bin, strict=True) if not own)
    missing = Scene(replace(room, objects=(*others, scrap)), cache=False)
    found = missing.ground("the trash can")
    assert found.found and not missing.building.has_id([found.matches[0].id]).any()
    later = missing.ground("the chair closest to it", after=found)
    assert [anchor.id for anchor in later.matches[0].anchors] == [found.matches[0].id]


def test_what_a_user_took_out_of_the_list_is_not_found_again(room_file, command, tmp_path, bin_box):
    entries = json.loads(command("objects", room_file, "--json")[1])
    kept = [entry for entry in entries if entry["label"] != "trash can"]
    assert len(kept) < len(entries)
    (path := tmp_path / "objects.json").write_text(json.dumps(kept))
    for _ in ("prepared", "cached"):
        edited = pruneground.load(room_file, objects=path)
        assert not edited.prepared.is_as_detected
        assert all(overlap(m.aabb, bin_box) < 0.25 for m in edited.ground("the trash can").meant)
