"""Answers, in the input file's own frame and unit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pruneground.formats.objects_json import OWN_DETECTOR, fields_of
from pruneground.geometry.arrays import Floats, rounded
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.language.areas import kind_at
from pruneground.language.description import Description, Parse
from pruneground.language.tags import Intent
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.options import ROBOT_RADIUS

_HAS_A_FRONT = 0.5


class Room(NamedTuple):
    """A room's number, and its kind where the match is: "kitchen", or None if that is unclear."""

    id: int
    kind: str | None


class Goal(NamedTuple):
    """Where a robot should stand on the floor, and the level direction that it should face."""

    position: Floats
    forward: Floats


@dataclass(frozen=True, eq=False)
class Match:
    """An object in the scene.

    Attributes:
        id: Unique within the scene. The user's own boxes keep their ids.
        label: Its likeliest name.
        score: From 0 to 1, the belief that it is the one meant. In `Scene.objects`, the belief
            that it is an object with that name.
        box: Upright, and turned with the object.
        aabb: Along the file's axes, and tight on the object.
        facing: (3,) the direction out of its front, or None if it shows no front.
        anchors: The objects that the sentence placed it against.
        room: The room that it is in.
        goal: Free floor from which it can be seen and reached, or None if the scan shows none.
        item: The same object as the stages saw it, in the room frame.
        scan: Its room as they saw it.
    """

    id: int | str
    label: str
    score: float
    box: Box
    aabb: Box
    facing: Floats | None
    anchors: tuple[Match, ...]
    item: SceneObject = field(repr=False)
    scan: PreparedScan = field(repr=False)
    robot_radius: float = field(default=ROBOT_RADIUS, repr=False)

    @cached_property
    def goal(self) -> Goal | None:
        box, frame = self.item.box, self.scan.frame
        if (place := self.scan.source.stand_for(self.item, self.robot_radius)) is None:
            return None
        way = (box.center - place)[:2]
        return Goal(frame.to_file(place), frame.rotation[:, :2] @ way / np.hypot(*way))

    @cached_property
    def room(self) -> Room:
        return Room(self.scan.number, kind_at(self.scan.layout, self.item.box.center))

    @classmethod
    def of(
        cls,
        item: SceneObject,
        scan: PreparedScan,
        score: float | None = None,
        anchors: tuple[SceneObject, ...] = (),
        label: str | None = None,
        robot_radius: float = ROBOT_RADIUS,
    ) -> Match:
        """Map an object back to the file's frame."""
        box, label = scan.frame.box_to_file(item.box), label or item.label or "object"
        aabb = item.file_box or Box.between(box.low, box.high)
        if score is None:
            score = item.confidence
        facing = None
        if item.facing is not None and (sureness := np.hypot(*item.facing)) > _HAS_A_FRONT:
            facing = scan.frame.rotation[:, :2] @ item.facing / sureness
        placed = tuple(cls.of(anchor, scan, robot_radius=robot_radius) for anchor in anchors)
        return cls(item.id, label, score, box, aabb, facing, placed, item, scan, robot_radius)

    def to_dict(self) -> dict[str, Any]:
        """Return the match as JSON values."""
        return {
            "id": self.id,
            "label": self.label,
            "score": round(float(self.score), 4),
            "box": self.box.to_dict(),
            "aabb": self.aabb.to_dict(rotation=False),
            "facing": None if self.facing is None else rounded(self.facing),
            "anchors": [{"id": anchor.id, "label": anchor.label} for anchor in self.anchors],
            "room": self.room._asdict(),
            "goal": self.goal and {name: rounded(own) for name, own in self.goal._asdict().items()},
        }


def object_list(matches: Iterable[Match], frame: Frame) -> Any:
    """Return an `objects.json` as JSON values. It states a frame that is not metres with z up."""
    is_level = np.abs(frame.up).max() == 1
    entries = [
        fields_of(m.id, m.label, m.aabb if is_level else m.box, m.score, m.item.rgb)
        | ({} if m.item.rows is None else OWN_DETECTOR)
        for m in matches
    ]
    is_usual = frame.up[2] == frame.metres_per_unit == 1
    return entries if is_usual else {"frame": frame.to_dict(), "objects": entries}


@dataclass(frozen=True, eq=False)
class Pruned:
    """What pruning alone says about a sentence.

    Attributes:
        query: The sentence.
        found: Whether the scene seems to hold the thing meant.
        region: Where it was looked for.
        frame: The up direction and unit that were assumed.
        notes: What was guessed, widened or skipped.
    """

    query: str
    found: bool
    region: Region
    frame: Frame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as JSON values."""
        return {
            "query": self.query,
            "found": self.found,
            "region": self.region.to_dict(),
            "frame": self.frame.to_dict(),
            "notes": list(self.notes),
        }


@dataclass(frozen=True, eq=False)
class Result(Pruned):
    """The answer to a sentence.

    Attributes:
        matches: Best first. When nothing was found, these are the nearest misses.
        description: The sentence as it was understood.
        wants_all: Whether it asked for every object that fits, so that all `matches` are meant.
        room: The room that the best match is in, as the stages saw it.
        parse: The sentence as it was read.
        ignored: The words of the sentence that the answer does not honour.
        destination: For "put X on Y", the answer for Y.
        follows: The earlier sentences that it was read against, oldest first.
    """

    matches: tuple[Match, ...]
    description: Description
    wants_all: bool
    room: PreparedScan = field(repr=False)
    parse: Parse = field(repr=False)
    ignored: tuple[str, ...] = ()
    destination: Result | None = None
    follows: tuple[str, ...] = ()

    @property
    def intent(self) -> Intent:
        """What the sentence asks: "find", "count", "exists", or "none"."""
        return self.parse.intent

    @property
    def count(self) -> int:
        """How many objects are meant."""
        return len(self.meant)

    @property
    def meant(self) -> tuple[Match, ...]:
        """The answer without the alternatives: the best match, all of them, or none."""
        if not self.found:
            return ()
        return self.matches if self.wants_all else self.matches[:1]

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as JSON values."""
        return {
            **{"query": self.query, "found": self.found, "all": self.wants_all},
            **{"intent": self.intent.value, "count": self.count},
            "matches": [match.to_dict() for match in self.matches],
            "destination": self.destination and self.destination.to_dict(),
            "description": self.description.to_dict(),
            **{"ignored": list(self.ignored), "follows": list(self.follows)},
            **super().to_dict(),
        }
