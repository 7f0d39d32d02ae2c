"""The link between a file's coordinates and the room frame that every stage works in."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, rounded
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan


@dataclass(frozen=True, eq=False)
class Frame:
    """Where the room frame (metres, z up, floor at 0, walls along x and y) lies in a file.

    Attributes:
        origin: (3,) the room frame's origin, in the file's coordinates.
        rotation: (3, 3) matrix whose columns are the room frame's axes.
        metres_per_unit: The length of the file's unit.
    """

    origin: Floats = field(default_factory=lambda: np.zeros(3))
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    metres_per_unit: float = 1.0

    @property
    def up(self) -> Floats:
        """(3,) the direction in the file that is up."""
        return self.rotation[:, 2]

    def to_room(self, points: Floats) -> Floats:
        """Map (..., 3) points from the file's frame."""
        return (points - self.origin) @ (self.rotation * self.metres_per_unit)

    def to_file(self, points: Floats) -> Floats:
        """Map (..., 3) points back to the file's frame."""
        return points @ (self.rotation.T / self.metres_per_unit) + self.origin

    def box_to_room[AnyBox: Box](self, box: AnyBox) -> AnyBox:
        """Map a box from the file's frame."""
        size = box.size * self.metres_per_unit
        return type(box)(self.to_room(box.center), size, self.rotation.T @ box.rotation)

    def box_to_file[AnyBox: Box](self, box: AnyBox) -> AnyBox:
        """Map a box back to the file's frame."""
        size = box.size / self.metres_per_unit
        return type(box)(self.to_file(box.center), size, self.rotation @ box.rotation)

    def adopt(self, item: SceneObject, source: Frame) -> SceneObject:
        """Map an object from another frame into this one, where its box is upright."""
        box = self.box_to_room(source.box_to_file(item.box)).upright()
        turn = (self.rotation.T @ source.rotation)[:2, :2]
        return replace(item, box=box, facing=None if item.facing is None else turn @ item.facing)

    def scan_to_room(self, scan: Scan) -> Scan:
        """Map a scan from the file's frame."""
        return replace(scan, xyz=self.to_room(scan.xyz))

    def to_dict(self) -> dict[str, Any]:
        """Return the file's up direction and unit as JSON values."""
        return {"up": rounded(self.up), "metres_per_unit": self.metres_per_unit}


def axes_around(up: Floats) -> Floats:
    """Return the rotation whose last column is `up`, and whose first is the file's x laid level.

    Where x is nearly up or down, the file's y takes its place.
    """
    east = np.eye(3)[int(abs(up[0]) > 0.9)]
    east = east - up * (east @ up)
    east /= np.linalg.norm(east)
    return np.column_stack([east, np.cross(up, east), up])
