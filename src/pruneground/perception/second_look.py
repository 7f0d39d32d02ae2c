"""Take close looks at places, each once, and merge what they find with the room's objects."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from pruneground.base.caching import Cache
from pruneground.base.models import Models
from pruneground.geometry.box import Box, shared_volume
from pruneground.geometry.objects import SceneObject
from pruneground.perception import cache
from pruneground.perception.detection.naming import believed
from pruneground.perception.prepared import PreparedScan

WIDEST_PLACE = 2.2  # metres; a look at more would take as long as preparing a room
_SAME = 0.5  # of their points, from which two looks saw one object
_WEIGHT = 2 / 3  # of a close look against the first, which saw more of the surroundings
_NEW = 0.8  # of its score, for what the first look did not see


class SecondLooks:
    """Keeps its looks in memory and, with `store`, on disk."""

    def __init__(self, models: Models, store: Cache | None) -> None:
        self._models, self._store = models, store
        self._seen: WeakKeyDictionary[PreparedScan, dict[bytes, tuple[SceneObject, ...]]]
        self._seen = WeakKeyDictionary()

    def at(self, room: PreparedScan, place: Box) -> tuple[SceneObject, ...]:
        """Return the small things around a place."""
        seen, where = self._seen.setdefault(room, {}), place.corners().tobytes()
        if where not in seen:
            seen[where] = self._taken(room, place, where)
        return seen[where]

    def found(self, room: PreparedScan) -> list[SceneObject]:
        """Return all that the looks at a room have seen so far."""
        return [item for seen in [*self._seen.get(room, {}).values()] for item in seen]

    def _taken(self, room: PreparedScan, place: Box, where: bytes) -> tuple[SceneObject, ...]:
        # The room's objects stand for its points, which a kept look need not load.
        entry = cache.entry_name([cache.packed_objects(room.objects), where], self._models)
        if self._store and (kept := cache.unpacked_objects(self._store.read(entry))) is not None:
            return kept
        from pruneground.perception.detection.closely import small_things

        found = small_things(room, place, self._models)
        if self._store:
            self._store.write(entry, cache.packed_objects(found))
        return found


def with_seen(room: PreparedScan, seen: Sequence[SceneObject]) -> PreparedScan:
    """Return the room with what a close look saw. Its objects keep their ids and their rows."""
    objects, layout, revised = list(room.objects), room.layout, set()
    for item in seen:
        meets = shared_volume(layout.low, layout.high, item.box.low - 0.01, item.box.high + 0.01)
        overlap, row = max(
            ((_overlap(room.objects[row], item), row) for row in np.flatnonzero(meets)),
            default=(0, 0),
        )
        if overlap <= _SAME:
            objects.append(replace(item, score=item.score * _NEW))
        elif row not in revised:
            revised.add(row)
            objects[row] = _averaged(objects[row], item)
    return replace(room, objects=tuple(objects)) if seen else room


def _overlap(one: SceneObject, other: SceneObject) -> float:
    if one.rows is None or other.rows is None:
        return 0
    fewer, more = sorted([len(one.rows), len(other.rows)])
    if fewer <= _SAME * more:  # which spares a search through a wall's points
        return 0
    common = len(np.intersect1d(one.rows, other.rows, assume_unique=True))
    return common / (fewer + more - common)


def _averaged(first: SceneObject, second: SceneObject) -> SceneObject:
    """Take the points of the surer look, and average the names and the scores."""
    weight = _WEIGHT * second.score / (_WEIGHT * second.score + first.score)
    surer = second if second.score > first.score else first
    return replace(believed(surer, first, second, weight), id=first.id, facing=first.facing)
