import numpy as np
import pytest

from pruneground import Scene

SENTENCE = "the pillow that lies on the sofa"


def rewrite(target="pillow", statements=(("on", "blue couch"),), **lists):
    empty = {key: [] for key in ("attributes", "anchors", "visible_attributes", "visible_anchors")}
    facts = [{"relation": relation, "anchor": anchor} for relation, anchor in statements]
    return empty | {"target": target, "statements": facts} | lists


@pytest.fixture
def ask(scene, scripted):
    def run(reply, sentence=SENTENCE, **options):
        vlm = scripted(rewrite=reply)
        options = {"pruner": "builtin"} | options
        return Scene(scene.prepared, vlm=vlm, **options).ground(sentence), vlm.requests[0]

    return run


def test_the_rewrite_becomes_the_description(ask):
    result, request = ask(
        rewrite("The Pillow", attributes=["soft"], visible_attributes=["yellow"], anchors=["couch"])
    )
    assert result.description.to_dict() == {
        "target": "pillow",
        "attributes": ["soft", "yellow"],
        "anchors": ["couch"],
        "statements": ["the pillow is on the blue couch"],
    }
    assert result.meant[0].label == "pillow" and not any("VLM" in note for note in result.notes)
    assert request.question.endswith(f'"{SENTENCE}"')
    assert [image.size for image in request.prefix.images] == [(512, 512)] * 2


@pytest.mark.parametrize(
    ("mode", "images", "adds"), [("augment", 2, True), ("simplify", 2, False), ("text", 0, False)]
)
def test_modes(ask, mode, images, adds):
    result, request = ask(rewrite(visible_attributes=["yellow"]), vlm_rewrite=mode)
    assert len(request.prefix.images) == images
    assert ("visible_anchors" in request.prefix.instructions) == adds
    assert ("visible_anchors" in request.schema["properties"]) == adds
    assert request.schema["required"] == list(request.schema["properties"])
    assert ("yellow" in result.description.attributes) == adds


def test_only_augmenting_keeps_an_anchor_that_the_sentence_lacks(ask):
    reply = rewrite(statements=[("on", "couch"), ("under", "picture")])
    assert ask(reply, pruner=None)[0].description.anchors == ("couch", "picture")
    assert ask(reply, pruner=None, vlm_rewrite="simplify")[0].description.anchors == ("couch",)


def test_added_anchors_that_are_not_in_the_region_are_dropped(ask):
    statements = [("on", "couch"), ("next to", "white toilet"), ("next to", "trash can")]
    reply = rewrite(
        statements=statements, anchors=["couch", "trash can"], visible_anchors=["toilet"]
    )
    description, notes = (result := ask(reply)[0]).description, result.notes
    assert description.anchors == ("couch",) and len(description.statements) == 1
    assert notes[-1].endswith("in the region: trash can, toilet.")
    published = ask(reply, safeguards=False)[0].description
    assert len(published.statements) == 3 and SENTENCE not in published.text


def test_what_the_vlm_saw_decides_between_equals(ask, scene):
    result, _ = ask(rewrite("chair", [], visible_attributes=["red"]), "the chair", pruner=None)
    assert np.allclose(result.meant[0].box.center[:2], (4.9, 3.85), atol=0.15)
    assert result.meant[0].score > 1.5 * scene.ground("the chair").meant[0].score


@pytest.mark.parametrize("sentence", ["all the chairs", "the chair that is not black"])
def test_what_statements_cannot_say_is_not_lost(ask, scene, sentence):
    result, _ = ask(rewrite("chair", [("next to", "table")]), sentence, pruner=None)
    assert {m.id for m in result.meant} == {m.id for m in scene.ground(sentence).meant}


@pytest.mark.parametrize("sentence", ["something to sleep on", "das Kanapee"])
def test_the_vlm_names_what_the_parser_cannot(ask, sentence):
    result, _ = ask(rewrite("couch", []), sentence, pruner=None)
    assert result.meant[0].label == "couch" and 'to be "couch"' in result.notes[-1]


def test_no_more_than_five_statements_are_kept(ask):
    reply = rewrite(
        statements=[(r, "couch") for r in ("on", "in", "above", "next to", "closest to", "behind")]
    )
    result, request = ask(reply, safeguards=False)
    assert (
        len(result.description.statements)
        == request.schema["properties"]["statements"]["maxItems"]
        == 5
    )


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I am sorry, I cannot help with that.", "did not reply in JSON"),
        ('{"target": "pillow", "attr', "did not reply in JSON"),
        ({"target": "pillow"}, "gave a rewrite that does not fit the schema"),
        ([rewrite()], "gave a rewrite that does not fit the schema"),
        (rewrite(attributes="soft"), "gave a rewrite that does not fit the schema"),
        (rewrite("..."), "named no target"),
        (rewrite("lamp"), "named a target that the sentence does not"),
        (
            rewrite(visible_attributes=["purple"], statements=[]),
            "gave a rewrite that fits nothing in the region",
        ),
    ],
)
def test_a_bad_rewrite_falls_back_and_says_why(ask, scene, reply, reason):
    result, _ = ask(reply, "the pillow")
    assert result.notes[-1] == f"The VLM {reason}, so the built-in reformulator was used."
    assert result.description == scene.ground("the pillow").description
    assert result.found


def test_a_rewrite_may_say_between(ask):
    reply = rewrite("chair", [("between", "table and window")], anchors=["table", "window"])
    result, request = ask(reply, "the chair", pruner=None, safeguards=False)
    assert '"between"' in str(request.schema).replace("'", '"')
    assert np.allclose(result.meant[0].box.center[:2], (5.7, 2.7), atol=0.15)
