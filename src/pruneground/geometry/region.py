"""The part of a room that pruning keeps."""

from __future__ import annotations

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box

SMALLEST_SIDE = 1.0  # metres


class Region(Box):
    """An upright box of the room's full height."""

    @classmethod
    def over(cls, low: Floats, high: Floats, room: Box, smallest: float = SMALLEST_SIDE) -> Region:
        """Return the region over a rectangle in the room frame. Only x and y count."""
        low, high = np.array([low[:2], high[:2]]).clip(room.low[:2], room.high[:2])
        size = np.maximum(high - low, smallest)
        # A region that had to grow slides back inside the room, as far as it fits.
        play = np.maximum(room.size[:2] - size, 0) / 2
        center = np.clip((low + high) / 2, room.center[:2] - play, room.center[:2] + play)
        return cls(np.array([*center, room.center[2]]), np.array([*size, room.size[2]]))

    @classmethod
    def whole(cls, room: Box) -> Region:
        """Return the region that prunes nothing."""
        return cls.over(room.low, room.high, room)

    def covers(self, points: Floats) -> Mask:
        """Mark the (N, 3) points that lie in the region's column, at any height."""
        local = np.abs((points - self.center) @ self.rotation[:, :2])
        return np.asarray((local <= self.size[:2] / 2 + 1e-6).all(axis=1))

    def reached_by(self, low: Floats, high: Floats) -> Mask:
        """Mark the boxes, given as (N, 3) corners in the room frame, that reach into the column."""
        return np.asarray(((high > self.low) & (low < self.high))[:, :2].all(axis=1))
