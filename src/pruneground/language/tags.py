"""What the parser's network says of a sentence, and of each of its words."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from pruneground.language.relations import Relation

RELATIONS = tuple(Relation)


class Intent(StrEnum):
    """What a sentence asks."""

    FIND = "find"
    COUNT = "count"
    EXISTS = "exists"
    NONE = "none"


# The network also tells whether several things are meant, and whether the sentence is English.
ASKINGS = (*Intent, "all", "foreign")


class Segment(IntEnum):
    """What a word is about."""

    WRAPPING = 0
    THING = 1
    DESTINATION = 2
    SPEAKER = 3  # where they say that they are; a noun's relation is then the speaker's to it


class Role(IntEnum):
    """What a word does."""

    OTHER = 0
    NOUN = 1
    ADJECTIVE = 2  # of the target
    PLACE = 3  # part of a phrase that places the target in the room
    ANCHOR_ADJECTIVE = 4
    RANK = 5
    NUMBER = 6
    ROOM = 7
    FLOOR = 8
    UNCHECKABLE = 9
    NEED = 10
    # Measures:
    LENGTH = 11
    WIDTH = 12
    HEIGHT = 13
    SIZE = 14
    AREA = 15
    VOLUME = 16
    ELEVATION = 17
    DISTANCE = 18
    # Steps from an earlier answer:
    ANOTHER = 19
    FARTHER = 20
    NEARER = 21
    LEFTWARD = 22
    RIGHTWARD = 23
    HIGHER = 24
    LOWER = 25
    BIGGER = 26
    SMALLER = 27


MEASURES = tuple(role for role in Role if Role.LENGTH <= role <= Role.DISTANCE)
STEPS = tuple(role for role in Role if role >= Role.ANOTHER)


class Word(NamedTuple):
    """A word with its tags. A noun's relation and flags are those of its last word.

    Attributes:
        nested: Whether an anchor, or a measure, belongs to an anchor and not to the target.
        is_target: Whether it is the last word of the name of the thing, or of the destination.
        continues: Whether it is in one phrase with the word before it.
    """

    text: str
    role: Role = Role.OTHER
    relation: Relation = Relation.NONE
    nested: bool = False
    negated: bool = False
    is_target: bool = False
    segment: Segment = Segment.THING
    continues: bool = False
