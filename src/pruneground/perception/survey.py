"""Divide a scan's points among its rooms and tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pruneground.geometry.arrays import Floats, Ints, bounds, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.floor import Floor
from pruneground.geometry.frame import Frame
from pruneground.geometry.scan import Scan
from pruneground.perception.alignment.plan import Plan, Tile, occupied
from pruneground.perception.alignment.reflections import unreflected
from pruneground.perception.alignment.storeys import CELL
from pruneground.perception.alignment.strays import solid_extent
from pruneground.perception.alignment.walls import squared
from pruneground.perception.cleaning import check_surface

_PLANNED = 5_000_000  # points that the plan is drawn from
_AT_ONCE = 1_000_000
_MEASURED = 400_000  # points of a tile that its room's frame and box are taken from


@dataclass(frozen=True, eq=False)
class Room:
    """A room's frame, the box around it, and the larger box outside which points are noise."""

    frame: Frame
    box: Box
    extent: Box
    tiles: list[Tile]


class Piece(NamedTuple):
    """A tile's points in its room's frame, their rows in the scan, and each one's `Tile.beyond`."""

    points: Scan
    rows: Ints
    beyond: Floats


class Survey:
    """The rooms of a scan in a level `frame`."""

    def __init__(self, points: Scan, frame: Frame, *, divided: bool) -> None:
        self._points, self.frame = points, frame
        xyz = frame.to_room(points.xyz[:: len(points) // _PLANNED + 1])
        self._real = unreflected(xyz)
        self.notes = ["A mirror's reflection was left out."] if self._real else []
        voxels, origin = occupied(xyz[self._real.contains(xyz)] if self._real else xyz)
        check_surface(len(voxels) * CELL**2)
        self._plan = Plan.of(voxels, origin, divided=divided)
        self._tiles = self._plan.tiles()
        self.tile_count = sum(map(len, self._tiles))
        self.rooms = [self._room(tiles) for tiles in self._tiles]

    def room_at(self, xyz: Floats) -> Ints:
        """Return the number of the room that holds each point in the file, or is nearest to it."""
        return self._plan.rooms.ravel()[self._plan.cells(self.frame.to_room(xyz))]

    def doorways(self) -> list[tuple[int, int]]:
        """Return the pairs of rooms with an open doorway between them."""
        return self._plan.doorways()

    def piece(self, room: Room, tile: Tile) -> Piece:
        """Return what a detector sees of one tile."""
        rows, beyond = self._rows(tile)
        xyz = room.frame.to_room(self._points.xyz[rows])
        if not (kept := room.extent.contains(xyz)).all():
            xyz, rows, beyond = xyz[kept], rows[kept], beyond[kept]
        rgb = self._points.rgb
        return Piece(Scan(xyz, None if rgb is None else rgb[rows]), rows, beyond)

    def floor(self, room: Room) -> Floor:
        pieces = (self.piece(room, tile).points.xyz for tile in room.tiles)
        few = [spread_sample(xyz, _MEASURED) for xyz in pieces]
        return Floor.of(np.concatenate(few), room.box)

    def _room(self, tiles: list[Tile]) -> Room:
        samples = [*self._samples(tiles)]
        xyz, is_own = (np.concatenate(column) for column in zip(*samples, strict=True))
        frame = self.frame if len(self._tiles) == 1 else squared(self.frame, xyz[is_own])
        extent = solid_extent(xyz := frame.to_room(xyz))
        inside = extent.contains(xyz) & is_own
        return Room(
            frame, Box.between(*bounds(xyz[inside if inside.any() else is_own])), extent, tiles
        )

    def _samples(self, tiles: list[Tile]) -> Iterator[tuple[Floats, Floats]]:
        for tile in tiles:
            rows, beyond = self._rows(tile)
            some = slice(None, None, len(rows) * min(len(tiles), 8) // _MEASURED + 1)
            yield self._points.xyz[rows[some]], beyond[some] == 0

    def _rows(self, tile: Tile) -> tuple[Ints, Floats]:
        if self.tile_count == 1:
            rows, beyond = (
                np.arange(len(self._points), dtype="i4"),
                np.zeros(len(self._points), "f4"),
            )
        else:
            held = self._by_cell[tile.cells]
            rows, beyond = held.indices, np.repeat(tile.beyond.astype("f4"), np.diff(held.indptr))
        if self._real is None:
            return rows, beyond
        is_real = self._real.contains(self.frame.to_room(self._points.xyz[rows]))
        return rows[is_real], beyond[is_real]

    @cached_property
    def _by_cell(self) -> csr_array:
        xyz, count = self._points.xyz, len(self._points)
        parts = np.array_split(xyz, count // _AT_ONCE + 1)
        cells = np.concatenate([self._plan.cells(self.frame.to_room(part)) for part in parts])
        entries = np.ones(count, bool), (cells, np.arange(count, dtype=np.int32))
        return csr_array(entries, (self._plan.rooms.size, count))
