"""Keep a served scene's frames and corrections on disk before they are acknowledged.

Its folder holds the map as it was last saved, and a file for each frame since.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from filelock import FileLock, Timeout

from pruneground.api import load
from pruneground.base.errors import InputError
from pruneground.base.output import replacing
from pruneground.formats.posed import Posed
from pruneground.geometry.scan import Scan
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_MAP = "map.pgmap"
_MOST_FRAMES = 300  # between saves
_UNSAVED_IDS = 100_000


class _Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.frames = folder, sorted(folder.glob("*.npz"))
        self.saved: object = None  # the building that the saved map holds
        self.adding, self.saving = threading.Lock(), threading.Lock()
        self._lock, self._stamp = FileLock(folder / "lock", thread_local=False), self._listing()

    def claim(self) -> None:
        """Make sure that no other server writes here, or has since this one read it."""
        if self._lock.is_locked:
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError("another server is changing this scene") from error
        if self._listing() != self._stamp:
            self._lock.release()
            raise InputError("another server has changed this scene; restart this one")

    def _listing(self) -> set[tuple[str, int]]:
        files = (*self.folder.glob("*.npz"), *self.folder.glob(_MAP))
        return {(file.name, file.stat().st_mtime_ns) for file in files}


class Journals:
    """Opens scenes with their changes, and makes further ones."""

    def __init__(self, options: SceneOptions) -> None:
        self._options: Any = options
        # A scene that lost its place on the shelf may still be in use, and must not open twice.
        self._scenes: WeakValueDictionary[Path, Scene] = WeakValueDictionary()
        self._journals: WeakKeyDictionary[Scene, _Journal] = WeakKeyDictionary()

    def opened(self, folder: Path, original: Callable[[], Scene], **options: Any) -> Scene:
        if scene := self._scenes.get(folder):
            return scene
        journal, path = _Journal(folder), folder / _MAP
        scene = load(path, **self._options | options) if path.exists() else original()
        for frame in journal.frames:
            scene.add(_read(frame))
        if journal.frames:
            scene.skip_ids(_UNSAVED_IDS)
        else:
            journal.saved = scene.building
        self._scenes[folder], self._journals[scene] = scene, journal
        return scene

    def add(self, scene: Scene, posed: Posed) -> None:
        with (journal := self._journals[scene]).adding:
            journal.claim()
            scene.add(posed)
            latest = int(journal.frames[-1].stem) if journal.frames else 0
            path = journal.folder / f"{max(time.time_ns(), latest + 1):020}.npz"
            _write(posed, path)
            journal.frames.append(path)
        if len(journal.frames) >= _MOST_FRAMES and not journal.saving.locked():
            self._save(scene)

    def correct(self, scene: Scene, identifier: int | str, label: str | None) -> None:
        """Rename an object, or with no label forget it."""
        with (journal := self._journals[scene]).adding:
            journal.claim()
        scene.forget(identifier) if label is None else scene.rename(identifier, label)
        self._save(scene)

    def settle(self, scene: Scene) -> None:
        """Save a map whose objects have changed, so that the ids that were told stay true."""
        journal = self._journals[scene]
        if journal.frames and not journal.saving.locked() and scene.building is not journal.saved:
            with suppress(InputError, FileNotFoundError):  # deleted, or left to another server
                self._save(scene)

    def _save(self, scene: Scene) -> None:
        with (journal := self._journals[scene]).saving:
            with journal.adding:
                journal.claim()
                count = len(journal.frames)
            building = scene.building
            scene.save(journal.folder / _MAP)
            with journal.adding:
                done, journal.frames = journal.frames[:count], journal.frames[count:]
            journal.saved = building
            for frame in done:
                frame.unlink(missing_ok=True)


def _write(posed: Posed, path: Path) -> None:
    arrays: dict[str, Any] = vars(posed) | {"points": posed.points.xyz, "rgb": posed.points.rgb}
    with replacing(path, durable=True) as file:
        np.savez(file, **{name: own for name, own in arrays.items() if own is not None})


def _read(path: Path) -> Posed:
    with np.load(path) as file:
        points = Scan(file["points"], file.get("rgb"))
        return Posed(points, file.get("pose"), file.get("depth"), file.get("intrinsics"))
