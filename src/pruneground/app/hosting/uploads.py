"""Uploaded scans on disk. Each has a folder with `files`, `scene.json`, `cache` and `changes`."""

import json
import re
import secrets
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from filelock import FileLock, Timeout

from pruneground.api import load
from pruneground.app.hosting.frames import posed_cloud
from pruneground.app.hosting.journal import Journals
from pruneground.app.hosting.shelf import Shelf
from pruneground.base.caching import Cache
from pruneground.base.errors import InputError
from pruneground.base.output import replacing, safe_name
from pruneground.base.workers import Processes
from pruneground.formats.reading import without_folder
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

FORMAT = 1
_ID = re.compile("[0-9a-f]{24}")
_RECORD, _BUSY = "scene.json", "busy.lock"
_PREPARERS = 2


class UnknownSceneError(InputError):
    """No scene has this id."""

    def __init__(self) -> None:
        super().__init__("there is no scene with this id")


class Upload(NamedTuple):
    """A file from a request. Its name is a caller's text, and never used as a path."""

    name: str
    content: BinaryIO


class Uploads:
    """Scenes by id. Scans are prepared in other processes, so that answers go on meanwhile."""

    def __init__(self, folder: Path, budget: int, options: SceneOptions) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._options = folder.resolve(), options
        self._shelf, self._preparers = Shelf(budget), Processes(_PREPARERS)
        self.journals = Journals(options)
        for home in self._folder.iterdir():
            if _ID.fullmatch(home.name) and not (home / _RECORD).exists():
                self._remove_unless_busy(home)

    def add(
        self, named: Mapping[str, Upload], others: Sequence[Upload], settings: Mapping[str, Any]
    ) -> str:
        """Store and prepare a scan, and return its id.

        Args:
            named: Files by the keyword of `load` that takes them, with the scan as "path".
            others: Files that the scan refers to.
            settings: Keywords of `load` that are no paths.
        """
        home = self._folder / (identifier := secrets.token_hex(12))
        home.mkdir()
        try:
            with FileLock(home / _BUSY):
                (home / "files").mkdir()
                names = {key: _saved(upload, home / "files") for key, upload in named.items()}
                for upload in others:
                    _saved(upload, home / "files")
                record = {"format": FORMAT, "files": names, "settings": dict(settings)}
                self._opened(identifier, record)
                with replacing(home / _RECORD) as file:
                    file.write(json.dumps(record).encode())
        except BaseException:
            self._shelf.drop(identifier)
            shutil.rmtree(home)
            raise
        return identifier

    def add_cloud(self, identifier: str, cloud: Upload, pose: Sequence[float] | None) -> None:
        scene = self.scene(identifier)
        home = self._folder / identifier
        with tempfile.TemporaryDirectory(dir=home) as name, without_folder(folder := Path(name)):
            posed = posed_cloud(folder / _saved(cloud, folder), pose)
        self.journals.add(scene, posed)

    def _remove_unless_busy(self, home: Path) -> None:
        """Remove what a killed server left half stored or half deleted. Another may be alive."""
        with suppress(Timeout):
            with FileLock(home / _BUSY, timeout=0):
                is_stored = (home / _RECORD).exists()
            if not is_stored:
                shutil.rmtree(home, ignore_errors=True)

    def names(self) -> dict[str, str]:
        """Return the name of each scene's scan, by id."""
        names = {}
        for path in sorted(self._folder.glob(f"*/{_RECORD}")):
            try:
                names[path.parent.name] = self.name(path.parent.name)
            except InputError:  # deleted meanwhile, or not ours
                continue
        return names

    def name(self, identifier: str) -> str:
        return self._record(identifier)["files"]["path"]

    def held(self, identifier: str) -> Scene | None:
        """Return a scene if that takes no waiting."""
        return self._shelf.held(identifier)

    def scene(self, identifier: str) -> Scene:
        """Return a scene, which is opened again if it had to make room or the server restarted."""
        try:
            return self.held(identifier) or self._opened(identifier, self._record(identifier))
        finally:
            self._record(identifier)  # it may have been deleted while it was opened

    def delete(self, identifier: str) -> None:
        self._record(identifier)
        (self._folder / identifier / _RECORD).unlink(missing_ok=True)
        self._shelf.drop(identifier)
        shutil.rmtree(self._folder / identifier, ignore_errors=True)
        # Earlier releases kept a scene's objects in the usual cache.
        if usual := Cache.chosen():
            usual.trim()

    def close(self) -> None:
        self._preparers.close()

    def _record(self, identifier: str) -> dict[str, Any]:
        if not _ID.fullmatch(identifier):
            raise UnknownSceneError
        try:
            record = json.loads((self._folder / identifier / _RECORD).read_bytes())
        except (OSError, ValueError) as error:
            self._shelf.drop(identifier)
            raise UnknownSceneError from error
        if record["format"] > FORMAT:
            raise InputError("a newer version of PruneGround stored this scene")
        return record

    def _opened(self, identifier: str, record: dict[str, Any]) -> Scene:
        folder = self._folder / identifier / "files"
        source = {key: folder / name for key, name in record["files"].items()} | record["settings"]

        source["cache"] = folder.with_name("cache")

        def open_scene() -> Scene:
            # The other process leaves its work in the cache.
            self._preparers.submit(
                _prepare, source | {"models": self._options.get("models")}
            ).result()
            return load(**self._options | source)

        with without_folder(folder):
            changes = folder.with_name("changes")
            changed = partial(self.journals.opened, changes, open_scene, cache=source["cache"])
            return self._shelf.get(identifier, list(folder.glob("*")), changed)


def _prepare(source: dict[str, Any]) -> None:
    # Some readers need files on disk, which a killed process must leave nowhere else.
    tempfile.tempdir = str(source["cache"].parent)
    load(**source)


def _saved(upload: Upload, folder: Path) -> str:
    name = safe_name(upload.name)
    try:
        with (folder / name).open("xb") as file:
            shutil.copyfileobj(upload.content, file)
    except FileExistsError as error:
        raise InputError(f"two files are named {name}") from error
    return name
