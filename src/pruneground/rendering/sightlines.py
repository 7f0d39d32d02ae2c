"""Find where a person in the room would stand to see an object."""

import numpy as np

from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.box import Box
from pruneground.rendering.camera import Camera

_CELL = 0.1  # metres
_EYE_HEIGHTS = np.array([1.6, 2.2])  # metres; from the second, one sees over a table's edge
_RAISED = 0.8  # of its merit, for that second height
_ANGLES = np.radians(np.arange(0, 360, 22.5))
_NEAREST, _FARTHEST = 1.5, 3.0  # metres from the object's middle
_FILLED = 0.42  # of the picture's side, by the object
_SAMPLE, _STEPS = 16, 36  # points of the object, and places along the line from each to the eye


class Sightlines:
    """Knows which cells of a room hold something. A camera beyond its walls counts `outside`."""

    def __init__(self, xyz: Floats, room: Box, outside: float = 0.6) -> None:
        self._low, self._room, self._outside = room.low - _CELL, room, outside
        self._filled = np.zeros((room.size / _CELL).astype(int) + 3, bool)
        self._filled[self._cells(xyz[room.contains(xyz)])] = True

    def camera(self, box: Box, own: Floats, preferred: Floats, side: int) -> tuple[Camera, float]:
        """Return the best camera for a box with its `own` points, and the share that it sees.

        Cameras on the `preferred` side, an x and y, count for more.
        """
        radius = max(float(np.linalg.norm(box.size)) / 2, 0.1)
        ways = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]
        distances = np.clip(3.5 * radius, _NEAREST, _FARTHEST) * np.array([1, 0.65])
        places = (box.center[:2] + distances[:, None, None] * ways).reshape(-1, 2)
        eyes = np.array([[*place, height] for height in _EYE_HEIGHTS for place in places])
        weights = np.outer(np.outer([1, _RAISED], [1, 0.75]), np.exp(ways @ preferred)).ravel()

        # Its lower part is what a table hides, and what a scan has fewest points of.
        starts = np.vstack([spread_sample(own, _SAMPLE), (box.corners() + 2 * box.center) / 3])[
            :, None
        ]
        along = np.linspace(0, 1, _STEPS)[:, None]
        lines = starts + (eyes[:, None, None] - starts) * along
        is_own = box.contains(lines.reshape(-1, 3), 0.8 * _CELL).reshape(lines.shape[:3])
        seen = 1 - (self._filled[self._cells(lines)] & ~is_own).any(axis=2).mean(axis=1)
        is_inside = (np.abs(eyes - self._room.center) < self._room.size / 2)[:, :2].all(axis=1)
        best = ((seen + 0.1) ** 3 * weights * np.where(is_inside, 1, self._outside)).argmax()
        spanned = radius / _FILLED / np.linalg.norm(eyes[best] - box.center)
        angle = float(np.clip(np.degrees(2 * np.arctan(spanned)), 25, 100))
        return Camera.looking_at(eyes[best], box.center, (side, side), angle), float(seen[best])

    def _cells(self, xyz: Floats) -> tuple[np.ndarray, ...]:
        cells = ((xyz - self._low) / _CELL).astype(int).clip(0, np.array(self._filled.shape) - 1)
        return tuple(np.moveaxis(cells, -1, 0))
