"""What a sentence says, in the two forms that the stages pass along."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pruneground.geometry.arrays import Floats
from pruneground.language.relations import Relation

SPEAKER_NAME = "speaker's viewpoint"
MOST_STATEMENTS = 5  # that a reformulator writes or adds up to


@dataclass(frozen=True)
class Mention:
    """Words that name a thing.

    Attributes:
        span: Which words of the sentence.
        name: The noun, in the form under which it is looked up.
        plural: Whether it was written as a plural.
        relation: How the subject stands to this thing; NONE for the target.
        nested: Whether that subject is the previous mention, not the target.
        negated: Whether the relation is denied.
        adjectives: The words that describe this thing.
    """

    span: range
    name: str
    plural: bool = False
    relation: Relation = Relation.NONE
    nested: bool = False
    negated: bool = False
    adjectives: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """A sentence as a target and simple statements about it.

    Attributes:
        target: The name of the thing meant.
        attributes: What it looks like and where it is, without reference to other things.
        anchors: The names of the other things.
        statements: One relation each.
        text: The wording that a grounder should take as evidence.
        parse: That wording as it was read, if it has been.
    """

    target: str
    attributes: tuple[str, ...]
    anchors: tuple[str, ...]
    statements: tuple[str, ...]
    text: str
    parse: Parse | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the description as JSON values."""
        lists = {key: list(getattr(self, key)) for key in ("attributes", "anchors", "statements")}
        return {"target": self.target, **lists}


@dataclass(frozen=True, eq=False)
class Parse:
    """The parser's reading of a sentence.

    Attributes:
        text: The sentence as it was given.
        mentions: Every thing that it may name, in order.
        target: Which mention is the thing meant.
        places: Phrases that place the target in the room, such as "in the corner".
        wants_all: Whether it asks for every object that fits.
        rank: How many rivals come before the target, as an ordinal says.
        readings: (mentions, width) the parser's encoding of each mention in its context.
        corrections: Misspelt words, with what they were read as.
    """

    text: str
    mentions: tuple[Mention, ...]
    target: int
    places: tuple[str, ...]
    wants_all: bool
    rank: int
    readings: Floats
    corrections: tuple[tuple[str, str], ...] = ()

    @property
    def target_name(self) -> str:
        return self.mentions[self.target].name

    @property
    def has_conditions(self) -> bool:
        """Whether it says anything about the target beyond its name."""
        return bool(self.anchors() or self.places or self.mentions[self.target].adjectives)

    def anchors(self) -> list[int]:
        """Return which mentions stand in a relation to something."""
        return [n for n, mention in enumerate(self.mentions) if mention.relation != Relation.NONE]

    def describe(self) -> Description:
        """Return the sentence's own statements, with nothing added."""
        target = self.mentions[self.target]
        statements: list[str] = []
        open_between = False
        for index in self.anchors():
            anchor = self.mentions[index]
            between = anchor.relation == Relation.BETWEEN
            if between and open_between:
                statements[-1] += f" and {_phrase(anchor)}"
            else:
                subject = self.mentions[index - 1] if anchor.nested else target
                verb = "is not" if anchor.negated else "is"
                statements.append(
                    f"{_phrase(subject)} {verb} {anchor.relation.value} {_phrase(anchor)}"
                )
            open_between = between and not open_between
        names = (self.mentions[index].name for index in self.anchors())
        return Description(
            target=target.name,
            attributes=(*target.adjectives, *self.places),
            anchors=tuple(dict.fromkeys(name for name in names if name != SPEAKER_NAME)),
            statements=tuple(dict.fromkeys(statements)),
            text=self.text,
            parse=self,
        )


def _phrase(mention: Mention) -> str:
    plain = (word for word in mention.adjectives if not word.startswith("not "))
    return " ".join(["the", *plain, mention.name])
