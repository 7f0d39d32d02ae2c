"""Where the speaker is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame, axes_around


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A position in the room frame, and a heading in radians anticlockwise from its +x."""

    position: Floats
    heading: float

    @classmethod
    def in_room(cls, values: Sequence[float], frame: Frame, room: Box) -> Viewpoint:
        """Read x, y, z and an optional heading in degrees, given in the file's frame."""
        position = frame.to_room(np.array(values[:3], float))
        if len(values) == 3:
            sight = room.center - position
        else:
            heading = np.radians(values[3])
            sight = axes_around(frame.up) @ [np.cos(heading), np.sin(heading), 0] @ frame.rotation
        return cls(position, float(np.arctan2(sight[1], sight[0])))

    def in_file(self, frame: Frame) -> list[float]:
        """Return the values that `in_room` reads."""
        sight = frame.rotation @ [np.cos(self.heading), np.sin(self.heading), 0]
        x, y, _ = sight @ axes_around(frame.up)
        return [*frame.to_file(self.position), float(np.degrees(np.arctan2(y, x)))]

    @classmethod
    def of_camera(cls, frame: Frame) -> Viewpoint:
        """Return the view of a camera at the file's origin that looks along its z."""
        x, y, _ = frame.rotation[2]
        return cls(frame.to_room(np.zeros(3)), float(np.arctan2(y, x)))
