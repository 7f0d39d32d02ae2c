import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pruneground import InputError
from pruneground.base.models import Models
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key, tokenize


@pytest.fixture(scope="module")
def parser():
    return Parser.of(Models.at())


def test_text_becomes_plain_words():
    words = tokenize("It isn\N{RIGHT SINGLE QUOTATION MARK}t the 2nd CAFÉ-table; it's 3!")
    assert " ".join(words) == "it is not the second cafe table . it 's three ."


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Office_Chairs 2", "office chair"),
        ("TrashCan", "trash can"),
        ("shelves", "shelf"),
        ("boxes", "box"),
        ("glass", "glass"),
    ],
)
def test_names_have_one_spelling(name, key):
    assert noun_key(name) == key


@pytest.mark.parametrize(
    ("sentence", "target"),
    [
        ("facing the window, the desk on the left", "desk"),
        ("On the table there is a lamp.", "lamp"),
        ("can you find the light brown night stand?", "nightstand"),
        ("the cart on the right", "cart"),
        ("the book shelves", "bookshelf"),
        ("the refridgerator", "refrigerator"),
        ("the cable under the desk", "cable"),
        ("the couch pillow", "pillow"),
        ("the desk's chair", "chair"),
        ("the one next to the lamp", "thing"),
        ("the one you want is the lamp", "lamp"),
        ("one of the lamps", "lamp"),
        ("chair", "chair"),
    ],
)
def test_the_target_is_picked_out(parser, sentence, target):
    assert parser.parse(sentence).target_name == target


def test_statements_have_one_relation_each(parser):
    description = parser.parse(
        "A black chair between the bed and the door. It is not under the window."
    ).describe()
    assert description.attributes == ("black",)
    assert description.anchors == ("bed", "door", "window")
    assert description.statements == (
        "the black chair is between the bed and the door",
        "the black chair is not under the window",
    )


@pytest.mark.parametrize("sentence", ["", "  ", "?!", "x " * 501, "the chair by " * 31])
def test_an_empty_or_endless_sentence_is_refused(parser, sentence):
    with pytest.raises(InputError):
        parser.parse(sentence)


WORDS = "the chair table wall not on left my me all between and one it . , 's thing qzx 7".split()


@given(
    st.one_of(st.text(max_size=40), st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join)),
    st.sampled_from([None, (1, 1, 1), (0, 0, 0, 45)]),
)
def test_any_text_gets_an_answer_or_a_message(scene, text, viewpoint):
    try:
        result = scene.ground(text, viewpoint=viewpoint)
    except InputError as error:
        assert "no words" in str(error)
    else:
        scores = [
            match["score"]
            for match in json.loads(json.dumps(result.to_dict(), allow_nan=False))["matches"]
        ]
        assert all(0 <= score <= 1 for score in scores)
        assert scores == sorted(scores, reverse=True)
