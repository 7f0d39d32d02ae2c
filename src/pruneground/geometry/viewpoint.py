"""Where the speaker is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A position in the room frame, and a heading in radians anticlockwise from its +x."""

    position: Floats
    heading: float

    @classmethod
    def in_room(cls, values: Sequence[float], frame: Frame, room: Box) -> Viewpoint:
        """Read x, y, z and an optional heading in degrees, given in the file's frame."""
        if len(values) not in (3, 4) or not np.isfinite(values).all():
            raise InputError("a viewpoint is X,Y,Z or X,Y,Z,HEADING, in finite numbers")
        position = frame.to_room(np.array(values[:3], float))
        if not room.contains(position[None], margin=100).all():
            raise InputError(
                "the viewpoint is over 100 m from the scene; give it in the file's frame"
            )
        if len(values) == 3:
            sight = room.center - position
        else:
            heading = np.radians(values[3])
            sight = np.array([np.cos(heading), np.sin(heading), 0]) @ frame.rotation
        return cls(position, float(np.arctan2(sight[1], sight[0])))
