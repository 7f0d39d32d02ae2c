"""Scans that lie in the folders that a user allowed."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from pruneground.api import load
from pruneground.app.hosting.journal import Journals
from pruneground.app.hosting.shelf import Shelf
from pruneground.base.errors import InputError
from pruneground.formats import SCAN_READERS
from pruneground.formats.archives import ARCHIVES
from pruneground.formats.reading import suffix_of
from pruneground.formats.recordings import RECORDINGS
from pruneground.perception.live.live_map import SUFFIX
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_FILES = ("path", "objects", "depth")
_LISTED = {*SCAN_READERS, *ARCHIVES, *RECORDINGS, SUFFIX} - {
    ".txt",
    ".csv",
    ".tsv",
    ".bin",
}  # those are rarely scans
_ABOVE = ("../cam_params.json", "../camera-intrinsics.txt")  # a capture may read these too
_DEEPEST = 4


class Folders:
    """Opens scans by name, and gives each an id for as long as the process lives.

    It never writes to the folders. Frames and corrections are kept in the `store`.
    """

    def __init__(
        self, folders: Sequence[Path], budget: int, options: SceneOptions, store: Path | None = None
    ) -> None:
        self._store = store or user_data_path("pruneground") / "maps"
        self.journals = Journals(options)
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
        """Open a scan with `load`'s keywords, or a map by `name` and `up`, and return its id."""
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
            key: self.allowed(source[key]) for key in _FILES if source.get(key)
        }
        if "path" not in files and "name" not in source:
            raise InputError("name a scan")

        def original() -> Scene:
            if "name" in source:
                return Scene.empty(up=source["up"], **self._options)
            return load(**source | files, **self._options)

        # A file that was replaced is another scan, to which the old corrections do not apply.
        stamps = {key: (str(own.resolve()), own.stat().st_mtime_ns) for key, own in files.items()}
        settings = sorted((key, own) for key, own in (source | stamps).items() if own)
        key = source.get("name") or repr(settings)
        folder = self._store / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]
        changed = partial(self.journals.opened, folder, original)
        return self._shelf.get(identifier, list(files.values()), changed)

    def allowed(self, name: str) -> Path:
        """Return a file in one of the folders. It does not tell whether others exist."""
        paths = (root / name.replace("\0", "") for root in self._roots)
        for path in (path for path in paths if self._allows(path) and path.exists()):
            above = (own for name in _ABOVE if path.is_dir() and (own := path / name).exists())
            if all(map(self._allows, (*path.glob("*"), *path.glob("*/*"), *above))):
                return path
        raise InputError(f"{name[:200]} is not in {' or '.join(map(str, self._roots))}")

    def _allows(self, path: Path) -> bool:
        return any(Path(os.path.realpath(path)).is_relative_to(root) for root in self._roots)
