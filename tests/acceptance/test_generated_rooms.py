"""Each kind of relation, in rooms of random size that are turned and shaken."""

import numpy as np
import pytest

from pruneground import Scene

CHAIR, BOX, TABLE, DESK = (0.5, 0.5, 0.9), (0.4, 0.4, 0.35), (1.8, 0.9, 0.75), (1.3, 0.7, 0.75)
DOOR, COUCH, PLANT, CABINET = (0.9, 0.1, 2), (2, 0.9, 0.85), (0.5, 0.5, 1), (0.9, 0.45, 0.9)
ROOMS_PER_RELATION = 12

# Objects are (label, x, y, bottom, size) with y = 0 at the far wall, and the first is meant.
RELATIONS = {
    "the box on the table": [
        ("box", 0.3, -2, 0.75, BOX), ("box", -0.3, -2, 0, BOX), ("table", 0, -2, 0, TABLE),
    ],
    "the box under the table": [
        ("box", -0.3, -2, 0, BOX), ("box", 0.3, -2, 0.75, BOX), ("table", 0, -2, 0, TABLE),
    ],
    "the picture above the couch": [
        ("picture", -1, -0.05, 1.3, (0.6, 0.05, 0.5)),
        ("picture", 1.6, -0.05, 1.3, (0.6, 0.05, 0.5)),
        ("couch", -1, -0.5, 0, COUCH),
    ],
    "the box in the cabinet": [
        ("box", 0, -0.25, 0.3, (0.3, 0.25, 0.2)), ("box", 1.5, -1, 0, (0.3, 0.25, 0.2)),
        ("cabinet", 0, -0.25, 0, CABINET),
    ],
    "the desk the box is on": [
        ("desk", 1.2, -0.4, 0, DESK), ("desk", -1.2, -0.4, 0, DESK), ("box", 1.2, -0.4, 0.75, BOX),
    ],
    "the chair next to the plant": [
        ("chair", 1, -1, 0, CHAIR), ("chair", -1, -2, 0, CHAIR), ("plant", 1.6, -1, 0, PLANT),
    ],
    "the chair closest to the door": [
        ("chair", 0, -2, 0, CHAIR), ("chair", 1, -2.6, 0, CHAIR), ("chair", 2, -1.5, 0, CHAIR),
        ("door", -1.5, -0.05, 0, DOOR),
    ],
    "the chair farthest from the door": [
        ("chair", 2, -2.5, 0, CHAIR), ("chair", 0.8, -2.4, 0, CHAIR), ("chair", 0, -1, 0, CHAIR),
        ("armchair", 2, -3.6, 0, (0.8, 0.8, 0.9)), ("door", -1.5, -0.05, 0, DOOR),
    ],
    "the cabinets that are close to the door": [
        ("cabinets", 0.3, -0.25, 0, CABINET), ("cabinets", 1.8, -0.25, 0, CABINET),
        ("cabinet", -0.7, -0.25, 0, CABINET), ("door", -1.8, -0.05, 0, DOOR),
    ],
    "the chair between the desk and the plant": [
        ("chair", 0.2, -1.5, 0, CHAIR), ("chair", 0.2, -3.2, 0, CHAIR),
        ("desk", -1.5, -1.5, 0, DESK), ("plant", 1.8, -1.5, 0, PLANT),
    ],
    "the box to the left of the couch": [
        ("box", -1.4, -0.4, 0, BOX), ("box", 1.4, -0.4, 0, BOX), ("couch", 0, -0.5, 0, COUCH),
    ],
    "the box in front of the couch": [
        ("box", 0, -1.6, 0, BOX), ("box", 1.4, -0.4, 0, BOX), ("couch", 0, -0.5, 0, COUCH),
    ],
    "facing the door, the second chair from the right": [
        *(("chair", x, -1.5, 0, CHAIR) for x in (0.5, -1.5, -0.5, 1.5)),
        ("door", 0, -0.05, 0, DOOR),
    ],
    "the chair at the end of the table": [
        ("chair", 1.1, -2, 0, CHAIR), ("chair", -0.3, -1.4, 0, CHAIR),
        ("chair", 0.2, -2.6, 0, CHAIR), ("table", 0, -2, 0, TABLE),
    ],
    "the chair facing the plant": [
        ("chair", 0, -2.6, 0, CHAIR), ("chair", 0, -1.4, 0, CHAIR), ("table", 0, -2, 0, TABLE),
        ("plant", 0, -0.3, 0, PLANT),
    ],
    "the chair that is not near the desk": [
        ("chair", -1.5, -3, 0, CHAIR), ("chair", 1.2, -1, 0, CHAIR), ("desk", 1.2, -0.4, 0, DESK),
    ],
}  # fmt: skip


def generated(things, seed):
    random = np.random.default_rng(seed)
    width, depth = random.uniform(5, 7), random.uniform(4.2, 6)
    shell = [
        ("floor", 0, -depth / 2, -0.05, (width, depth, 0.05)),
        *(("wall", 0, y, 0, (width, 0.1, 2.5)) for y in (0.05, -depth)),
        *(("wall", x, -depth / 2, 0, (0.1, depth, 2.5)) for x in (width / 2, -width / 2)),
    ]
    turn = np.linalg.matrix_power(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), seed % 4)
    objects = []
    for number, (label, x, y, bottom, size) in enumerate([*things, *shell]):
        center = np.array([x, y, bottom + size[2] / 2]) + random.normal(0, [0.03, 0.02, 0.005])
        shaken = np.abs(turn @ size) * random.uniform(0.95, 1.05, 3)
        objects.append({"id": number, "label": label, "center": turn @ center, "size": shaken})
    return Scene.from_objects(random.permutation(objects))


@pytest.mark.parametrize("sentence", RELATIONS)
def test_the_relation_holds_in_nearly_every_room(sentence):
    rooms = (generated(RELATIONS[sentence], seed) for seed in range(ROOMS_PER_RELATION))
    answers = [[match.id for match in room.ground(sentence).meant] for room in rooms]
    assert answers.count([0]) >= ROOMS_PER_RELATION - 1
