import numpy as np

from pruneground import Scene

TABLE = {"label": "table", "center": [0, 0, 0.375], "size": [1.6, 0.9, 0.75]}
DOOR = {"label": "door", "center": [-3, 0, 1], "size": [0.1, 0.9, 2]}


def chair(name, x, y, label="chair", **fields):
    return {"id": name, "label": label, "center": [x, y, 0.45], "size": [0.55, 0.55, 0.9], **fields}


def test_a_weaker_repeat_of_a_box_is_no_rival():
    chairs = [chair(n, x, 0.7, score=0.95) for n, x in (("first", -1), ("second", 0), ("third", 1))]
    scene = Scene.from_objects([TABLE, DOOR, *chairs, chair("repeat", -0.85, 0.7, score=0.85)])
    assert scene.ground("the second closest chair to the door").meant[0].id == "second"
    assert [match.score for match in scene.objects] == [1, 1, 0.95, 0.95, 0.95, 0.85]


def test_a_scored_label_may_be_wrong_but_a_plain_one_is_not():
    def found(**fields):
        chairs = [chair(f"c{x}", x, 0.65, "box", **fields) for x in (-0.4, 0.4)]
        return Scene.from_objects([TABLE, DOOR, *chairs]).ground("the chair")

    assert not found().found
    doubtful = found(score=0.5)
    assert doubtful.found and doubtful.matches[0].label == "box" and doubtful.matches[0].score < 0.4


def test_fronts_turn_with_the_room():
    def fronts(turn):
        objects = [TABLE, DOOR, chair("near", 0, -0.65), chair("far", 0, 0.65)]
        turned = [
            o | {"center": turn @ o["center"], "size": abs(turn @ o["size"])} for o in objects
        ]
        return np.array([match.item.facing for match in Scene.from_objects(turned).objects])

    quarter = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    upright = fronts(np.eye(3))
    assert upright[2, 1] > 0.5 and upright[3, 1] < -0.5  # both chairs face the table
    assert np.allclose(fronts(quarter), upright @ quarter[:2, :2].T, atol=0.05)
