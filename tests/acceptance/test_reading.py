import pytest

from pruneground.base.models import Models
from pruneground.language.parser import Parser


@pytest.fixture(scope="module")
def parser():
    return Parser.of(Models.at())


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


@pytest.mark.parametrize(
    ("sentence", "target"),
    [
        ("the brown wooden kitchen cabinet unit under the sink", "kitchen cabinet"),
        ("the round table top in the corner", "tabletop"),
    ],
)
def test_an_idle_last_word_does_not_hide_the_name(parser, sentence, target):
    assert parser.parse(sentence).target_name == target


def test_an_l_shape_is_no_litre(parser):
    assert not parser.parse("the kitchen counter is in an l shape.").target.measures
    assert parser.parse("the 2 l bottle").target.measures
