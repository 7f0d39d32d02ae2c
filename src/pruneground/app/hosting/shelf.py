"""Open scenes, kept within a memory budget."""

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from cachetools import LRUCache

from pruneground.scene import Scene

_BYTES_PER_POINT = 200  # once its pictures have been drawn
_BYTES_PER_LIVE_POINT = 150  # more, for its voxels
_BYTES_PER_OBJECT = 12_000


class _Held(NamedTuple):
    scene: Scene
    size: int


class Shelf:
    """The scenes that were used last. One that is larger than the budget is held alone."""

    def __init__(self, budget: int) -> None:
        self._budget, self._lock = budget, threading.Lock()
        self._held: LRUCache[Hashable, _Held] = LRUCache(budget, lambda held: held.size)
        self._opening: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def held(self, key: Hashable) -> Scene | None:
        """Return a scene if it is open."""
        with self._lock:
            if (held := self._held.get(key)) is None:
                return None
            if held.scene.is_live and (size := min(_size(held.scene), self._budget)) > held.size:
                self._held[key] = _Held(held.scene, size)
            return held.scene

    def get(self, key: Hashable, files: list[Path], open_scene: Callable[[], Scene]) -> Scene:
        """Return a scene. If it has to be opened, only those who want the same one wait."""
        with self._lock:
            opening = self._opening.setdefault(key, threading.Lock())
        with opening:
            if (scene := self.held(key)) is None:
                scene = open_scene()
                size = min(_size(scene) + sum(file.stat().st_size for file in files), self._budget)
                with self._lock:
                    self._held[key] = _Held(scene, size)
            return scene

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._held.pop(key, None)


def _size(scene: Scene) -> int:
    building = scene.last_building
    objects = sum(len(room.objects) for room in building.rooms)
    each = _BYTES_PER_POINT + _BYTES_PER_LIVE_POINT * scene.is_live
    return _BYTES_PER_OBJECT * objects + each * building.point_count
