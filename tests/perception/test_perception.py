import numpy as np
import pytest

from pruneground import Box, Scene
from pruneground.geometry.box import iou
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.surface import thin
from pruneground.perception.detection.merging import merge
from pruneground.perception.detection.patches import describe_patches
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


def test_true_affinities_put_each_object_in_the_merge_tree(living_room):
    scan, instances, _ = living_room
    surface = thin(scan)
    patches, patch_of_voxel = describe_patches(surface)
    counts = np.zeros((len(patches.centers), instances.max() + 1))
    np.add.at(counts, (patch_of_voxel[surface.voxel_of_point], instances), 1)
    assert counts.max(axis=1).sum() / counts.sum() > 0.97

    owners = counts.argmax(axis=1)
    tree = merge(patches, np.where(owners[:, None] == owners[patches.touching], 0.9, 0.1))
    nodes = {frozenset(tree.order[start:stop]) for start, stop in tree.spans}
    whole = [frozenset(np.flatnonzero(owners == owner)) in nodes for owner in np.unique(owners)]
    assert np.mean(whole) > 0.8
    for (start, stop), (low, high) in zip(tree.spans, tree.corners, strict=True):
        assert np.array_equal(low, patches.low[tree.order[start:stop]].min(axis=0))
        assert np.array_equal(high, patches.high[tree.order[start:stop]].max(axis=0))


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
