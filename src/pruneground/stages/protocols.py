"""The three stages that answer a sentence. Any object with the right method can be one.

Stages work in the room frame: metres, z up, the floor at 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import Description, Parse
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Query:
    """One sentence on its way through the stages. A stage may append to `notes`.

    Attributes:
        kinds: Each of the room's objects' chance of being of the target's kind.
        plausible: Marks those whose chance is enough.
        ranking: The built-in scorer's, over the whole room.
        ignored: The words that are not honoured. A stage may add to them, or take some over.
        parts: How many queries the sentence makes in all, for its rooms and its destination.
    """

    parse: Parse
    viewpoint: Viewpoint | None
    notes: list[str]
    kinds: Floats
    plausible: Mask
    ranking: Ranking
    ignored: list[str]
    parts: int = 1

    @property
    def text(self) -> str:
        return self.parse.text

    def note(self, *remarks: str) -> None:
        """Add to `notes` what is not there yet."""
        self.notes.extend(remark for remark in remarks if remark not in self.notes)


@dataclass(frozen=True)
class Choice:
    """An object that a grounder puts forward.

    Attributes:
        item: One of the scan's objects, or a new one with the grounder's own box.
        score: From 0 to 1, the belief that it is the one meant.
        anchors: The objects that it was placed against.
        plausible: False if it is merely the best of a bad lot.
        label: What to call it, if the grounder knows better than the detector.
    """

    item: SceneObject
    score: float
    anchors: tuple[SceneObject, ...] = ()
    plausible: bool = True
    label: str | None = None


class Pruner(Protocol):
    """Narrows the room down to where the target may be."""

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        """Return the region to search."""
        ...


class Reformulator(Protocol):
    """Restates the sentence as simple statements."""

    def reformulate(self, scan: PreparedScan, query: Query, region: Region) -> Description:
        """Return the description for the grounder."""
        ...


class Grounder(Protocol):
    """Picks the target from the region."""

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> Sequence[Choice]:
        """Return choices, best first."""
        ...
