"""A data folder in PruneGround's own layout, as docs/data.md describes it."""

import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.objects_json import object_from_fields
from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import SceneObject
from pruneground.research.evaluation.records import Pose, Sentence

SPLITS = Path("benchmarks", "splits.json")


class Tables:
    """Reads each table once, when it is first used."""

    notes = ()

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def objects(self) -> dict[str, list[SceneObject]]:
        return _by_scene(self._table("objects", lambda r: (r["scene"], object_from_fields(r))))

    @cached_property
    def poses(self) -> dict[str, dict[int | str, Pose]]:
        def entry(row: dict[str, Any]) -> tuple[str, int | str, Pose]:
            values = (np.array(row[key], float) if row.get(key) else None for key in Pose._fields)
            return row["scene"], row["id"], Pose(*values)

        poses: dict[str, dict[int | str, Pose]] = {}
        for scene, identifier, pose in self._table("objects", entry):
            poses.setdefault(scene, {})[identifier] = pose
        return poses

    @cached_property
    def palettes(self) -> dict[str, dict[int, Floats]]:
        def entry(row: dict[str, Any]) -> tuple[str, int, Floats]:
            return row["scene"], row["id"], np.c_[np.divide(row["rgb"], 255), row["weights"]]

        palettes: dict[str, dict[int, Floats]] = {}
        for scene, identifier, palette in self._table("object_colours", entry, optional=True):
            palettes.setdefault(scene, {})[identifier] = palette
        return palettes

    @cached_property
    def sentences(self) -> list[Sentence]:
        def sentence(row: dict[str, Any]) -> Sentence:
            known = {key: row[key] for key in Sentence.__dataclass_fields__ if key in row}
            return Sentence(**known)

        return self._table("queries", sentence)

    def scenes(self, split: str) -> list[str]:
        try:
            names = json.loads((self._root / SPLITS).read_bytes())[split]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{SPLITS} does not list a {split!r} split") from error
        return [name for name in names if name in self.objects]

    def scan(self, scene: str, split: str, folder: str) -> Path:
        return self._root / folder / split / (scene + (".ply" if folder == "scans" else ".npz"))

    def detections(self) -> dict[str, dict[str, list[SceneObject]]]:
        sources = defaultdict(list)
        for source, *entry in self._table(
            "detections", lambda r: (r["source"], r["scene"], object_from_fields(r)), optional=True
        ):
            sources[source].append(tuple(entry))
        return {source: _by_scene(entries) for source, entries in sources.items()}

    def phrases(self) -> list[tuple[str, int, list[str]]]:
        return self._table(
            "train_phrases", lambda r: (r["scene"], r["target"], r["phrases"]), optional=True
        )

    def contents(self, split: str) -> Iterator[bytes]:
        folders = ("benchmarks", f"scans/{split}", f"shapes/{split}")
        paths = sorted(path for name in folders for path in (self._root / name).glob("*.*"))
        return (path.read_bytes() for path in paths)

    def _table[Row](
        self, name: str, convert: Callable[[Any], Row], *, optional: bool = False
    ) -> list[Row]:
        return read_rows(self._root / "benchmarks" / f"{name}.jsonl.gz", convert, optional=optional)


def read_rows[Row](
    path: Path, convert: Callable[[Any], Row], *, optional: bool = False
) -> list[Row]:
    """Read JSON Lines, which may be gzipped."""
    if optional and not path.exists():
        return []
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [convert(json.loads(line)) for line in content.splitlines() if line.strip()]
    except KeyError as error:
        raise InputError(f"{path}: a row lacks {error}") from error
    except (OSError, EOFError, ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}") from error


def _by_scene(entries: Iterable[Any]) -> dict[str, list[SceneObject]]:
    scenes: dict[str, dict[int | str, SceneObject]] = defaultdict(dict)
    for scene, item in entries:
        scenes[scene][item.id] = item
    return {scene: list(items.values()) for scene, items in scenes.items()}
