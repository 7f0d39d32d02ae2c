"""Scans that lie in the folders that a user allowed."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pruneground.api import load
from pruneground.app.hosting.shelf import Shelf
from pruneground.base.errors import InputError
from pruneground.formats import SCAN_READERS
from pruneground.formats.archives import ARCHIVES
from pruneground.formats.reading import suffix_of
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_FILES = ("path", "objects", "depth")
_LISTED = {*SCAN_READERS, *ARCHIVES} - {".txt", ".csv", ".tsv", ".bin"}  # those are rarely scans
_ABOVE = ("../cam_params.json", "../camera-intrinsics.txt")  # a capture may read these too
_DEEPEST = 4


class Folders:
    """Opens scans by name, and gives each an id for as long as the process lives."""

    def __init__(self, folders: Sequence[Path], budget: int, options: SceneOptions) -> None:
        self._roots, self._options = [folder.resolve() for folder in folders], options
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"there is no folder {folder}")
        self._shelf, self._numbers = Shelf(budget), count(1)
        self._sources: dict[str, dict[str, Any]] = {}

    def scans(self) -> Iterator[Path]:
        """Yield the files that look like scans."""
        for root in self._roots:
            for parent, folders, names in os.walk(root):
                is_deepest = len(Path(parent).relative_to(root).parts) >= _DEEPEST
                folders[:] = [] if is_deepest else sorted(f for f in folders if f[0] != ".")
                for path in (Path(parent, name) for name in sorted(names)):
                    if suffix_of(path) in _LISTED and self._allows(path):
                        yield path

    def open(self, **source: Any) -> str:
        """Open a scan with `load`'s keywords, and return its id."""
        self._sources[identifier := f"scene-{next(self._numbers)}"] = source
        try:
            self.scene(identifier)
        except BaseException:
            del self._sources[identifier]
            raise
        return identifier

    def scene(self, identifier: str) -> Scene:
        if (source := self._sources.get(identifier)) is None:
            raise InputError(f"no scene is called {identifier[:40]!r}; open its scan first")
        if scene := self._shelf.held(identifier):
            return scene
        files: dict[str, Any] = {
            key: self._allowed(source[key]) for key in _FILES if source.get(key)
        }
        if "path" not in files:
            raise InputError("name a scan")
        return self._shelf.get(
            identifier, list(files.values()), lambda: load(**source | files, **self._options)
        )

    def _allowed(self, name: str) -> Path:
        """Return a file in one of the folders. It does not tell whether others exist."""
        paths = (root / name.replace("\0", "") for root in self._roots)
        for path in (path for path in paths if self._allows(path) and path.exists()):
            above = (own for name in _ABOVE if path.is_dir() and (own := path / name).exists())
            if all(map(self._allows, (*path.glob("*"), *path.glob("*/*"), *above))):
                return path
        raise InputError(f"{name[:200]} is not in {' or '.join(map(str, self._roots))}")

    def _allows(self, path: Path) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(root) for root in self._roots)
