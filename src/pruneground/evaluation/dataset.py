"""A folder of labelled scans, boxes and sentences, laid out as docs/data.md describes."""

import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pruneground.errors import InputError
from pruneground.formats import read_scan
from pruneground.formats.objects_json import object_from_fields
from pruneground.geometry.arrays import Ints
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan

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


class Dataset:
    """Reads each table once, when it is first used."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)
        if not (self.root / "benchmarks" / "splits.json").is_file():
            raise InputError(f"{self.root} is not a data folder: benchmarks/splits.json is missing")

    def scenes(self, split: str) -> list[str]:
        """Return the names of a split's scenes that have boxes."""
        try:
            names = json.loads((self.root / "benchmarks" / "splits.json").read_bytes())[split]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"benchmarks/splits.json does not list a {split!r} split") from error
        return [name for name in names if name in self.objects]

    @cached_property
    def objects(self) -> dict[str, list[SceneObject]]:
        """The true objects of each scene."""
        return _by_scene(self._table("objects", lambda r: (r["scene"], object_from_fields(r))))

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
        return [sentence for sentence in self._sentences if sentence.split == split]

    def phrases(self) -> list[tuple[str, int, list[str]]]:
        """Return noun phrases for training objects, as scene, object id and phrases."""
        return self._table(
            "train_phrases", lambda r: (r["scene"], r["target"], r["phrases"]), optional=True
        )

    def target(self, sentence: Sentence) -> SceneObject:
        """Return the object that a sentence means."""
        for item in self.objects.get(sentence.scene, []):
            if item.id == sentence.target:
                return item
        raise InputError(f"a sentence means object {sentence.target}, which {sentence.scene} lacks")

    def scans(self, split: str, folder: str = "scans") -> dict[str, Path]:
        """Return the split's files in `scans` or `shapes`, by scene."""
        suffix = ".ply" if folder == "scans" else ".npz"
        paths = {name: self.root / folder / split / (name + suffix) for name in self.scenes(split)}
        return {name: path for name, path in paths.items() if path.is_file()}

    def fingerprint(self, split: str) -> str:
        """Return a digest that changes when a table or one of the split's scans does."""
        folders = (
            self.root / "benchmarks",
            self.root / "scans" / split,
            self.root / "shapes" / split,
        )
        digest = hashlib.sha256()
        for path in sorted(path for folder in folders for path in folder.glob("*.*")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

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
