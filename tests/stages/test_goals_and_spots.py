import io
import json

import numpy as np
import pytest
import trimesh

import pruneground
from pruneground import InputError, Scene
from pruneground.geometry.box import Box
from pruneground.geometry.floor import Floor
from pruneground.geometry.objects import STRUCTURE


def slab(*ranges):
    return np.mgrid[tuple(slice(low, high + 0.01, 0.03) for low, high in ranges)].reshape(3, -1).T


def stand(xyz, center, size=(0.3, 0.3, 0.3), radius=0.25):
    box = Box(np.array(center, float), np.array(size))
    return Floor.of(np.vstack(xyz), Box.around(np.vstack(xyz))).stand_for(box, None, radius)


def test_a_goal_is_never_behind_a_wall_on_unscanned_floor_or_past_a_narrow_gap():
    floor, wall = slab((0, 6), (0, 4), (0, 0)), slab((2, 2), (0, 3), (0, 2))
    assert stand([floor, wall], (1.75, 1, 1))[0] < 2 < stand([floor, wall], (2.25, 1, 1))[0]
    assert stand([floor[floor[:, 0] > 2], wall], (1.75, 1, 1)) is None
    assert stand([floor[floor[:, 0] > 3], slab((0, 0), (0, 4), (0, 2))], (0.5, 1, 1)) is None
    narrow = [floor, wall, slab((2, 2), (3.4, 4), (0, 2))]
    assert stand(narrow, (0.5, 1, 1)) is None and stand(narrow, (0.5, 1, 1), radius=0.1) is not None


@pytest.mark.parametrize("radius", [0.2, 0.45])
def test_each_goal_is_clear_and_faces_its_match(scene, living_room, radius):
    xyz = living_room[0].xyz
    obstacles = xyz[(xyz[:, 2] > 0.1) & (xyz[:, 2] < 1.2), :2]
    things = [
        m for m in Scene(scene.prepared, robot_radius=radius).objects if m.label not in STRUCTURE
    ]
    assert np.mean([match.goal is not None for match in things]) > (0.9 if radius < 0.3 else 0.4)
    for match in (own for own in things if own.goal):
        (x, y, z), forward = match.goal
        assert np.hypot(*(obstacles - [x, y]).T).min() >= radius and abs(z) < 0.02
        way = match.box.center[:2] - [x, y]
        assert np.allclose(forward, [*way / np.hypot(*way), 0], atol=1e-3)


def test_boxes_alone_give_no_goal_and_a_radius_in_centimetres_is_refused(objects_file):
    assert (
        pruneground.load(objects_file).ground("the couch").to_dict()["matches"][0]["goal"] is None
    )
    with pytest.raises(InputError, match="metres"):
        pruneground.load(objects_file, robot_radius=25)


@pytest.mark.parametrize(
    ("sentence", "center", "size"),
    [
        ("An empty spot on the table", (4.9, 2.7, 0.76), (0.2, 0.2)),
        ("is there room for a 40 cm tray on the table?", (4.9, 2.7, 0.76), (0.4, 0.4)),
        ("put the cup on a free spot on the coffee table", (1.9, 3, 0.43), (0.2, 0.2)),
        ("a 30 cm wide clear space on the table, please", (4.9, 2.7, 0.76), (0.3, 0.3)),
        ("the floor in front of the bookshelf", (3.75, 4.2, 0), (0.5, 0.5)),
        ("a free area of 1 m by 60 cm in front of the tv stand", (1.9, 0.8, 0), (1, 0.6)),
        ("go to the floor left of the tv stand", (2.9, 0.3, 0), (0.5, 0.5)),
        ("the space between the couch and the tv", (1.9, 2.3, 0), (0.5, 0.5)),
        ("the floor under the table", (4.9, 2.7, 0), (0.5, 0.5)),
    ],
)
def test_a_place_is_free_and_of_the_size_asked_for(scene, living_room, sentence, center, size):
    result = scene.ground(sentence)
    (spot,) = (result.destination or result).meant
    assert np.allclose(spot.box.center, center, atol=[0.35, 0.35, 0.03])
    assert np.allclose(sorted(spot.box.size[:2]), sorted(size)) and spot.anchors and spot.goal
    above = Box(
        spot.box.center + np.array([0, 0, 0.15]),
        spot.box.size + np.array([0, 0, 0.2]),
        spot.box.rotation,
    )
    assert not above.contains(living_room[0].xyz).any()
    assert result.destination or scene.prune(sentence).covers(spot.box.center[None])[0]


def test_a_place_that_is_not_there_is_not_found_and_things_stay_things(scene):
    result = scene.ground("an empty spot on the table for a 2 m box")
    assert not result.found and "too little free room" in result.notes[-1]
    assert not scene.ground("an empty spot on the bed").found
    for sentence, label in (
        ("the lamp on the floor next to the couch", "lamp"),
        ("a place to sit near the window", "chair"),
        ("the floor", "floor"),
    ):
        assert scene.ground(sentence).meant[0].label == label


def test_the_graph_and_the_boxes_agree_with_the_objects(command, room_file, scene, tmp_path):
    graph, glb = tmp_path / "graph.json", tmp_path / "boxes.glb"
    assert command("objects", room_file, "--graph", graph, "--glb", glb)[0] == 0
    graph, labels = json.loads(graph.read_bytes()), {own.id: own.label for own in scene.objects}
    said = {(labels[o["subject"]], o["relation"], labels[o["anchor"]]) for o in graph["relations"]}
    assert {("tv", "on", "tv stand"), ("pillow", "on", "couch")} <= said
    assert ("couch", "next to", "tv") not in said and len(graph["rooms"]) == 1
    meshes = trimesh.load_scene(io.BytesIO(glb.read_bytes()), "glb")
    for match in scene.objects:
        pose, name = meshes.graph[f"{match.label} {match.id}"]
        corners = trimesh.transform_points(meshes.geometry[name].vertices, pose)
        assert np.allclose(
            [corners.min(axis=0), corners.max(axis=0)], [match.box.low, match.box.high], atol=1e-4
        )


def test_floors_far_apart_take_little_room_and_still_give_goals():
    patch = np.c_[np.mgrid[0:3:0.03, 0:3:0.03].reshape(2, -1).T, np.zeros(10_000)]
    xyz = np.r_[patch[:2000], patch + np.array([200, 200, 0])]
    floor = Floor.of(xyz, Box.around(xyz))
    assert floor.filled.size < 300**2
    box = Box(np.array([201.5, 201, 0.3]), np.full(3, 0.6))
    assert np.allclose(floor.stand_for(box, np.array([0, 1]), 0.25), [201.5, 201.8, 0], atol=0.06)
