"""All that a map consists of."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from pruneground.base.options import FrameOptions
from pruneground.geometry.arrays import Ints
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.fusion.voxel_map import SETTLED, VoxelMap
from pruneground.geometry.objects import FIRST_CLOSE_ID
from pruneground.geometry.scan import Scan
from pruneground.perception.alignment.overrides import unit_from, up_from
from pruneground.perception.live.identities import Identities
from pruneground.perception.prepared import Building, Points, PreparedScan

_AT_ONCE = 1_000_000


@dataclass
class MapState:
    """A building as it was perceived, before any corrections.

    Attributes:
        voxels: None until frames are added, since a finished scan needs none.
        numbers: The voxel of each of the building's points.
        options: What is known of the frame.
        is_stale: Whether other models perceived it.
    """

    building: Building
    voxels: VoxelMap | None = None
    numbers: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    options: FrameOptions = field(default_factory=FrameOptions)
    identities: Identities = field(default_factory=Identities)
    corrections: dict[int | str, str | None] = field(default_factory=dict)
    is_stale: bool = False

    @classmethod
    def empty(cls, options: FrameOptions) -> MapState:
        up, unit = options.get("up"), options.get("unit")
        axes = axes_around(up_from("z" if up is None else up))
        frame, box = (
            Frame(np.zeros(3), axes, unit_from(1 if unit is None else unit)),
            Box(np.zeros(3), np.ones(3)),
        )
        nothing = Scan(np.zeros((0, 3)))
        room = PreparedScan(frame, box, (), Points(lambda: nothing, frame, box))
        known = FrameOptions(
            up=None if up is None else frame.up, one_room=options.get("one_room", False)
        )
        return cls(Building((room,)), VoxelMap(frame.metres_per_unit), options=known)

    def in_voxels(self) -> MapState:
        """Return the state with a finished scan's points turned into voxels."""
        rooms = self.building.rooms
        if self.voxels is not None or (scan := rooms[0].file_points) is None:
            return self
        voxels = VoxelMap(rooms[0].frame.metres_per_unit)
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(scan), _AT_ONCE))
        each = [
            voxels.add(Scan(scan.xyz[own], None if scan.rgb is None else scan.rgb[own]), SETTLED)
            for own in parts
        ]
        numbers, row_of = np.unique(np.concatenate(each), return_inverse=True)
        voxels.hits[numbers] = SETTLED
        voxels.show_finished(numbers)
        points = voxels.points(numbers)
        rooms = tuple(
            replace(
                room,
                objects=tuple(
                    o if o.rows is None else replace(o, rows=np.unique(row_of[o.rows]))
                    for o in room.objects
                ),
                source=replace(room.source, load=lambda: points),
            )
            for room in rooms
        )
        ids = (o.id for room in rooms for o in room.objects if isinstance(o.id, int))
        return replace(
            self,
            building=replace(self.building, rooms=rooms, point_count=len(points)),
            voxels=voxels,
            numbers=numbers,
            options=FrameOptions(
                up=rooms[0].frame.up, one_room=self.options.get("one_room", False)
            ),
            identities=Identities(
                max((own for own in ids if own < FIRST_CLOSE_ID), default=-1) + 1
            ),
        )
