"""What a detector finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box

STRUCTURE = frozenset({"wall", "floor", "ceiling"})
SMALL = 0.75  # metres along the longest side; a second look sees nothing more of a larger thing
FIRST_CLOSE_ID = 10**12  # of what a second look finds; beyond those of any first look
_CLEAR, _SOLID = 0.25, 0.8  # from which a thing is listed: its confidence, or if nameless its score


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object in a room.

    Attributes:
        id: Unique within the scene.
        label: The likeliest name, or None when the box has yet to be named.
        box: An upright box.
        score: From 0 to 1, the belief that this is one whole object.
        rgb: (3,) mean colour from 0 to 255.
        label_probabilities: Every name it may have. Empty when `label` is certain.
        rows: Which of the scan's points belong to it.
        squareness: Its outline from above, from 0 for round to 1 for rectangular.
        facing: (2,) the x and y out of its front. The less sure that is, the shorter.
        file_box: The tight box along the file's axes, if that is known.
        stated_score: The score that the user's list gave it, before repeats were weakened.
    """

    id: int | str
    label: str | None
    box: Box
    score: float = 1.0
    rgb: Floats | None = None
    label_probabilities: Mapping[str, float] = field(default_factory=dict)
    rows: Ints | None = None
    squareness: float | None = None
    facing: Floats | None = None
    file_box: Box | None = None
    stated_score: float | None = None

    @property
    def confidence(self) -> float:
        """The belief that it is an object with its label."""
        if self.stated_score is not None:
            return self.stated_score
        return self.score * self.label_probabilities.get(self.label or "", 1.0)

    @property
    def is_listed(self) -> bool:
        """False for a faint candidate, which only a sentence can bring forward."""
        is_nameless = self.label == "object" and self.score >= _SOLID
        return self.rows is None or self.confidence >= _CLEAR or is_nameless
