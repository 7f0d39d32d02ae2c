"""What MCDR asks a VLM for, and the form of its reply."""

from __future__ import annotations

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pruneground.language.description import MOST_STATEMENTS, Description
from pruneground.language.relations import Relation
from pruneground.stages.options import Rewrite
from pruneground.stages.vlm import UnusableReplyError, VlmReply

_NOT_OFFERED = (
    *(Relation.NONE, Relation.SEEN_FACING, Relation.SEEN_FROM),
    *(Relation.FACING, Relation.TURNED_FROM, Relation.AT_END),
)
RELATIONS: list[Any] = [relation.value for relation in Relation if relation not in _NOT_OFFERED]
_LONGEST = 40  # characters

_IMAGES = "The two images show one part of a room from two sides, a quarter turn apart.\n"
_TASK = """\
A description of one object in a room follows. Restate it as JSON, and write nothing else.
- "target": the name of the object meant, without adjectives.
- "attributes": what the description says of the target itself, such as its colour, material or \
shape, in a word or two each.
- "anchors": the names of the other objects that the description mentions.
"""
_AUGMENT = """\
- "visible_attributes": further attributes of the target that the images clearly show.
- "visible_anchors": further objects close to the target that the images clearly show.
"""
_STATEMENTS = f"""\
- "statements": at most {MOST_STATEMENTS} facts, each placing the target against one anchor. Put \
the description's own facts first, and repeat none. An anchor may keep its adjectives. The \
relation is one of: {", ".join(RELATIONS)}. For "between", the anchor names both, as in \
"desk and door".
Leave a list empty when there is nothing to put in it.
For example, "find a tall green vase, the one standing on the oak shelf" gives:
"""
_EXAMPLE = {
    "target": "vase",
    "attributes": ["tall", "green"],
    "anchors": ["shelf"],
    "visible_attributes": [],
    "visible_anchors": [],
    "statements": [{"relation": "on", "anchor": "oak shelf"}],
}


def instructions(mode: Rewrite) -> str:
    """Return the part of the prompt that comes before the images."""
    example = {key: value for key, value in _EXAMPLE.items() if key not in _left_out(mode)}
    fields = _TASK + _AUGMENT * (mode == "augment") + _STATEMENTS
    return _IMAGES * (mode != "text") + fields + json.dumps(example) + "\n"


def _tidy(value: Any) -> Any:
    """Servers that ignore the schema let a model run on, which is no reason to refuse it."""
    if isinstance(value, str):
        return " ".join(value.lower().replace("_", " ").strip(" .").split())[:_LONGEST]
    return value[:MOST_STATEMENTS] if isinstance(value, list) else value


_Phrase = Annotated[str, Field(max_length=_LONGEST), BeforeValidator(_tidy)]
_Phrases = Annotated[list[_Phrase], Field(max_length=MOST_STATEMENTS), BeforeValidator(_tidy)]


class _Closed(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


class Statement(_Closed):
    relation: Annotated[str, Field(json_schema_extra={"enum": RELATIONS}), BeforeValidator(_tidy)]
    anchor: _Phrase


class Restated(_Closed):
    target: _Phrase
    attributes: _Phrases
    anchors: _Phrases
    visible_attributes: _Phrases
    visible_anchors: _Phrases
    statements: Annotated[
        list[Statement], Field(max_length=MOST_STATEMENTS), BeforeValidator(_tidy)
    ]

    @classmethod
    def schema_for(cls, mode: Rewrite) -> dict[str, Any]:
        """Return the JSON schema of a reply."""
        schema = cls.model_json_schema()
        for key in _left_out(mode):
            del schema["properties"][key]
            schema["required"].remove(key)
        return schema

    @classmethod
    def read(cls, reply: VlmReply, mode: Rewrite) -> Restated:
        """Check a reply against the schema."""
        try:
            restated = cls.model_validate(reply.json() | {key: [] for key in _left_out(mode)})
        except (TypeError, ValidationError) as error:
            raise UnusableReplyError("gave a rewrite that does not fit the schema") from error
        if not _is_worded(restated.target):
            raise UnusableReplyError("named no target")
        return restated

    def anchor_names(self) -> tuple[str, ...]:
        """Return every anchor, whether listed or only used in a statement."""
        listed = _distinct([*self.anchors, *self.visible_anchors])
        used = _distinct([statement.anchor for statement in self.statements])
        return (*listed, *(anchor for anchor in used if not _is_among(anchor, listed)))

    def described(self, anchors: tuple[str, ...]) -> Description:
        """Return the description that keeps only these anchors."""
        target = _bare(self.target)
        attributes = _distinct([*self.attributes, *self.visible_attributes])
        facts = {
            f"the {target} is {statement.relation} the {_bare(statement.anchor)}": None
            for statement in self.statements
            if _is_among(statement.anchor, anchors)
        }
        looks = f"the {target} is {' and '.join(attributes)}" if attributes else f"the {target}"
        return Description(
            target, attributes, anchors, tuple(facts), ". ".join([looks, *facts]) + "."
        )


def _is_among(phrase: str, names: tuple[str, ...]) -> bool:
    """Whether a phrase is one of these names, with or without adjectives."""
    return any(f" {phrase}".endswith(f" {name}") for name in names)


def _left_out(mode: Rewrite) -> tuple[str, ...]:
    return () if mode == "augment" else ("visible_attributes", "visible_anchors")


def _is_worded(phrase: str) -> bool:
    return any(character.isalpha() for character in phrase)


def _bare(phrase: str) -> str:
    return phrase.removeprefix("the ").removeprefix("a ").removeprefix("an ")


def _distinct(phrases: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_bare(phrase) for phrase in phrases if _is_worded(phrase)))
