"""Sets of commands that have no scans: is the thing to act on named rightly?"""

from collections.abc import Iterator
from typing import Any

from pruneground.language.lexicon import Lexicon
from pruneground.language.parser import Parser
from pruneground.language.synonyms import PRONOUNS, SPEAKER
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset

# HuRIC's roles that hold a thing to act on. Where to go counts only if there is no such thing.
_ACTED_ON = frozenset(
    "Theme Sought_entity Device Entity Phenomenon Item Containing_object Container_portal".split()
)
_GOING = ("Motion", "Arriving")
_NO_THING = PRONOUNS | SPEAKER | {"robot", "him", "her", "left", "right"}
_AGREEING = 0.6


def commands(data: Dataset, split: str) -> dict[str, list[tuple[str, str]]]:
    """Return each set's commands, with the name of the thing to act on."""
    huric = ((row["text"], [*_things(row)]) for row in data.outside("huric", split))
    return {
        "reverie": [(row["text"], row["label"]) for row in data.outside("reverie", split)],
        "huric": [
            (text, min(things, key=lambda own: own[0])[1]) for text, things in huric if things
        ],
    }


def is_named(parser: Parser, text: str, label: str) -> bool:
    """Whether the target has the label's last word, is a synonym of it, or is one kind of it."""
    target = parser.parse(text).target
    return any(
        _agree(parser.lexicon, name, noun_key(label))
        for name in (target.name, noun_key(target.typed))
    )


def _agree(lexicon: Lexicon, name: str, label: str) -> bool:
    if name.split()[-1:] == label.split()[-1:] or name.replace(" ", "") == label.replace(" ", ""):
        return True
    return name != "thing" and max(lexicon.fit(name, label), lexicon.fit(label, name)) >= _AGREEING


def _things(row: dict[str, Any]) -> Iterator[tuple[bool, str]]:
    for frame in row["frames"]:
        for role in (role for role in frame["roles"] if (role["head"] or "it") not in _NO_THING):
            is_looked_at = (frame["frame"], role["role"]) == ("Inspecting", "Ground")
            if frame["frame"] in _GOING:
                if role["role"] == "Goal":
                    yield True, role["head"]
            elif role["role"] in _ACTED_ON or is_looked_at:
                yield False, role["head"]
