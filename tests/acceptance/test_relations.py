"""One small room for each kind of thing that a sentence can say."""

import pytest

from pruneground import Scene, SceneObject
from pruneground.formats.objects_json import object_from_fields

SIZES = {
    "bed": (1.5, 2.0, 0.7),
    "book": (0.25, 0.18, 0.04),
    "box": (0.4, 0.4, 0.35),
    "cabinet": (0.9, 0.45, 0.9),
    "chair": (0.5, 0.5, 0.9),
    "couch": (2.0, 0.9, 0.85),
    "cup": (0.09, 0.09, 0.11),
    "desk": (1.3, 0.7, 0.75),
    "door": (0.9, 0.1, 2.0),
    "lamp": (0.3, 0.3, 0.5),
    "picture": (0.6, 0.05, 0.5),
    "plant": (0.5, 0.5, 1.0),
    "table": (1.2, 0.8, 0.75),
    "trash can": (0.3, 0.3, 0.4),
    "window": (1.4, 0.1, 1.2),
}


def thing(name, x, y, bottom=0.0, *, size=None, rgb=None, squareness=None):
    """An object whose id is `name`, such as "chair/left", in a room from (0, 0) to (6, 5)."""
    label = name.split("/")[0]
    size = size or SIZES[label]
    fields = {"label": label, "center": [x, y, bottom + size[2] / 2], "size": size, "rgb": rgb}
    item = object_from_fields(fields)
    return SceneObject(name, label, item.box, rgb=item.rgb, squareness=squareness)


def room(*things):
    shell = [
        thing("floor", 3, 2.5, -0.05, size=(6, 5, 0.05)),
        *(thing(f"wall/y{y}", 3, y, size=(6, 0.1, 2.5)) for y in (-0.05, 5.05)),
        *(thing(f"wall/x{x}", x, 2.5, size=(0.1, 5, 2.5)) for x in (-0.05, 6.05)),
    ]
    return Scene.from_objects([*shell, *things])


ROOMS = {
    "colours": [
        thing("chair/red", 1, 1, rgb=(170, 40, 35)),
        thing("chair/blue", 2, 3, rgb=(45, 75, 160)),
        thing("chair/black", 4, 1.5, rgb=(30, 30, 32)),
        thing("chair/white", 5, 3.5, rgb=(225, 225, 220)),
        thing("chair/green", 3, 4, rgb=(50, 130, 60)),
        thing("box/yellow", 1, 4, rgb=(225, 205, 60)),
        thing("box/brown", 5, 1, rgb=(115, 75, 45)),
        thing("table", 3, 2.2),
    ],
    "sizes": [
        thing("box/small", 1, 1, size=(0.2, 0.2, 0.2)),
        thing("box/medium", 3, 1, size=(0.4, 0.4, 0.35)),
        thing("box/big", 5, 1, size=(0.8, 0.7, 0.6)),
        thing("cabinet/tall", 1.5, 4.75, size=(0.9, 0.45, 2.0)),
        thing("cabinet/short", 4.5, 4.75),
        thing("table/round", 2, 2.7, size=(1, 1, 0.75), squareness=0.05),
        thing("table/square", 4, 2.7, size=(1, 1, 0.75), squareness=0.95),
    ],
    "support": [
        thing("table", 1.5, 2),
        thing("desk", 4.5, 4.6),
        thing("cabinet", 2, 4.75),
        thing("box/on", 1.5, 2, 0.75),
        thing("box/under", 4.5, 4.6),
        thing("box/free", 4.5, 1),
        thing("book/inside", 2, 4.75, 0.4),
        thing("book/on desk", 4.3, 4.6, 0.75),
        thing("picture/above", 4.5, 4.97, 1.3),
        thing("picture/other", 3, 0.03, 1.3),
    ],
    "places": [
        thing("door", 1.5, 0.05),
        thing("couch", 1.2, 4.5),
        thing("desk", 5.2, 2.5),
        thing("plant", 1, 2.5),
        thing("chair/door", 2.4, 0.5),
        thing("chair/middle", 3, 2.5),
        thing("chair/corner", 5.7, 4.7),
    ],
    "row": [
        thing("window", 3, 4.95, 1),
        thing("door", 3, 0.05),
        *(thing(f"chair/{n}", 0.2 + 0.93 * n, 4.2) for n in range(1, 6)),
    ],
    "around": [
        thing("couch", 3, 4.0),
        thing("box/left", 1.6, 4.0),
        thing("box/right", 4.4, 4.0),
        thing("box/front", 3, 2.9),
        thing("box/behind", 3, 4.75),
        thing("door", 1, 0.05),
    ],
    "nested": [
        thing("window", 1.2, 4.95, 1),
        thing("door", 5, 0.05),
        thing("table/window", 1.2, 4.3),
        thing("table/door", 4.7, 1.0),
        thing("cup/window", 1.2, 4.3, 0.75),
        thing("cup/door", 4.7, 1.0, 0.75),
        thing("lamp", 4.3, 1.0, 0.75),
        thing("chair/window", 1.2, 3.5),
        thing("chair/door", 4.7, 1.8),
        thing("trash can/window", 2.1, 4.7),
        thing("trash can/door", 5.7, 0.3),
    ],
    "speaker": [
        thing("chair/west", 1.2, 2.6),
        thing("chair/east", 5.2, 2.4),
        thing("chair/north", 3.1, 3.5),
        thing("chair/south", 2.9, 0.6),
    ],
}

CASES = [
    ("colours", "the red chair", "chair/red"),
    ("colours", "the blue chair", "chair/blue"),
    ("colours", "a chair that is green", "chair/green"),
    ("colours", "This is a chair. It is black.", "chair/black"),
    ("colours", "THE WHITE CHAIR", "chair/white"),
    ("colours", "Find the black chair. It is near the table.", "chair/black"),
    ("colours", "Find the red chair. It is near the table.", "chair/red"),
    ("colours", "the yellow box", "box/yellow"),
    ("colours", "the box that isn't yellow", "box/brown"),
    ("sizes", "the biggest box", "box/big"),
    ("sizes", "the little box", "box/small"),
    ("sizes", "the second largest box", "box/medium"),
    ("sizes", "the tall cupboard", "cabinet/tall"),
    ("sizes", "the shorter of the two cabinets", "cabinet/short"),
    ("sizes", "the round table", "table/round"),
    ("sizes", "the square table", "table/square"),
    ("support", "the box on the table", "box/on"),
    ("support", "the box under the desk", "box/under"),
    ("support", "There is a box. A desk is above it.", "box/under"),
    ("support", "the book in the cabinet", "book/inside"),
    ("support", "the book that is not in the cabinet", "book/on desk"),
    ("support", "the painting above the desk", "picture/above"),
    ("support", "the one on the table", "box/on"),
    ("support", "the thing on the table", "box/on"),
    ("support", "what is under the desk?", "box/under"),
    ("places", "the chair next to the door", "chair/door"),
    ("places", "the chair closest to the door", "chair/door"),
    ("places", "the chair farthest from the door", "chair/corner"),
    ("places", "the second closest chair to the door", "chair/middle"),
    ("places", "the chair between the plant and the desk", "chair/middle"),
    ("places", "the chair in the corner", "chair/corner"),
    ("places", "the chair in the middle of the room", "chair/middle"),
    ("places", "teh chiar nxet to the dooor", "chair/door"),
    ("places", "Next to the door there is a chair.", "chair/door"),
    ("places", "where's the sofa?", "couch"),
    ("row", "facing the window, the chair on the left", "chair/1"),
    ("row", "facing the door, the chair on the left", "chair/5"),
    ("row", "facing the window, the rightmost chair", "chair/5"),
    ("row", "facing the door, the chair on the far left", "chair/5"),
    ("row", "facing the window, the second chair from the left", "chair/2"),
    ("row", "the 2nd chair from the right when you look at the window", "chair/4"),
    ("row", "facing the window, the fourth chair from the left", "chair/4"),
    ("row", "the middle chair", "chair/3"),
    ("around", "the box to the left of the couch", "box/left"),
    ("around", "facing the couch, the box on its right", "box/right"),
    ("around", "the box in front of the couch", "box/front"),
    ("around", "the box behind the couch", "box/behind"),
    ("nested", "the cup on the table by the window", "cup/window"),
    ("nested", "the cup on the table that is closest to the door", "cup/door"),
    ("nested", "the chair next to the table with a lamp on it", "chair/door"),
    ("nested", "the table that the lamp stands on", "table/door"),
    ("nested", "the table the lamp is on", "table/door"),
    ("nested", "the table with the lamp", "table/door"),
    ("places", "the door's chair", "chair/door"),
    ("nested", "the table without a lamp on it", "table/window"),
    ("nested", "the chair that is not near the window", "chair/door"),
    ("nested", "I want a bin. Not the one by the door.", "trash can/window"),
    ("nested", "the garbage can near the windows", "trash can/window"),
]


@pytest.mark.parametrize(("name", "sentence", "expected"), CASES)
def test_the_sentence_finds_its_object(name, sentence, expected):
    result = room(*ROOMS[name]).ground(sentence)
    assert [match.id for match in result.meant] == [expected]


@pytest.mark.parametrize(
    ("sentence", "heading", "expected"),
    [
        ("the chair on my left", 90, "chair/west"),
        ("the chair on my left", 270, "chair/east"),
        ("the chair on my left", 10, "chair/north"),
        ("the chair to my right", 90, "chair/east"),
        ("the chair in front of me", 180, "chair/west"),
        ("the chair behind me", 90, "chair/south"),
        ("the chair nearest to me", 200, "chair/north"),
        ("the nearest chair", 0, "chair/north"),
        ("the chair farthest from me", 45, "chair/east"),
    ],
)
def test_the_viewpoint_decides(sentence, heading, expected):
    result = room(*ROOMS["speaker"]).ground(sentence, viewpoint=(3, 2.5, 1.5, heading))
    assert [match.id for match in result.meant] == [expected]


@pytest.mark.parametrize(
    ("name", "sentence", "expected"),
    [
        ("row", "all the chairs", {f"chair/{n}" for n in range(1, 6)}),
        ("nested", "both cups", {"cup/window", "cup/door"}),
        ("sizes", "every box", {"box/small", "box/medium", "box/big"}),
        ("colours", "all the red chairs", {"chair/red"}),
        ("places", "all chairs that are not in the corner", {"chair/door", "chair/middle"}),
        ("places", "every chair not in the middle of the room", {"chair/door", "chair/corner"}),
        ("support", "all the boxes on the floor", {"box/under", "box/free"}),
    ],
)
def test_all_gives_every_object_that_fits_and_no_other(name, sentence, expected):
    result = room(*ROOMS[name]).ground(sentence)
    assert result.wants_all
    assert {match.id for match in result.matches} == expected


def test_the_description_splits_a_nested_sentence():
    result = room(*ROOMS["nested"]).ground("the small cup on the table by the window")
    assert result.description.target == "cup"
    assert result.description.attributes == ("small",)
    assert result.description.anchors[:2] == ("table", "window")
    assert result.description.statements[:2] == (
        "the small cup is on the table",
        "the table is next to the window",
    )
    assert [anchor.id for anchor in result.matches[0].anchors] == ["table/window", "window"]


def test_the_description_adds_what_is_seen_but_keeps_the_sentence_as_evidence():
    description = room(*ROOMS["nested"]).ground("the lamp").description
    assert "the lamp is on the table" in description.statements
    assert description.text == "the lamp"


@pytest.mark.parametrize(
    ("sentence", "note"),
    [
        ("the bathtub", "No bathtub"),
        ("the piano next to the table", "No piano"),
        ("the giraffe next to the table", '"giraffe"'),
        ("find the zorblat on the table", '"zorblat"'),
        ("le canapé", '"canape"'),
    ],
)
def test_a_thing_that_is_not_there_is_not_found(sentence, note):
    result = room(*ROOMS["nested"]).ground(sentence)
    assert not result.found
    assert result.matches and result.matches[0].score < 0.1
    assert any(note in text for text in result.notes)


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("colours", "the blue box"),
        ("places", "the plant on the desk"),
        ("support", "the box in the cabinet"),
        ("support", "all the pictures under the table"),
        ("nested", "the lamp under the table"),
        ("nested", "the lamp next to the window"),
    ],
)
def test_a_thing_of_the_right_kind_that_does_not_fit_is_not_found(name, sentence):
    result = room(*ROOMS[name]).ground(sentence)
    assert not result.found
    assert "fits the rest" in result.notes[0]


def test_an_unknown_noun_names_the_way_to_look_for_it(scene):
    result = scene.ground("the globe on the table")
    assert not result.found
    assert 'don\'t know the word "globe"' in result.notes[0] and '".[open]"' in result.notes[0]


def test_a_colour_cannot_rule_out_objects_that_have_none():
    result = room(*ROOMS["nested"]).ground("the red chair by the door")
    assert result.meant[0].id == "chair/door"
    assert "no colours" in result.notes[0]


def test_a_missing_anchor_or_viewpoint_is_noted():
    scene = room(*ROOMS["nested"])
    assert "No piano" in scene.ground("the chair next to the piano").notes[0]
    assert "viewpoint" in scene.ground("the chair on my left").notes[0]


def test_a_label_that_no_model_knows_can_be_asked_for():
    robots = [thing(f"Pallet_Jack/{x}", x, 1, size=(1, 0.6, 1)) for x in (1, 5)]
    scene = room(*robots, thing("door", 5, 0.05))
    assert scene.ground("the pallet jack by the door").meant[0].id == "Pallet_Jack/5"


def test_a_crowd_of_rivals_is_searched_in_full():
    chairs = [thing(f"chair/{x},{y}", x, y) for x in range(20) for y in range(15)]
    scene = Scene.from_objects([*chairs, thing("plant", 12, 14.8)])
    assert scene.ground("the chair closest to the plant").meant[0].id == "chair/12,14"
    assert len(scene.ground("all the chairs").matches) == 300
