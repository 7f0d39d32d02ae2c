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


@pytest.mark.parametrize("sentence", ["", "  ", "?!", "x " * 501, "the chair by " * 31, "a," * 499])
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


@pytest.mark.parametrize(
    ("name", "label"),
    [("stool", "step stool"), ("stool", "stepstool"), ("desk", "table"), ("cabinet", "wardrobe")],
)
def test_a_name_fits_loosely_what_people_call_by_it(parser, name, label):
    loose, own, none = parser.lexicon.fits(name, (label, name, "toilet"))[:, 0]
    assert own > loose >= 0.2 > none
