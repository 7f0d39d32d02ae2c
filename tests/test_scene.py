import numpy as np
import pytest

import pruneground
from pruneground import Box, Choice, Description, InputError, Region, Scene, SceneObject
from pruneground.geometry.box import iou, turn_about_z

SENTENCE = "the chair closest to the window"
CHAIR = np.array([5.7, 2.7, 0.45])


def test_the_answer_is_the_chair_inside_a_small_region(scene):
    result = scene.ground(SENTENCE)
    (match,) = result.meant
    assert np.allclose(match.box.center, CHAIR, atol=0.05)
    assert result.region.contains(match.box.corners(), 0.01).all()
    assert result.region.size[:2].prod() < 0.3 * 6.4 * 4.8
    assert scene.prune(SENTENCE).to_dict() == result.region.to_dict()


def test_answers_are_in_the_frame_of_a_turned_and_distant_scan(living_room):
    turn, shift = turn_about_z(np.radians(33)), np.array([450_000.0, 5_400_000, 210])
    xyz = np.vstack([living_room[0].xyz @ turn.T + shift, [[np.nan] * 3, [0, 0, 0]]])
    scene = Scene.from_points(xyz, np.vstack([living_room[0].rgb, np.zeros((2, 3), np.uint8)]))
    result = scene.ground(SENTENCE)
    (match,) = result.meant
    assert np.allclose(match.box.center, turn @ CHAIR + shift, rtol=0, atol=0.05)
    assert np.allclose(np.sort(match.box.size), [0.48, 0.5, 0.9], atol=0.06)
    assert Box.around(scene.points_of(match).xyz).to_dict() == match.aabb.to_dict()
    assert result.region.covers(match.box.corners()).all()
    assert len(result.notes) == 2

    speaker = (*(turn @ [3, 3.1, 1.5] + shift), 33 + 90)
    (left,) = scene.ground("the armchair on my left", viewpoint=speaker).meant
    assert np.allclose(left.box.center[:2], (turn @ [0.55, 2.6, 0] + shift)[:2], rtol=0, atol=0.1)


def test_a_scan_past_the_limit_is_refused(living_room):
    with pytest.raises(InputError, match="limit is 300 m"):
        Scene.from_points(living_room[0].xyz * 1000, unit="m")


class FixedPruner:
    def __init__(self, frame, low, high):
        self.corners = frame.to_room(np.array([[*low, 0], [*high, 0]]))

    def prune(self, scan, query):
        return Region.over(*self.corners, scan.room)


def test_a_region_without_a_plausible_target_is_widened(scene):
    pruner = FixedPruner(scene.prepared.frame, (0, 0), (0.1, 0.1))
    result = Scene(scene.prepared, pruner=pruner).ground(SENTENCE)
    assert np.allclose(result.meant[0].box.center, CHAIR, atol=0.05)
    assert "widened" in result.notes[0]


def test_targets_come_from_the_region_but_anchors_from_anywhere(objects_file):
    prepared = pruneground.load(objects_file).prepared
    pruner = FixedPruner(prepared.frame, (3.6, 2), (4.4, 3.5))
    result = Scene(prepared, pruner=pruner).ground("the chair farthest from the door")
    assert np.allclose(result.meant[0].box.center[:2], [4.1, 3.1], atol=0.05)
    assert [anchor.label for anchor in result.meant[0].anchors] == ["door"]
    assert not result.notes


def test_the_first_two_stages_can_be_switched_off(scene):
    result = Scene(scene.prepared, pruner=None, reformulator=None).ground(SENTENCE)
    assert result.meant[0].id == scene.ground(SENTENCE).meant[0].id
    assert np.allclose(result.region.size, [6.4, 4.8, 2.5], atol=0.06)
    assert result.description.statements == ("the chair is closest to the window",)


def test_the_grounder_follows_another_reformulators_wording(scene):
    class Rewriter:
        def reformulate(self, scan, query, region):
            return Description("chair", (), ("window",), (), SENTENCE)

    result = Scene(scene.prepared, pruner=None, reformulator=Rewriter()).ground("a chair")
    assert np.allclose(result.meant[0].box.center, CHAIR, atol=0.05)


def test_a_users_grounder_may_return_its_own_box(scene):
    class WholeRegion:
        def ground(self, scan, query, region, description):
            return [Choice(SceneObject(0, description.target, region), 0.5)]

    result = Scene(scene.prepared, grounder=WholeRegion()).ground(SENTENCE)
    assert result.found
    assert result.matches[0].box.to_dict() == result.region.to_dict()
    assert np.allclose(result.matches[0].aabb.size, result.region.size)


def test_a_users_detector_may_find_one_thing_or_nothing(living_room):
    class Fixed(list):
        def detect(self, scan):
            return self

    xyz = living_room[0].xyz
    crate = SceneObject("c", "crate", Box(np.array([0, 0, 0.5]), np.ones(3)))
    assert Scene.from_points(xyz, detector=Fixed([crate])).ground("the crate").meant[0].id == "c"
    result = Scene.from_points(xyz, detector=Fixed()).ground("the crate by the door")
    assert (result.found, result.matches) == (False, ())


def test_given_boxes_keep_their_ids_and_get_the_scans_points(room_file, objects_file, living_room):
    scene = pruneground.load(room_file, objects=objects_file)
    (match,) = scene.ground(SENTENCE).meant
    true = living_room[2][match.id].box
    assert np.allclose(true.center, CHAIR, atol=0.05)
    assert iou(match.aabb.low, match.aabb.high, true.low, true.high) > 0.999
    assert len(scene.points_of(match)) > 500


def test_the_picture_marks_the_region_the_match_and_the_anchor(scene):
    pixels = np.asarray(scene.picture(scene.ground(SENTENCE)))
    plan, close = np.hsplit(pixels, 2)
    for panel, colour in (
        (plan, (30, 100, 230)),
        (plan, (0, 150, 70)),
        (close, (0, 150, 70)),
        (close, (225, 110, 0)),
    ):
        assert (panel == colour).all(axis=2).sum() > 500
    assert (
        not (np.asarray(scene.picture(scene.ground("the giraffe"))) == (0, 150, 70))
        .all(axis=2)
        .any()
    )


def test_a_real_scan(shared_data):
    scene = pruneground.load(shared_data / "scans" / "val" / "scene0011_00.ply")
    (match,) = scene.ground("the chair closest to the tv").meant
    assert np.allclose(match.aabb.center, [-0.19, -2.0, 0.51], atol=0.15)


@pytest.mark.parametrize("name", ["pruner", "reformulator", "vlm_rewrite", "grounder_precision"])
def test_an_unknown_choice_is_refused(scene, name):
    with pytest.raises(InputError, match=f"{name} must be one of"):
        Scene(scene.prepared, **{name: "bogus"})
