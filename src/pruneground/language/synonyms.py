"""Other names for things and rooms, and the words that have a meaning of their own."""

import tomllib
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))


def _listed(names: str) -> list[str]:
    return names.split(", ") if names else []


SYNONYMS = {name: _listed(others) for name, others in _TABLES["synonyms"].items()}
GROUPS = {name: _listed(members) for name, members in _TABLES["groups"].items()}
LOOSE = {name: _listed(kinds) for name, kinds in _TABLES["loose"].items()}
ROOMS = {name: [*map(_listed, columns)] for name, columns in _TABLES["rooms"].items()}

# Last words of longer names that people use alone.
HEADS = frozenset({"can", "cooler", "dispenser", "extinguisher", "holder", "roll", "switch"})
# First words of names that leave the kind as it is.
LOOKS = frozenset("round square plastic wooden wood metal rolling swivel".split())
ANYTHING = frozenset(
    "object thing item something anything everything what somewhere anywhere stuff".split()
)
PRONOUNS = frozenset("it this that these those them they one ones which there".split())
SPEAKER = frozenset("me my myself i us our we you your yourself here".split())
COLOURS = {
    name: rgb
    for names, rgb in {
        "black": (28, 27, 28),
        "white": (228, 226, 220),
        "gray grey silver": (125, 125, 127),
        "brown": (112, 74, 44),
        "beige tan": (205, 182, 140),
        "red": (180, 32, 32),
        "orange": (232, 125, 28),
        "yellow": (230, 210, 45),
        "green": (48, 140, 58),
        "blue": (42, 72, 175),
        "purple": (118, 52, 152),
        "pink": (235, 145, 175),
    }.items()
    for name in names.split()
}

# What a box and its colour can tell. Any other adjective is ignored, unless things are looked at.
SHADES = frozenset(
    """dark darker darkest light lighter lightest bright brighter brightest pale colored coloured
    color colour navy teal turquoise maroon burgundy cream ivory gold golden violet lime olive
    charcoal reddish bluish greenish yellowish brownish grayish greyish blackish whitish""".split()
)
CHECKABLE = frozenset(
    """big bigger biggest large larger largest huge giant small smaller smallest little tiny medium
    sized size tall taller tallest short shorter shortest high higher highest low lower lowest long
    longer longest wide wider widest narrow narrower narrowest thin thinner thinnest skinny slim
    thick thicker thickest flat round circular oval square rectangular rectangle oblong shape shaped
    left leftmost right rightmost middle center centre central top topmost upper uppermost bottom
    near nearer nearest close closer closest far farther farthest further furthest corner end front
    back last first most least more less very single lone lonely isolated only alone mounted
    hanging standing wall floor ceiling overhead vertical horizontal upright mini and or of the a in
    with not no non ,""".split()
)
