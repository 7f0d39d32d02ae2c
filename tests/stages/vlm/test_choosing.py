import json
from dataclasses import replace

import numpy as np
import pytest

from pruneground import InputError, Scene
from pruneground.geometry.photograph import Photograph
from pruneground.perception.prepared import Points
from pruneground.research.evaluation.saved_requests import SavedRequests, UnansweredError
from pruneground.research.synthetic.rooms import Piece, Room

RED_CHAIR, SIDE = (4.9, 3.85), 336


def is_choice(request):
    return "choices" in request.schema["properties"]


def middles(request):
    """The median colour inside the marks of each close view."""
    sheet = np.asarray(request.prefix.images[1], int)
    cells = [
        sheet[top + 140 : top + 196, left + 140 : left + 196].reshape(-1, 3)
        for top in range(0, len(sheet), SIDE)
        for left in range(0, sheet.shape[1], SIDE)
    ]
    return np.median(cells, axis=1)[: request.schema["properties"]["choices"]["maxItems"]]


def choosing(*numbers, chance=95):
    return {"reason": "", "choices": [{"number": int(n), "chance": chance} for n in numbers]}


def what_is_red(request):
    red, green, _ = middles(request).T
    return choosing(*np.flatnonzero(red > 2.5 * green + 20)[:1] + 1)


def everything(request):
    return choosing(*range(1, len(middles(request)) + 1))


@pytest.fixture(scope="module")
def with_a_red_box():
    pieces = [
        Piece("table", (1.2, 2.8, 0)),
        Piece("chair", (1.2, 1.9, 0), rgb=(40, 40, 40)),
        Piece("cabinet", (3.4, 1.2, 0), rgb=(255, 0, 0), size=(0.6, 0.6, 0.6)),
    ]
    scan = Room((4.5, 4, 2.5), pieces).scan(spacing=0.025)[0]
    return Scene.from_points(scan.xyz, scan.rgb).prepared


@pytest.mark.parametrize("sentence", ["the chair", "the nicest chair", "a chair by the table"])
def test_the_answer_is_what_the_vlm_saw_under_the_number_that_it_gave(scene, scripted, sentence):
    result = Scene(scene.prepared, vlm=(vlm := scripted(what_is_red))).ground(sentence)
    assert np.allclose(result.meant[0].box.center[:2], RED_CHAIR, atol=0.15)
    assert result.meant[0].score > 0.7 and len(vlm.requests) == 1 and not result.ignored
    assert len(middles(vlm.requests[0])) >= 4


def test_the_numbers_do_not_tell_the_built_in_order(scene, scripted):
    asked, places = Scene(scene.prepared, vlm=(vlm := scripted(what_is_red))), set()
    for start in ("the", "a", "that", "find the", "show me the", "where is the"):
        asked.ground(f"{start} red chair")
        places.add(json.dumps(what_is_red(vlm.requests[-1])))
    assert len(places) >= 3


def test_several_can_be_chosen(scene, scripted):
    asked = Scene(scene.prepared, vlm=scripted(choosing(1, 3)))
    assert asked.ground("all the chairs").count == 2


@pytest.mark.parametrize(("sentence", "calls"), [("the chair", 3), ("der rote Würfel", 2)])
def test_when_nothing_fits_it_points_and_chooses_there(
    with_a_red_box, scripted, red_box, sentence, calls
):
    def reply(request):
        if not is_choice(request):
            return red_box(request.prefix.images[0], "1000")
        return what_is_red(request) if len(vlm.requests) > 1 else choosing()

    result = Scene(with_a_red_box, vlm=(vlm := scripted(reply)), cache=False).ground(sentence)
    assert np.allclose(result.meant[0].box.center, (3.4, 1.2, 0.3), atol=0.1)
    assert len(vlm.requests) == calls and result.notes[-1] == "The VLM pointed to where it is."
    assert result.region.covers(result.meant[0].box.center[None]).all() and not result.ignored


@pytest.mark.parametrize(("chance", "found"), [(1, False), (1.0, True), (0.9, True)])
def test_a_chance_of_one_percent_is_not_taken_for_certainty(scene, scripted, chance, found):
    vlm = scripted(lambda r: choosing(1, chance=chance) if is_choice(r) else [400, 400, 600, 600])
    assert Scene(scene.prepared, vlm=vlm).ground("the couch").found == found


def test_two_refusals_are_not_found(scene, scripted):
    vlm = scripted(lambda r: choosing() if is_choice(r) else {"bbox_2d": [400, 400, 600, 600]})
    result = Scene(scene.prepared, vlm=vlm).ground("the couch")
    assert not result.found and len(vlm.requests) == 3 and result.matches[0].score < 0.05


def test_a_thing_and_its_destination_stay_within_three_calls(scene, scripted):
    Scene(scene.prepared, vlm=(vlm := scripted(choosing()))).ground("put the pillow on the table")
    subjects = [request.question.splitlines()[-2] for request in vlm.requests]
    assert subjects == [f'This time the subject is "{name}".' for name in ("pillow", "table")]


def test_it_can_be_asked_only_in_doubt(scene, scripted):
    asked = Scene(scene.prepared, vlm=(vlm := scripted(what_is_red)), vlm_below=0.6)
    assert asked.ground("the couch").found and not vlm.requests
    asked.ground("the chair")
    assert len(vlm.requests) == 1
    with pytest.raises(InputError, match="0 to 1"):
        Scene(scene.prepared, vlm=vlm, vlm_below=60)


def test_words_that_the_vlm_cannot_honour_either_are_still_reported(scene, scripted, living_room):
    asked = Scene(scene.prepared, vlm=(vlm := scripted(choosing(1))))
    assert asked.ground("the chair on my left").ignored and not vlm.requests
    assert "upstairs" in asked.ground("the chair upstairs").ignored
    asked.ground("the chair on my left", viewpoint=(3, 3, 1.5, 0))
    assert "stands at S" in vlm.requests[-1].question
    assert Scene.from_points(living_room[0].xyz, vlm=vlm).ground("the red chair").ignored == (
        "red",
    )


def test_a_follow_up_is_left_to_the_built_in_grounder(scene, scripted):
    asked = Scene(scene.prepared, vlm=(vlm := scripted(what_is_red)))
    first = asked.ground("the chair")
    assert asked.ground("the other one", after=first).meant[0].id != first.meant[0].id
    assert len(vlm.requests) == 1


@pytest.mark.parametrize(
    "reply",
    ["Number 2.", [], {"choices": [2]}, choosing(0), choosing(99), choosing(1, chance=-5)],
)
def test_a_bad_choice_falls_back_and_says_so(scene, scripted, reply):
    result = Scene(scene.prepared, vlm=scripted(reply)).ground("the red chair")
    assert result.notes[-1].endswith("so the built-in grounder was used.")
    assert result.meant[0].id == scene.ground("the red chair").meant[0].id


def test_a_vlm_that_cannot_tell_leaves_the_built_in_answer(scene, scripted):
    result = Scene(scene.prepared, vlm=scripted(everything)).ground("the red chair")
    assert np.allclose(result.meant[0].box.center[:2], RED_CHAIR, atol=0.15)


def test_a_photograph_is_shown_in_place_of_a_drawing(scene, scripted):
    above = np.diag([1.0, -1, -1, 1])
    above[:3, 3] = 3.2, 2.4, 9
    green, depth = np.full((400, 400, 3), (0, 200, 0), np.uint8), np.full((400, 400), 20.0)
    photograph = Photograph.of(green, depth, np.array([400, 400, 200, 200]), above)
    room = scene.prepared
    points = replace(room.file_points, photographs=(photograph,))
    room = replace(room, source=Points(lambda: points, room.frame, room.room))
    Scene(room, vlm=(vlm := scripted(everything))).ground("the chair")
    assert (middles(vlm.requests[0]) == (0, 200, 0)).all()


def test_textures_are_shown_in_place_of_the_points(scene, textured, scripted):
    room = textured(chair := scene.ground("the red chair").matches[0], (0, 200, 0))

    def what_is_green(request):
        return choosing(*np.flatnonzero(middles(request)[:, ::2].max(axis=1) == 0) + 1)

    assert Scene(room, vlm=scripted(what_is_green)).ground("the chair").meant[0].id == chair.id


def test_an_option_of_the_papers_stages_selects_them(scene, scripted):
    for options in ({"grounder": "builtin"}, {"pruner": "vlm"}, {"safeguards": False}):
        Scene(scene.prepared, vlm=(vlm := scripted()), **options).ground("the couch")
        assert [len(request.prefix.images) for request in vlm.requests] == [9, 2]


def test_saved_requests_are_answered_round_by_round(scene, tmp_path):
    asked = Scene(scene.prepared, vlm=(saved := SavedRequests(tmp_path)))
    for reply in (choosing(), {"bbox_2d": [150, 130, 460, 270]}, choosing(1)):
        with pytest.raises(UnansweredError):
            asked.ground("the couch")
        (request,) = (tmp_path / "requests").iterdir()
        images = [word for word in request.read_text().split() if word.endswith(".png")]
        assert len(images) >= 2 and all((tmp_path / name).exists() for name in images)
        (tmp_path / "replies" / f"{request.stem}.json").write_text(json.dumps(reply))
    assert asked.ground("the couch").found and not [*(tmp_path / "requests").iterdir()]
    assert saved.unanswered == 3 and min(saved.tokens) > 1000
