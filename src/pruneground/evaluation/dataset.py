"""A folder of labelled scans, boxes and sentences, laid out as docs/data.md describes."""

import gzip
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pruneground.errors import InputError
from pruneground.formats import read_scan
from pruneground.formats.objects_json import object_from_fields
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan

FOLDS = 5
NO_TARGET = -1  # of a sentence that is asked in a room where nothing fits it
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Sentence:
    """A sentence with its answer. The fields after `text` are optional in the file."""

    dataset: str
    split: str
    scene: str
    target: int
    text: str
    unique: bool | None = None
    easy: bool | None = None
    view_dependent: bool | None = None
    relation: str | None = None
    source: str | None = None


class Pose(NamedTuple):
    """What training may know of an object beyond its box: its mean point, and its front's x, y."""

    centroid: Floats | None
    facing: Floats | None


def room_of(scene: str) -> str:
    """Return the name that scans of one room share: all before the last underscore."""
    return scene.rsplit("_", 1)[0]


def fold_of(scene: str) -> int:
    """Return the fold, from 1 to `FOLDS`, that a scene's room belongs to."""
    return zlib.crc32(room_of(scene).encode()) % FOLDS + 1


class Dataset:
    """Reads each table once, when it is first used.

    With a `fold` from 1 to `FOLDS`, that share of the training rooms takes the place of "val".
    """

    def __init__(self, root: str | Path, fold: int | None = None) -> None:
        self.root, self.fold = Path(root), fold
        if not (self.root / "benchmarks" / "splits.json").is_file():
            raise InputError(f"{self.root} is not a data folder: benchmarks/splits.json is missing")

    def scenes(self, split: str) -> list[str]:
        """Return the names of a split's scenes that have boxes."""
        listed = self._listed_as(split)
        try:
            names = json.loads((self.root / "benchmarks" / "splits.json").read_bytes())[listed]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"benchmarks/splits.json does not list a {listed!r} split") from error
        return [name for name in names if name in self.objects and self._keeps(split, name)]

    @cached_property
    def objects(self) -> dict[str, list[SceneObject]]:
        """The true objects of each scene."""
        return _by_scene(self._table("objects", lambda r: (r["scene"], object_from_fields(r))))

    @cached_property
    def poses(self) -> dict[tuple[str, int | str], Pose]:
        """The pose of each true object, by scene and id."""

        def entry(row: dict[str, Any]) -> tuple[tuple[str, int | str], Pose]:
            values = (np.array(row[key], float) if row.get(key) else None for key in Pose._fields)
            return (row["scene"], row["id"]), Pose(*values)

        return dict(self._table("objects", entry))

    def detections(self) -> dict[str, dict[str, list[SceneObject]]]:
        """Return other detectors' objects, by source and scene."""
        sources = defaultdict(list)
        for source, *entry in self._table(
            "detections", lambda r: (r["source"], r["scene"], object_from_fields(r)), optional=True
        ):
            sources[source].append(tuple(entry))
        return {source: _by_scene(entries) for source, entries in sources.items()}

    def sentences(self, split: str) -> list[Sentence]:
        """Return a split's sentences."""
        listed = self._listed_as(split)
        own = (s for s in self._sentences if s.split == listed and self._keeps(split, s.scene))
        # A matched sentence's answer was inferred: good enough to learn from, not to measure on.
        return [s for s in own if split == "train" or s.source != "matched"]

    def phrases(self) -> list[tuple[str, int, list[str]]]:
        """Return noun phrases for training objects, as scene, object id and phrases."""
        rows = self._table(
            "train_phrases", lambda r: (r["scene"], r["target"], r["phrases"]), optional=True
        )
        return [row for row in rows if self._keeps("train", row[0])]

    def target(self, sentence: Sentence) -> SceneObject:
        """Return the object that a sentence means."""
        for item in self.objects.get(sentence.scene, []):
            if item.id == sentence.target:
                return item
        raise InputError(f"a sentence means object {sentence.target}, which {sentence.scene} lacks")

    def scans(self, split: str, folder: str = "scans") -> dict[str, Path]:
        """Return the split's files in `scans` or `shapes`, by scene."""
        suffix = ".ply" if folder == "scans" else ".npz"
        files = self.root / folder / self._listed_as(split)
        paths = {name: files / (name + suffix) for name in self.scenes(split)}
        return {name: path for name, path in paths.items() if path.is_file()}

    def fingerprint(self, split: str) -> str:
        """Return a digest that changes when a table or one of the split's scans does."""
        folders = (
            self.root / "benchmarks",
            self.root / "scans" / split,
            self.root / "shapes" / split,
        )
        digest = hashlib.sha256(bytes(self.fold or 0))
        for path in sorted(path for folder in folders for path in folder.glob("*.*")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def _listed_as(self, split: str) -> str:
        return "train" if self.fold else split

    def _keeps(self, split: str, scene: str) -> bool:
        return not self.fold or (fold_of(scene) == self.fold) == (split != "train")

    @cached_property
    def _sentences(self) -> list[Sentence]:
        def sentence(row: dict[str, Any]) -> Sentence:
            known = {key: row[key] for key in Sentence.__dataclass_fields__ if key in row}
            return Sentence(**known)

        return self._table("queries", sentence)

    def _table(
        self, name: str, convert: Callable[[Any], _Row], *, optional: bool = False
    ) -> list[_Row]:
        path = self.root / "benchmarks" / f"{name}.jsonl.gz"
        if optional and not path.exists():
            return []
        try:
            lines = gzip.decompress(path.read_bytes()).splitlines()
            return [convert(json.loads(line)) for line in lines if line.strip()]
        except KeyError as error:
            raise InputError(f"{path}: a row lacks {error}") from error
        except (OSError, EOFError, ValueError, TypeError) as error:
            raise InputError(f"{path}: {error}") from error


def read_labelled(path: Path) -> tuple[Scan, Ints | None]:
    """Return a scan or shape file's points and, where they are known, each point's object id."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return Scan(arrays["xyz_mm"] / 1000), arrays["instance"].astype(np.int64)
    scan, labels = read_scan(path), path.with_suffix(".labels.npz")
    if not labels.exists():
        return scan, None
    with np.load(labels) as arrays:
        instances = arrays["instance"].astype(np.int64)
    if len(instances) != len(scan):
        raise InputError(f"{labels} labels {len(instances)} points, but the scan has {len(scan)}")
    return scan, instances


def _by_scene(entries: list[Any]) -> dict[str, list[SceneObject]]:
    scenes: dict[str, dict[int | str, SceneObject]] = defaultdict(dict)
    for scene, item in entries:
        scenes[scene][item.id] = item
    return {scene: list(items.values()) for scene, items in scenes.items()}
