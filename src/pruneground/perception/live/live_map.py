"""The side of a scene that changes."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.output import check_output, replacing
from pruneground.geometry.arrays import Ints, Mask
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.paint import UNPAINTED
from pruneground.geometry.scan import Scan
from pruneground.perception.live.corrections import checked_label, with_corrections
from pruneground.perception.live.state import MapState
from pruneground.perception.prepared import Building, PreparedScan

if TYPE_CHECKING:
    from pruneground.formats.posed import Posed

SUFFIX = ".pgmap"


class LiveMap:
    """Takes frames and corrections, from any thread.

    Attributes:
        last_building: The rooms as they were last perceived, which takes no waiting.
    """

    def __init__(self, state: MapState, models: Models) -> None:
        self._state, self._models = state, models
        self.last_building = with_corrections(state.building, state.corrections)
        # Frames wait only while the voxels are read, and not while objects are detected.
        self._perceiving, self._fusing = RLock(), Lock()

    @property
    def building(self) -> Building:
        """The rooms with all frames so far. While another thread updates them, as they were."""
        if self.is_live and self._perceiving.acquire(blocking=False):
            try:
                self._update()
            finally:
                self._perceiving.release()
        return self.last_building

    @property
    def is_live(self) -> bool:
        """Whether it is a map, which may have frames to catch up with."""
        return self._state.voxels is not None

    def add_frame(
        self,
        rgb: ArrayLike | None,
        depth: ArrayLike,
        intrinsics: ArrayLike,
        pose: ArrayLike,
        *,
        depth_scale: float | None = None,
    ) -> None:
        """Add a frame to the map, and clear what it sees through.

        Args:
            rgb: (H, W, 3) colours, or None.
            depth: (H, W) distances along z; 0 where there is none.
            intrinsics: fx, fy, cx and cy, or the camera matrix.
            pose: (4, 4) from the camera, with x right, y down and z forward, to the map.
            depth_scale: The depth's units in a metre. By default whole numbers are millimetres.
        """
        from pruneground.formats.posed import Posed

        self.add(Posed.of_frame(rgb, depth, intrinsics, pose, depth_scale))

    def add_scan(
        self, xyz: ArrayLike, rgb: ArrayLike | None = None, pose: ArrayLike | None = None
    ) -> None:
        """Add (N, 3) points, in metres from a sensor at `pose`, and clear what lies before them.

        Without a pose they are in the map's frame, and nothing is cleared.
        """
        from pruneground.formats.posed import Posed

        self.add(Posed.of_cloud(xyz, rgb, pose))

    def add(self, posed: "Posed") -> None:
        """Add a frame or a cloud from `read_recording`."""
        if self._state.building.rooms[0].objects_are_given:
            raise InputError("frames cannot be added to a scene whose objects were given as a list")
        if not self.is_live:
            with self._perceiving:
                self._publish(self._state.in_voxels())
        with self._fusing:
            assert self._state.voxels is not None
            posed.fuse_into(self._state.voxels)

    def rename(self, id: int | str, label: str) -> None:
        """Give an object a name that it keeps, and by which sentences find it."""
        self._correct(id, checked_label(label))

    def forget(self, id: int | str) -> None:
        """Leave an object out of every answer. Its points stay, so robots still keep clear."""
        self._correct(id, None)

    def save(self, path: str | Path) -> None:
        """Write the map with its ids and corrections to a .pgmap file, whole or not at all."""
        check_output(Path(path), [SUFFIX])
        content = self.saved()
        with replacing(Path(path), durable=True) as file:
            file.write(content)

    def saved(self) -> bytes:
        """Return what `save` writes."""
        from pruneground.perception.live.stored import encoded, packed

        with self._perceiving:
            self._update()
            with self._fusing:
                content = encoded(self._state.in_voxels(), self._models)
        return packed(content)

    def skip_ids(self, count: int) -> None:
        """Leave ids unused that a process may have given out after its last save."""
        self._state.identities.next_id += count

    def _seen_closely(self) -> Iterator[tuple[PreparedScan, SceneObject]]:
        """Yield the objects that answers may have shown, though no room lists them."""
        yield from ()

    def _correct(self, identifier: int | str, label: str | None) -> None:
        with self._perceiving:
            closely = [*self._seen_closely()]
            self._update()
            state, building = self._state, self._state.building
            known = [*(o.id for room in building.rooms for o in room.objects), *state.corrections]
            known += [own.id for own in state.identities.missing]
            for room, item in closely:
                if str(item.id) == str(identifier) and item.id not in known:
                    building = building.with_object(item, room)
                    known += [item.id] * bool(building.has_id([item.id]).any())
            # An id that came through a URL or a command is text.
            same = [own for own in known if str(own) == str(identifier)]
            if not same:
                raise InputError(f"no object has the id {str(identifier)[:40]}")
            corrections = state.corrections | {identifier if identifier in same else same[0]: label}
            self._publish(replace(state, building=building, corrections=corrections))

    def _update(self) -> None:
        state, voxels = self._state, self._state.voxels
        if voxels is None:
            return
        with self._fusing:
            blocks, counts = voxels.changes()
            if not (len(blocks) or state.is_stale):
                return
            from pruneground.perception.live.remnants import remnants
            from pruneground.perception.live.updating import Update
            from pruneground.perception.live.windows import Changes

            if len(left := remnants(state.building, state.numbers, voxels)):
                voxels.erase(left)
                blocks, counts = voxels.changes()
            changes = Changes(voxels.middles(blocks), counts)
            is_improved = voxels.is_improved(state.numbers)
            added, kept = voxels.refresh(blocks), voxels.shown[state.numbers]
            numbers, cleared = np.r_[state.numbers[kept], added], voxels.hits[state.numbers] == 0
            rows = np.flatnonzero(np.r_[is_improved[kept], np.ones(len(added), bool)])
            new = voxels.points(numbers[rows])
        try:
            points = _joined(state.building.rooms[0].file_points, kept, rows, new)
            identities = deepcopy(state.identities)
            facts = state.corrections, self._models, state.options, state.is_stale
            building = Update(
                state.building, points, kept, cleared, changes, identities, *facts
            ).building()
        except BaseException:  # Ctrl-C too must leave the voxels and the points in step
            with self._fusing:
                voxels.show_only(state.numbers)
            raise
        done = replace(state, building=building, numbers=numbers, identities=identities)
        self._publish(replace(done, is_stale=False))

    def _publish(self, state: MapState) -> None:
        self._state, self.last_building = state, with_corrections(state.building, state.corrections)


def _joined(old: Scan | None, kept: Mask, rows: Ints, new: Scan) -> Scan:
    """Return the `kept` points, with `new` ones in some rows among them and after them."""
    assert old is not None
    count = int(kept.sum())

    def joined(before: NDArray[Any], fresh: NDArray[Any]) -> NDArray[Any]:
        values = np.empty((max(count, rows.max(initial=-1) + 1), 3), fresh.dtype)
        values[:count], values[rows] = before.compress(kept, axis=0), fresh
        return values

    rgb = np.full((len(old), 3), UNPAINTED, np.uint8) if old.rgb is None else old.rgb
    return Scan(joined(old.xyz, new.xyz), None if new.rgb is None else joined(rgb, new.rgb))
