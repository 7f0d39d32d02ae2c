"""A data folder that holds the official downloads as they come."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from pruneground.base.errors import InputError
from pruneground.formats.reading import read_text
from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import SceneObject
from pruneground.research.evaluation.official_sentences import (
    read_classes,
    read_referit,
    read_scanrefer,
)
from pruneground.research.evaluation.records import Sentence, room_of
from pruneground.research.evaluation.scannet import MESH, ScanFolder

_SPLITS = ("train", "val", "test")
_CLASSES = "scannetv2-labels.combined.tsv"
_DEPTH = 4  # folders below the root


class Downloads:
    """Finds ScanNet's scans and the benchmarks' files in any subfolder. Nothing is copied."""

    def __init__(self, root: Path) -> None:
        self._root, self._files, self._scans = root, dict[str, Path](), dict[str, ScanFolder]()
        folders = [root] if root.is_dir() else []
        for _ in range(_DEPTH + 1):
            inner = []
            for folder in folders:
                if (mesh := folder / f"{folder.name}{MESH}").is_file():
                    self._scans.setdefault(folder.name, ScanFolder(mesh))
                    continue
                for path in sorted(folder.glob("[!.]*")):
                    inner += [path] * path.is_dir()
                    self._files.setdefault(path.name.lower(), path)
            folders = inner
        if not self._scans:
            raise InputError(
                f"{root} is not a data folder: it holds neither benchmarks/splits.json"
                " nor ScanNet's scan folders"
            )
        read = cache(lambda scene: self._scans[scene].objects())
        self.objects = _OnDemand(self._scans, lambda scene: read(scene)[0])
        self.poses = _OnDemand(self._scans, lambda scene: read(scene)[1])

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [s for s in self._listed if s.split and s.scene in self._scans]

    @property
    def notes(self) -> list[str]:
        notes = []
        if count := sum(s.scene not in self._scans for s in self._listed):
            notes.append(f"Left out {count:,} sentences whose scans are not in the folder.")
        if count := sum(not s.split and s.scene in self._scans for s in self._listed):
            notes.append(
                f"Left out {count:,} sentences whose split is unknown;"
                " add scannetv2_train.txt and scannetv2_val.txt from ScanNet's repository."
            )
        if self._scanrefer and _CLASSES not in self._files:
            notes.append(f"ScanRefer's unique and multiple subsets need ScanNet's {_CLASSES}.")
        return notes

    def scenes(self, split: str) -> list[str]:
        return [name for name in sorted(self._scans) if self._splits.get(room_of(name)) == split]

    def scan(self, scene: str, split: str, folder: str) -> Path | None:
        return self._scans[scene].mesh if folder == "scans" else None

    def detections(self) -> dict[str, dict[str, list[SceneObject]]]:
        return {}

    @property
    def palettes(self) -> dict[str, dict[int, Floats]]:
        return {}

    def phrases(self) -> list[tuple[str, int, list[str]]]:
        return []

    def contents(self, split: str) -> Iterator[bytes]:
        # The meshes take gigabytes, and nobody edits them.
        yield repr([(n, self._scans[n].mesh.stat().st_size) for n in self.scenes(split)]).encode()
        yield repr([sentence for sentence in self.sentences if sentence.split == split]).encode()

    @cached_property
    def _listed(self) -> list[Sentence]:
        paths = {name: self._files.get(f"{name}.csv") for name in ("nr3d", "sr3d")}
        others = (read_referit(path, name, self._splits) for name, path in paths.items() if path)
        return [*self._scanrefer, *(sentence for own in others for sentence in own)]

    @cached_property
    def _scanrefer(self) -> list[Sentence]:
        classes = read_classes(self._files[_CLASSES]) if _CLASSES in self._files else None
        paths = {split: self._files.get(f"scanrefer_filtered_{split}.json") for split in _SPLITS}
        return [s for split, p in paths.items() if p for s in read_scanrefer(p, split, classes)]

    @cached_property
    def _splits(self) -> dict[str, str]:
        """Each room's split. ScanRefer follows ScanNet's, so it stands in for missing lists."""
        splits = {room_of(sentence.scene): sentence.split for sentence in self._scanrefer}
        for split in _SPLITS:
            if path := self._files.get(f"scannetv2_{split}.txt"):
                splits |= dict.fromkeys(map(room_of, read_text(path).split()), split)
        if not splits:
            raise InputError(
                f"{self._root} does not say which scans are for training;"
                " add scannetv2_train.txt and scannetv2_val.txt, or ScanRefer's files"
            )
        return splits


class _OnDemand[Value](Mapping[str, Value]):
    """Reads a scene only when it is asked for."""

    def __init__(self, scenes: Collection[str], read: Callable[[str], Value]) -> None:
        self._scenes, self._read = scenes, read

    def __getitem__(self, scene: str) -> Value:
        return self._read(scene)

    def __iter__(self) -> Iterator[str]:
        return iter(self._scenes)

    def __len__(self) -> int:
        return len(self._scenes)
