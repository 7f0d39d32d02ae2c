import numpy as np
import pytest

from pruneground.language.areas import kind_of_room
from pruneground.language.measures import read_measure
from pruneground.language.storeys import storey_meant
from pruneground.language.tags import Role
from pruneground.language.words import tokenize


def measure(text, of=Role.LENGTH):
    return read_measure(tokenize(text), of)


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        ("about 1.7 m", 1.7),
        ("1,7 m", 1.7),
        ("170cm", 1.7),
        ("1,700 mm", 1.7),
        ("one point seven metres", 1.7),
        ("one metre seventy", 1.7),
        ("a metre and a half", 1.5),
        ("half a meter", 0.5),
        ("two and a half feet", 0.762),
        ("six foot two", 1.8796),
        ("5 ft 6 in", 1.6764),
        ("thirty six inches", 0.9144),
    ],
)
def test_a_length_is_read_in_any_unit(text, metres):
    read = measure(text)
    assert (read.low, read.high) == pytest.approx((metres, metres))


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("within 2 m", 0, 2),
        ("less than 50 cm", 0, 0.5),
        ("no more than a metre", 0, 1),
        ("at least 3 feet", 0.9144, np.inf),
        ("taller than 2 metres", 2, np.inf),
        ("between 1 and 2 m", 1, 2),
        ("30 to 50 cm", 0.3, 0.5),
    ],
)
def test_bounds_and_ranges(text, low, high):
    read = measure(text)
    assert (read.low, read.high) == pytest.approx((low, high))


def test_areas_volumes_and_sides():
    area, volume, sides = map(measure, ("10 square feet", "50 litres", "80 by 160 cm"))
    assert (area.of, area.low) == (Role.AREA, pytest.approx(0.929, abs=1e-3))
    assert (volume.of, volume.low) == (Role.VOLUME, pytest.approx(0.05))
    assert (sides.low, *sides.others) == pytest.approx((1.6, 0.8))


@pytest.mark.parametrize("text", ["about 3", "very long", "less than"])
def test_no_measure_is_made_up(text):
    assert measure(text) is None


def test_about_is_lenient_and_a_bound_is_not():
    assert (measure("about 2 m").fit(np.array([1.85, 2.15, 1, 3.6])) > 0.5).tolist() == [1, 1, 0, 0]
    assert (measure("under 2 m").fit(np.array([0, 1.95, 2.15])) > 0.5).tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("phrase", "floors", "meant"),
    [
        ("level 1", 3, 0),
        ("the ground floor", 3, 0),
        ("the second floor", 3, 1),
        ("upstairs", 2, 1),
        ("the top floor", 3, 2),
        ("the fourth floor", 3, None),
        ("the second floor", 1, None),
    ],
)
def test_floors_are_counted_from_the_lowest(phrase, floors, meant):
    assert storey_meant(phrase, floors) == meant


def test_rooms_have_other_names():
    assert kind_of_room("the upstairs Restroom") == "bathroom"
    assert kind_of_room("the wardrobe") is None
