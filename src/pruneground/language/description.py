"""What a sentence says, in the two forms that the stages pass along."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from pruneground.geometry.arrays import Floats, Ints
from pruneground.language.measures import Measure
from pruneground.language.relations import Relation
from pruneground.language.tags import Intent, Role

SPEAKER_NAME, EARLIER_NAME = "speaker's viewpoint", "earlier answer"
MOST_STATEMENTS = 5  # that a reformulator writes or adds up to


@dataclass(frozen=True)
class Mention:
    """Words that name a thing.

    Attributes:
        name: The noun, in the form under which it is looked up.
        plural: Whether it was written as a plural.
        relation: How the subject stands to this thing; NONE for the target.
        nested: Whether that subject is the previous mention, not the target.
        negated: Whether the relation is denied.
        adjectives: The words that describe this thing.
        typed: Its words as they were written.
        measures: Its sizes, and for an anchor its distance from the target.
        kinds: If it is a need, how well each kind of object serves it.
        place: Where its last word is in the `Phrase`, or -1.
        identifier: The one object that it means, if that is an earlier answer.
    """

    name: str
    plural: bool = False
    relation: Relation = Relation.NONE
    nested: bool = False
    negated: bool = False
    adjectives: tuple[str, ...] = ()
    typed: str = ""
    measures: tuple[Measure, ...] = ()
    kinds: tuple[tuple[str, float], ...] = ()
    place: int = -1
    identifier: int | str | None = None


@dataclass(frozen=True, eq=False)
class Phrase:
    """The words that the scorer weighs: no politeness, destination or measure.

    Attributes:
        states: (1 + words, width) the encoder's, of the whole and then of each word.
        tags: (1 + words, 3) the role, the relation, and the flags as bits.
    """

    states: Floats
    tags: Ints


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
class Spot:
    """A free place, by how it stands to one or two objects. Its `size` is in metres."""

    relation: Relation
    anchors: tuple[Parse, ...]
    size: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Parse:
    """The parser's reading of a sentence.

    Attributes:
        text: The sentence as it was given.
        mentions: The thing meant, and then the other things that describe it.
        phrase: Its description, encoded.
        places: Phrases that place the target in the room, such as "in the corner".
        wants_all: Whether it asks for every object that fits.
        number: How many those are said to be.
        rank: How many rivals come before the target, as an ordinal says.
        room: The room that it is said to be in.
        storey: The floor that it is said to be on.
        stance: The things by which the speaker says where they are.
        steps: How it is said to differ from an earlier answer, with the words that say so.
        passed_over: The ids of the earlier answers that it turns down, the latest last.
        destination: Where it is to be put.
        spot: The place that is asked for, if it is not an object.
        is_unnamed: Whether the target is only "this", "it" or "the one".
        ignored: The words that cannot be honoured in any scan.
        corrections: Misspelt words, with what they were read as.
    """

    text: str
    mentions: tuple[Mention, ...]
    phrase: Phrase
    intent: Intent = Intent.FIND
    places: tuple[str, ...] = ()
    wants_all: bool = False
    number: int | None = None
    rank: int = 0
    room: str = ""
    storey: str = ""
    stance: tuple[Mention, ...] = ()
    steps: tuple[tuple[Role, str], ...] = ()
    passed_over: tuple[int | str, ...] = ()
    destination: Parse | None = None
    spot: Spot | None = None
    is_unnamed: bool = False
    is_english: bool = True
    ignored: tuple[str, ...] = ()
    corrections: tuple[tuple[str, str], ...] = ()

    @property
    def target(self) -> Mention:
        return self.mentions[0]

    @property
    def target_name(self) -> str:
        return self.target.name

    @property
    def has_conditions(self) -> bool:
        """Whether its phrase says anything about the target beyond its name."""
        anchors = [n for n in self.anchors() if self.mentions[n].place >= 0]
        return bool(anchors or self.places or self.target.adjectives)

    @property
    def is_part(self) -> bool:
        """Whether the target is said to be a part of something."""
        return any(own.relation == Relation.PART_OF and not own.nested for own in self.mentions)

    @property
    def is_in_hand(self) -> bool:
        """Whether only the destination is to be found, as in "put this on the table"."""
        return self.destination is not None and self.is_unnamed and not self.has_conditions

    def why_nothing_is_meant(self) -> str:
        """Return the reason, or nothing if the sentence does describe something."""
        if self.intent == Intent.NONE:
            return "The sentence is about nothing in the room."
        is_described = self.has_conditions or self.target.measures or self.wants_all
        if self.is_english and self.is_unnamed and not is_described:
            return "The sentence names nothing, and follows no earlier answer."
        return ""

    def with_target(self, **changes: Any) -> Parse:
        return replace(self, mentions=(replace(self.target, **changes), *self.mentions[1:]))

    def anchors(self) -> list[int]:
        """Return which mentions stand in a relation to something."""
        return [n for n, mention in enumerate(self.mentions) if mention.relation != Relation.NONE]

    def describe(self) -> Description:
        """Return the sentence's own statements, with nothing added."""
        target = self.target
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
