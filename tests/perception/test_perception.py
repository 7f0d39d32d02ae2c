import json

import numpy as np
import pytest

from pruneground import Box, Scan, Scene, load
from pruneground.geometry.box import iou
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.surface import thin
from pruneground.perception.detection.claims import claims, seeds
from pruneground.perception.detection.judging import Verdicts
from pruneground.perception.detection.patches import describe_patches, surface_of
from pruneground.rendering.model import Model


def found_share(scene, objects):
    things = [item for item in objects if item.label not in STRUCTURE]
    return np.mean(
        [
            any(
                m.label == t.label and iou(m.aabb.low, m.aabb.high, t.box.low, t.box.high) > 0.4
                for m in scene.objects
            )
            for t in things
        ]
    )


def test_the_furniture_is_found_and_named_once_each(scene, living_room):
    assert found_share(scene, living_room[2]) >= 0.85
    assert sum(m.label == "chair" and m.score > 0.3 for m in scene.objects) == 4


def test_colour_is_not_needed(living_room):
    assert found_share(Scene.from_points(living_room[0].xyz), living_room[2]) >= 0.75


def test_true_votes_and_masks_give_each_object_once(living_room):
    scan, instances, objects = living_room
    surface = surface_of(scan)
    patches, patch_of_voxel = describe_patches(surface)
    counts = np.zeros((len(patches.centers), instances.max() + 1))
    np.add.at(counts, (patch_of_voxel[surface.voxel_of_point], instances), 1)
    assert counts.max(axis=1).sum() / counts.sum() > 0.97

    owners = counts.argmax(axis=1)
    votes = np.array([[*item.box.low, *item.box.high] for item in objects])[owners]
    asked = seeds(votes, np.random.default_rng(0).uniform(0.3, 1, len(votes)))
    masks = np.where(owners[asked, None] == owners, 5.0, -5.0)
    verdicts = Verdicts(masks, votes[asked], np.full(len(asked), 0.9), np.zeros((len(asked), 3)))
    found = sorted(claim.patches.tolist() for claim in claims(verdicts, patches.areas))
    assert found == sorted(np.flatnonzero(owners == own).tolist() for own in np.unique(owners))


def test_a_part_gives_way_to_its_whole_unless_it_is_of_another_kind():
    masks = np.array([[5.0] * 10, [5] * 2 + [-5] * 8, [-5] * 8 + [5] * 2])
    labels = np.array([[9.0, 0], [9, 0], [0, 9]])
    verdicts = Verdicts(masks, np.zeros((3, 6)), np.array([0.9, 0.8, 0.7]), labels)
    whole, pillow = (claim for claim in claims(verdicts, np.ones(10)) if claim.score > 0.3)
    assert len(whole.patches) == 10 and pillow.patches.tolist() == [8, 9]


def test_a_noisy_floor_is_flattened_and_a_clean_one_is_left():
    random = np.random.default_rng(0)
    floor = np.c_[random.uniform(0, 2, (12_000, 2)), np.zeros(12_000)]
    noisy = surface_of(Scan(random.normal(floor, 0.02)))
    assert noisy.xyz[:, 2].std() < 0.016 and np.median(np.abs(noisy.normals[:, 2])) > 0.95
    assert np.abs(noisy.xyz[noisy.voxel_of_point] - floor).mean() < 0.025
    assert np.array_equal(surface_of(Scan(floor)).xyz, thin(Scan(floor)).xyz)


def test_boxes_without_labels_are_named_better_with_the_scan(living_room, room_file, tmp_path):
    objects, path = living_room[2], tmp_path / "boxes.json"
    boxes = [{"id": o.id} | o.box.to_dict(rotation=False) for o in objects]
    path.write_text(json.dumps(boxes))
    labels = {item.id: item.label for item in objects}
    alone, seen = (
        np.mean([match.label == labels[match.id] for match in scene.objects])
        for scene in (load(path), load(room_file, objects=path))
    )
    assert seen > max(alone, 0.8)


def test_a_mesh_of_a_few_large_faces_is_perceived():
    boxes = [
        Box(np.array([2, 2, -0.01]), np.array([4, 4, 0.02])),
        Box(np.array([2, 2, 0.4]), np.array([1, 0.6, 0.8])),
    ]
    mesh = Model.of_boxes(boxes, [np.full(3, 200), np.full(3, 90)])
    found = Scene.from_points(mesh.xyz, faces=mesh.faces).objects
    assert max(iou(m.aabb.low, m.aabb.high, boxes[1].low, boxes[1].high) for m in found) > 0.8


def test_boxes_without_labels_are_named(living_room):
    objects = living_room[2]
    scene = Scene.from_objects(
        {"id": o.id, "center": o.box.center, "size": o.box.size, "rgb": o.rgb} for o in objects
    )
    assert np.mean([m.label == o.label for m, o in zip(scene.objects, objects, strict=True)]) > 0.6


@pytest.mark.parametrize(
    "xyz", [[[0, 0, 0]], [[1, 1, 1]] * 50, [[n / 10, 0, 0] for n in range(30)], np.eye(3)]
)
def test_a_few_points_hold_no_bathtub(xyz):
    scene = Scene.from_points(xyz)
    result = scene.ground("the bathtub next to the door")
    assert not result.found
    assert scene.picture(result).width > 1000
