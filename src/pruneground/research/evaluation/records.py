"""What a data set holds, whichever way its files are laid out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import SceneObject

NO_TARGET = -1  # of a sentence that is asked in a room where nothing fits it


@dataclass(frozen=True)
class Sentence:
    """A sentence with its answer. The fields after `text` are optional in the file."""

    dataset: str
    split: str
    scene: str
    target: int
    text: str
    id: str | None = None
    unique: bool | None = None
    easy: bool | None = None
    view_dependent: bool | None = None
    relation: str | None = None
    source: str | None = None
    is_other_class: bool | None = None
    camera: Any = field(default=None, compare=False)  # where the writer stood; never an input


class Pose(NamedTuple):
    """What training may know of an object beyond its box: its mean point, and its front's x, y."""

    centroid: Floats | None
    facing: Floats | None


class Files(Protocol):
    """One layout of a data folder. Objects and poses go by scene, and poses then by id."""

    @property
    def objects(self) -> Mapping[str, list[SceneObject]]: ...

    @property
    def poses(self) -> Mapping[str, dict[int | str, Pose]]: ...

    @property
    def palettes(self) -> Mapping[str, dict[int, Floats]]: ...

    @property
    def sentences(self) -> Sequence[Sentence]: ...

    @property
    def notes(self) -> Sequence[str]:
        """What is left out for lack of a file."""
        ...

    def scenes(self, split: str) -> list[str]: ...

    def scan(self, scene: str, split: str, folder: str) -> Path | None:
        """Return where a scene's points in "scans" or "shapes" would be."""
        ...

    def detections(self) -> dict[str, dict[str, list[SceneObject]]]: ...

    def phrases(self) -> list[tuple[str, int, list[str]]]: ...

    def contents(self, split: str) -> Iterator[bytes]:
        """Yield bytes that change when the split's data does."""
        ...


def room_of(scene: str) -> str:
    """Return the name that scans of one room share: all before the last underscore."""
    return scene.rsplit("_", 1)[0]
