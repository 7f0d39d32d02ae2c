"""A folder of labelled scans, boxes and sentences, in either layout of docs/data.md."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats import read_scan
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.research.evaluation.downloads import Downloads
from pruneground.research.evaluation.records import Files, Pose, Sentence, room_of
from pruneground.research.evaluation.scannet import MESH, ScanFolder
from pruneground.research.evaluation.tables import SPLITS, Tables, read_rows

FOLDS = 5


def fold_of(scene: str) -> int:
    """Return the fold, from 1 to `FOLDS`, that a scene's room belongs to."""
    return zlib.crc32(room_of(scene).encode()) % FOLDS + 1


class Dataset:
    """With a `fold` from 1 to `FOLDS`, that share of the training rooms stands in for "val"."""

    def __init__(self, root: str | Path, fold: int | None = None) -> None:
        self.root, self.fold = Path(root), fold
        layout = Tables if (self.root / SPLITS).is_file() else Downloads
        self._files: Files = layout(self.root)

    @property
    def objects(self) -> Mapping[str, list[SceneObject]]:
        """The true objects of each scene. Those of a benchmark's hidden split have none."""
        return self._files.objects

    @property
    def poses(self) -> Mapping[str, dict[int | str, Pose]]:
        """The pose of each true object, by scene and then by id."""
        return self._files.poses

    @property
    def palettes(self) -> Mapping[str, dict[int, Floats]]:
        """Objects' main colours from 0 to 1, each with its share, where they are known."""
        return self._files.palettes

    @property
    def notes(self) -> Sequence[str]:
        """What is left out for lack of a file."""
        return self._files.notes

    def scenes(self, split: str) -> list[str]:
        """Return the names of a split's scenes."""
        return [n for n in self._files.scenes(self._listed_as(split)) if self._keeps(split, n)]

    def detections(self) -> dict[str, dict[str, list[SceneObject]]]:
        """Return other detectors' objects, by source and scene."""
        return self._files.detections()

    def sentences(self, split: str) -> list[Sentence]:
        """Return a split's sentences."""
        listed = self._listed_as(split)
        own = (s for s in self._files.sentences if s.split == listed)
        # A matched sentence's answer was inferred: good enough to learn from, not to measure on.
        usable = (s for s in own if split == "train" or s.source != "matched")
        return [s for s in usable if self._keeps(split, s.scene)]

    def phrases(self) -> list[tuple[str, int, list[str]]]:
        """Return noun phrases for training objects, as scene, object id and phrases."""
        return [row for row in self._files.phrases() if self._keeps("train", row[0])]

    def outside(self, name: str, split: str) -> list[dict[str, Any]]:
        """Return a split's rows of one of the optional sets in `outside/`."""
        rows = read_rows(self.root / "outside" / f"{name}.jsonl.gz", dict, optional=True)
        return [row for row in rows if row.get("split", "val") == split]

    def target(self, sentence: Sentence) -> SceneObject:
        """Return the object that a sentence means."""
        for item in self.objects.get(sentence.scene, []):
            if item.id == sentence.target:
                return item
        raise InputError(f"a sentence means object {sentence.target}, which {sentence.scene} lacks")

    def scans(self, split: str, folder: str = "scans") -> dict[str, Path]:
        """Return the split's files in `scans` or `shapes`, by scene, for `read_labelled`."""
        paths = {n: self._files.scan(n, self._listed_as(split), folder) for n in self.scenes(split)}
        return {name: path for name, path in paths.items() if path and path.is_file()}

    def fingerprint(self, split: str) -> str:
        """Return a digest that changes when a table or one of the split's scans does."""
        digest = hashlib.sha256(bytes(self.fold or 0))
        for content in self._files.contents(split):
            digest.update(content)
        return digest.hexdigest()

    def _listed_as(self, split: str) -> str:
        return "train" if self.fold else split

    def _keeps(self, split: str, scene: str) -> bool:
        return not self.fold or (fold_of(scene) == self.fold) == (split != "train")


def is_scannets(path: Path) -> bool:
    """Whether a scan is one of ScanNet's meshes, whose file is not in its boxes' frame."""
    return path.name == path.parent.name + MESH


def has_labels(path: Path) -> bool:
    """Whether `read_labelled` knows each point's object in one of the `scans`."""
    if is_scannets(path):
        return ScanFolder(path).is_labelled
    return path.with_suffix(".labels.npz").exists()


def read_labelled(path: Path) -> tuple[Scan, Ints | None]:
    """Return a scan or shape file's points and, where they are known, each point's object id."""
    if is_scannets(path):
        return ScanFolder(path).points()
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
