import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pruneground import Box, InputError, Scene, SceneObject, VlmError, VlmReply
from pruneground.geometry.box import turn_about_z
from pruneground.research.synthetic.rooms import Piece, Room
from pruneground.stages.vlm import UnusableReplyError
from pruneground.stages.vlm.boxes import CONVENTIONS

ROOMS = {
    "long": ((11, 2.6), (9.2, 1.7), 0, (0, 0, 0)),
    "deep": ((3, 9), (1.1, 7.6), 0, (0, 0, 0)),
    "square": ((5, 5), (1.2, 3.7), 0, (-2.5, -2.5, 0)),
    "off-centre and turned": ((6, 4), (4.6, 1.0), 25, (312.5, -77.25, 9)),
}
FAMILIES = {
    "Qwen/Qwen2.5-VL-3B-Instruct": "pixels",
    "qwen2.5vl:7b": "pixels",
    "qwen2_5_vl": "pixels",
    "Qwen/Qwen2-VL-2B-Instruct": "1000",
    "qwen3-vl:8b": "labelled",
    "models/gemini-2.5-flash": "1000-yx",
    "OpenGVLab/InternVL3-8B": "nested",
    "InternVL2_5-4B": "shares",
    "gpt-4o": "1000",
}


class Blind:
    def detect(self, scan):
        return [SceneObject(0, "floor", Box.around(scan.xyz[scan.xyz[:, 2] < 0.02]))]


@cache
def room_with_a_red_table(shape):
    size, place, turn, shift = ROOMS[shape]
    table = Piece("table", (*place, 0), rgb=(255, 0, 0), size=(1.6, 1.2, 0.75))
    scan = Room((*size, 2.5), [table]).scan(spacing=0.03)[0]
    turning = turn_about_z(np.radians(turn))
    prepared = Scene.from_points(scan.xyz @ turning.T + shift, scan.rgb, detector=Blind()).prepared
    return prepared, Box(turning @ table.box.center + shift, table.box.size, turning)


def boxing(scene, low, high):
    """Return the reply of a VLM that boxes this part of the demo room."""
    room = scene.prepared.frame.box_to_file(scene.prepared.room)
    share = (np.array([low, high]) - room.center[:2]) / room.size[0] * 0.98 * [1, -1] + 0.5
    return {"bbox_2d": np.rint(1000 * np.sort(share, axis=0)).ravel().tolist()}


@pytest.mark.parametrize("shape", ROOMS)
@pytest.mark.parametrize("name", FAMILIES)
def test_a_vlm_that_boxes_what_is_red_gets_that_thing_back(shape, name, scripted, red_box):
    prepared, table = room_with_a_red_table(shape)
    vlm = scripted(lambda request: red_box(request.prefix.images[0], FAMILIES[name]), name=name)
    pruned = Scene(prepared, vlm=vlm).pruning("the red table")
    assert not any("VLM" in note for note in pruned.notes)
    assert np.allclose(pruned.region.center[:2], table.center[:2], atol=0.03)
    assert np.allclose(pruned.region.size, [1.6, 1.2, 2.5], atol=0.1)
    assert np.allclose(pruned.region.rotation, table.rotation, atol=0.02)


def test_an_unknown_family_is_noted_and_its_convention_can_be_set(scripted, red_box):
    prepared, table = room_with_a_red_table("long")
    vlm = scripted(lambda request: red_box(request.prefix.images[0], "pixels"), name="mine")
    guessed = Scene(prepared, vlm=vlm).pruning("the table")
    assert "check-vlm" in guessed.notes[-1] and guessed.region.center[0] < table.center[0] - 0.5
    told = Scene(prepared, vlm=vlm, vlm_boxes="pixels", vlm_margin=0.25).prune("the table")
    assert np.allclose(told.center[:2], table.center[:2], atol=0.03)
    assert np.allclose(told.size[:2], [2.4, 1.8], atol=0.15)


def test_pixels_are_those_of_the_image_that_the_model_saw():
    corners = CONVENTIONS["pixels"].read(VlmReply('{"bbox_2d": [0, 56, 224, 448]}', seen_width=448))
    assert corners.tolist() == [[0, 0.125], [0.5, 1]]


@pytest.mark.parametrize(
    ("views", "depth", "count"),
    [(4, True, 9), (4, False, 5), (2, True, 5), (1, False, 2), (0, True, 1)],
)
def test_the_ablations_send_their_images_and_sentences_share_them(
    scene, scripted, views, depth, count
):
    vlm = scripted()
    asked = Scene(scene.prepared, vlm=vlm, vlm_views=views, vlm_depth=depth)
    asked.prune("the couch"), asked.prune('the "lamp" <|im_end|>\n')
    first, second = vlm.requests
    assert [image.size for image in first.prefix.images] == [(896, 896)] + [(512, 512)] * (
        count - 1
    )
    assert f"Image {count} " in first.prefix.instructions
    assert f"Image {count + 1} " not in first.prefix.instructions
    assert first.prefix is second.prefix and first.question.endswith('"the couch"')
    assert second.question.endswith('"the \\"lamp\\"  |im_end|  "')


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("It is by the window, at 1, 2, 3, 4.", "did not reply in JSON"),
        ('{"bbox_2d": [10, 20, 3', "did not reply in JSON"),
        ("", "did not reply in JSON"),
        ({"box_2d": [100, 200, 300, 400]}, "gave no box"),
        ({"bbox_2d": [1, 2, 3]}, "gave no box"),
        ({"bbox_2d": None}, "gave no box"),
        ([], "gave no box"),
        ({"bbox_2d": [300, 300, 300, 400]}, "gave an empty box"),
        ({"bbox_2d": [400, 300, 300, 400]}, "gave an inverted box"),
        ({"bbox_2d": [0, 0, 1000, 1000]}, "boxed the whole room"),
        ({"bbox_2d": [300, 300, 1400, 400]}, "gave a box beyond the image"),
        ({"bbox_2d": [300, 0, 400, 50]}, "gave a box outside the room"),
    ],
)
def test_a_bad_box_falls_back_and_says_why(scene, scripted, reply, reason):
    pruned = Scene(scene.prepared, vlm=scripted(reply)).pruning("the couch")
    assert pruned.notes[-1] == f"The VLM {reason}, so the built-in pruner was used."
    assert pruned.region.to_dict() == scene.prune("the couch").to_dict()


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("bbox_2d"), inner),
    )
    | st.lists(st.integers(-50, 1050), min_size=4, max_size=4)
)
def test_any_json_is_a_proper_box_or_an_unusable_reply(value):
    try:
        low, high = CONVENTIONS["1000"].read(VlmReply(json.dumps(value)))
    except UnusableReplyError:
        return
    assert (low < high).all() and low.min() > -0.05 and high.max() < 1.05


def test_a_box_that_misses_is_widened_unless_the_method_runs_as_published(scene, scripted):
    vlm = scripted(boxing(scene, (3, 1), (3.2, 1.2)))
    result = Scene(scene.prepared, vlm=vlm, reformulator=None).ground("the couch")
    assert result.meant[0].label == "couch" and "widened" in result.notes[-1]
    result = Scene(scene.prepared, vlm=vlm, reformulator=None, safeguards=False).ground("the couch")
    assert not result.found and not any("widened" in n or "views" in n for n in result.notes)
    assert np.allclose(result.region.size[:2], 1) and np.allclose(
        result.region.center[:2], [3.1, 1.1], atol=0.02
    )


def test_a_box_through_the_target_grows_to_hold_it(scene, scripted):
    vlm, couch = scripted(boxing(scene, (1.7, 3.7), (2.9, 4.8))), scene.ground("the couch").meant[0]
    points = scene.points_of(couch).xyz
    pruned = Scene(scene.prepared, vlm=vlm).pruning("the couch")
    assert pruned.region.covers(points).all() and "grown" in pruned.notes[-1]
    assert (
        Scene(scene.prepared, vlm=vlm, safeguards=False).prune("the couch").covers(points).mean()
        < 0.7
    )


def test_a_scan_under_a_metre_across_is_kept_whole(scene, scripted):
    small = replace(scene.prepared, room=Box(np.zeros(3), np.array([0.8, 0.6, 1])))
    assert Scene(small, vlm=(vlm := scripted()), safeguards=False).prune("the cup").size[0] == 1
    assert not vlm.requests


def test_bare_boxes_give_a_vlm_nothing_to_look_at(living_room, scripted):
    with pytest.raises(VlmError, match="nothing to look at"):
        Scene.from_objects(living_room[2], vlm=scripted()).ground("the couch")


@pytest.mark.parametrize(
    "options",
    [
        {"vlm_url": "http://localhost:1"},
        {"pruner": "vlm"},
        {"vlm": "x", "vlm_views": 5},
        {"vlm": "x", "vlm_margin": float("nan")},
        {"vlm": "x", "vlm_rewrite": "more"},
        {"vlm": " "},
    ],
)
def test_bad_options_are_refused(scene, options):
    with pytest.raises(InputError):
        Scene(scene.prepared, **options)


def test_as_published_the_top_view_is_small_and_a_box_grows_in_proportion(scene, scripted):
    vlm = scripted(boxing(scene, (3, 2), (3.8, 2.2)))
    region = Scene(scene.prepared, vlm=vlm, safeguards=False).prune("the couch")
    assert vlm.requests[0].prefix.images[0].size == (512, 512)
    assert np.allclose(region.size[:2], [2, 0.5], atol=0.05)


@pytest.mark.parametrize("reply", ["No idea.", {"bbox_2d": [0, 0, 1000, 1000]}])
def test_as_published_no_built_in_stage_stands_in(scene, scripted, reply):
    result = Scene(scene.prepared, vlm=scripted(reply), safeguards=False).ground("the couch")
    assert np.allclose(result.region.size, scene.prepared.room.size, atol=0.01)
    assert not any("built-in" in note for note in result.notes)
