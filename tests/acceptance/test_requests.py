"""Everyday requests, in an open-plan flat that is given as boxes."""

from dataclasses import replace

import numpy as np
import pytest

import pruneground
from pruneground import Scene
from pruneground.geometry.objects import SceneObject

THINGS = {
    "door": ("door", 0, 3, 1, 0.1, 0.9, 2),
    "window": ("window", 4, 6, 1.5, 1.6, 0.1, 1.2),
    "couch": ("couch", 3, 5.4, 0.42, 2.1, 0.9, 0.85),
    "rug": ("rug", 3, 4, 0.01, 2.4, 1.6, 0.02),
    "tv": ("tv", 3, 0.05, 1.4, 1.2, 0.08, 0.7),
    "short table": ("table", 3, 1.2, 0.375, 1.1, 0.7, 0.75),
    "long table": ("table", 7, 3, 0.375, 2.4, 1, 0.75),
    "north chair": ("chair", 1.4, 4.3, 0.45, 0.5, 0.5, 0.9),
    "south chair": ("chair", 1.2, 1.9, 0.45, 0.5, 0.5, 0.9),
    "dining chair": ("chair", 6.5, 3.7, 0.45, 0.5, 0.5, 0.9),
    "other dining chair": ("chair", 7.5, 3.7, 0.45, 0.5, 0.5, 0.9),
    "cup": ("cup", 7.2, 3, 0.8, 0.09, 0.09, 0.1),
    "backpack": ("backpack", 5, 0.4, 0.22, 0.35, 0.25, 0.45),
    "fridge": ("refrigerator", 9.6, 5.5, 0.9, 0.7, 0.7, 1.8),
    "stove": ("stove", 8.6, 5.6, 0.45, 0.7, 0.6, 0.9),
    "kitchen bin": ("trash can", 9.7, 4.6, 0.3, 0.35, 0.35, 0.6),
    "toilet": ("toilet", 13.6, 0.4, 0.4, 0.45, 0.7, 0.8),
    "bathtub": ("bathtub", 14.6, 1, 0.3, 0.75, 1.7, 0.6),
    "sink": ("sink", 12.7, 0.25, 0.8, 0.55, 0.45, 0.2),
    "bathroom bin": ("trash can", 13.1, 0.2, 0.15, 0.25, 0.25, 0.3),
}
CHAIRS = {name for name, (label, *_) in THINGS.items() if label == "chair"}


@pytest.fixture(scope="module")
def flat():
    return Scene.from_objects(
        [{"id": n, "label": t[0], "center": t[1:4], "size": t[4:]} for n, t in THINGS.items()]
    )


def ids(result):
    return {match.id for match in result.meant}


@pytest.mark.parametrize(
    ("sentence", "right"),
    [
        ("Where can I sit?", {*CHAIRS, "couch"}),
        ("Vacuum the rug", {"rug"}),
        ("A wall mounted television", {"tv"}),
        ("where did I leave my backpack", {"backpack"}),
        ("something to drink from", {"cup"}),
        ("I need to wash my hands", {"sink"}),
        ("somewhere to keep the milk cold", {"fridge"}),
        ("the table about 1.1 m long", {"short table"}),
        ("the table that is eight feet long", {"long table"}),
        ("the table that is higher than 50 cm and under 2 m long", {"short table"}),
        ("a trash can no taller than 40 cm", {"bathroom bin"}),
        ("the trash can less than 40 cm tall", {"bathroom bin"}),
        ("the trash can within a metre of the fridge", {"kitchen bin"}),
        ("the table about 7 m from the door", {"long table"}),
        ("the toilet in the bathroom", {"toilet"}),
        ("the trash can in the bathroom", {"bathroom bin"}),
        ("go to the kitchen on level 1 and empty the trash can", {"kitchen bin"}),
        ("the chair closest to the door on the second floor", {"south chair"}),
        ("the second closest chair to the door", {"north chair"}),
        ("I am at the door; the chair on my left", {"north chair"}),
        ("I am at the door; the chair on my right", {"south chair"}),
    ],
)
def test_the_request_finds_its_object(flat, sentence, right):
    result = flat.ground(sentence)
    assert result.intent == "find" and result.count == 1 and ids(result) <= right


@pytest.mark.parametrize(
    "sentence",
    [
        "the table about 5 m long",
        "the toilet in the kitchen",
        "the cup on the couch",
        "Hello robot, would you be so kind as to fetch me the cup on the couch, please? Thanks!",
        "the backpack on the table",
        "open the fridge door",
        "the oven door",
        "turn on the washing machine",
    ],
)
def test_what_is_untrue_is_not_found(flat, sentence):
    assert not flat.ground(sentence).found


@pytest.mark.parametrize(
    ("sentence", "count"),
    [
        ("How many chairs are there?", 4),
        ("how many chairs are around the long table", 2),
        ("how many trash cans are in the bathroom?", 1),
        ("count the beds", 0),
    ],
)
def test_things_are_counted(flat, sentence, count):
    result = flat.ground(sentence)
    assert (result.intent, result.wants_all, result.count) == ("count", True, count)


@pytest.mark.parametrize(
    ("sentence", "is_so"),
    [
        ("Is there a fridge?", True),
        ("is there a piano", False),
        ("Is the cup on the couch?", False),
    ],
)
def test_yes_or_no(flat, sentence, is_so):
    result = flat.ground(sentence)
    assert (result.intent, result.found) == ("exists", is_so)


def test_a_destination_has_its_own_answer(flat):
    result = flat.ground("put the cup on the couch")
    assert (ids(result), ids(result.destination)) == ({"cup"}, {"couch"})
    result = flat.ground("put this in the sink")
    assert ids(result) == ids(result.destination) == {"sink"}
    assert flat.ground("bring me the cup").destination is None


@pytest.mark.parametrize(
    ("said", "right"),
    [
        (["the table with the cup on it", "the other one"], "short table"),
        (["the trash can by the fridge", "no, the smaller one"], "bathroom bin"),
        (["the couch", "no, the fridge"], "fridge"),
        (["the fridge", "the trash can next to it"], "kitchen bin"),
        (["the cup", "put it on the couch"], "cup"),
    ],
)
def test_a_sentence_follows_an_answer(flat, said, right):
    result = flat.ground(said[1], after=flat.ground(said[0]))
    assert ids(result) == {right} and result.follows == (said[0],)


def test_the_other_one_runs_out(flat):
    said = ["the table", "the other one"]
    assert flat.ground(said[1], after=said[:1]).found
    assert not flat.ground("no, another one", after=said).found
    assert not flat.ground("the other one").found


@pytest.mark.parametrize(
    ("sentence", "intent", "word"),
    [
        ("the leg of the table", "find", "leg"),
        ("the door handle of the piano", "find", "handle"),
        ("la silla junto a la ventana", "find", "silla"),
        ("Wo ist der Kühlschrank?", "find", "Kühlschrank"),
        ("thank you", "none", "thank"),
    ],
)
def test_what_cannot_be_done_is_said(flat, sentence, intent, word):
    result = flat.ground(sentence)
    assert not result.found and result.notes
    assert result.intent == intent and word in result.ignored


def test_only_unhonoured_words_are_ignored(flat):
    assert flat.ground("Please bring me the cup on the long table").ignored == ()
    assert flat.ground("the leather couch near the piano").ignored == ("leather", "piano")
    assert flat.ground("the left side of the couch").ignored == ("left", "side")


def test_parts_of_an_open_plan_are_named(flat):
    kinds = {match.id: match.room.kind for match in flat.objects}
    assert [kinds[name] for name in ("stove", "sink", "couch")] == [
        "kitchen",
        "bathroom",
        "living room",
    ]
    (kitchen,) = flat.ground("go to the kitchen").meant
    assert kitchen.aabb.contains(
        np.array([THINGS[n][1:4] for n in ("stove", "toilet")])
    ).tolist() == [1, 0]


def test_a_floor_is_chosen_in_a_building(living_room):
    scan = living_room[0]
    house = pruneground.Scene.from_points(
        np.r_[scan.xyz, scan.xyz + np.array([0, 0, 3.2])], np.r_[scan.rgb, scan.rgb]
    )
    for sentence, level in (("the couch upstairs", 1), ("the couch on the ground floor", 0)):
        result = house.ground(sentence)
        assert result.meant[0].box.center[2] // 3.2 == level and not result.ignored


@pytest.mark.parametrize("label", ["Stuhl", "mesa redonda", "xq_widget", "stop", "椅子"])
def test_a_label_in_any_language_can_be_asked_for(label):
    boxes = [
        {"label": n, "center": [x, 0, 0.5], "size": [1, 1, 1]} for x, n in enumerate((label, "bed"))
    ]
    scene = Scene.from_objects(boxes)
    for sentence in (label, f"the {label} by the bed"):
        assert [match.label for match in scene.ground(sentence).meant] == [label]


@pytest.mark.parametrize(
    ("sentence", "is_found"),
    [
        ("the red toolbox between the couch and the bookshelf", True),
        ("the toolbox", False),
        ("is there a red toolbox next to the couch?", False),
        ("the green toolbox on the table", False),
    ],
)
def test_a_kind_that_cannot_be_recognised_is_found_only_by_a_clear_description(
    scene, sentence, is_found
):
    couch = scene.ground("the couch").meant[0].item
    box = pruneground.Box(np.r_[couch.box.high[0] + 0.3, couch.box.center[1], 0.2], np.full(3, 0.4))
    lump = SceneObject("lump", "object", box, 0.9, np.array([190, 30, 30]), {"object": 0.9})
    room = replace(scene.prepared, objects=(*scene.prepared.objects, lump))
    result = Scene(room, second_look=False).ground(sentence)
    assert ids(result) == ({"lump"} if is_found else set())
    assert "toolbox" in result.ignored
    assert any("cannot be recognised" in note for note in result.notes) == is_found
