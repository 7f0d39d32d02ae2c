"""Find and read the files of a capture, on disk or in an archive."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path, PureWindowsPath
from typing import Any, cast

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_size, decoding, naming, read_bytes

_LINKED_LEVELS = 2  # a server checks links this deep, so deeper ones must not lead outside


class Folder:
    """A folder whose files are named by their paths from it, with slashes."""

    def __init__(
        self,
        path: Traversable,
        image_suffixes: Collection[str],
        level: int = 0,
        top: Traversable | None = None,
    ) -> None:
        self._path, self.image_suffixes = path, image_suffixes
        self._level, self._top, self._bytes_read = level, top or path, 0

    @property
    def name(self) -> str:
        return _in_full(self._path).name

    def parent(self) -> "Folder":
        """Return the folder above. The top of an archive has none, and is its own."""
        above = _in_full(self._path).parent
        if isinstance(above, Path) != isinstance(self._path, Path):
            return self
        return Folder(above, self.image_suffixes, _LINKED_LEVELS)

    def folders(self) -> list["Folder"]:
        return list(self._listing[1].values())

    def files(self, pattern: str, suffixes: Collection[str] | None = None) -> list[str]:
        """Return the files here or one folder down whose paths hold a pattern, in any case."""
        search, endings = re.compile(pattern, re.I).search, tuple(suffixes or [""])
        return [name for name in self._names if search(name) and name.lower().endswith(endings)]

    def images(self, pattern: str) -> list[str]:
        return self.files(pattern, self.image_suffixes)

    def has(self, *names: str) -> bool:
        return all(self._file(name) is not None for name in names)

    def read(self, name: str) -> bytes:
        if (path := self._file(name)) is None:
            raise InputError(f"{name[:200]} is missing")
        content = read_bytes(cast(Path, path))
        self._bytes_read += len(content)
        check_size(self._bytes_read)
        return content

    def parsed[Parsed](self, name: str, parse: Callable[[bytes], Parsed], kind: str) -> Parsed:
        """Parse a file, and name it in whatever goes wrong."""
        content = self.read(name)
        with naming(Path(name)), decoding(kind):
            return parse(content)

    @cached_property
    def _listing(self) -> tuple[list[str], dict[str, "Folder"]]:
        files, folders, level = [], {}, self._level + 1
        # Such as lost+found, beside the capture.
        with suppress(*[PermissionError] * bool(self._level)):
            for path in sorted(self._path.iterdir(), key=lambda path: path.name):
                if path.name.startswith(".") or not self._follows(path, level):
                    continue
                if path.is_file():
                    files.append(path.name)
                elif path.is_dir():
                    folders[path.name] = Folder(path, self.image_suffixes, level, self._top)
        return files, folders

    @cached_property
    def _names(self) -> list[str]:
        files, folders = self._listing
        return files + [f"{name}/{f}" for name, own in folders.items() for f in own._listing[0]]

    def _file(self, name: str) -> Traversable | None:
        path, parts = self._path, posixpath.normpath(name.replace("\\", "/")).split("/")
        if parts[0] in ("", "..") or any(PureWindowsPath(part).drive for part in parts):
            raise InputError(f"{name[:200]} lies outside the capture's folder")
        with suppress(PermissionError):
            for level, part in enumerate(parts, self._level + 1):
                if not self._follows(path := path / part, level):
                    return None
            return path if path.is_file() else None
        return None

    def _follows(self, path: Traversable, level: int) -> bool:
        if level <= _LINKED_LEVELS or not isinstance(path, Path) or not path.is_symlink():
            return True
        return _in_full(path).is_relative_to(_in_full(self._top))


def _in_full(path: Traversable) -> Any:
    return Path(os.path.realpath(path)) if isinstance(path, Path) else path
