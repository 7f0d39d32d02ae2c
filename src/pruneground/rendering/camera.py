"""Pinhole and orthographic cameras."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box


@dataclass(frozen=True, eq=False)
class Camera:
    """A view whose x runs right, y down and z forward.

    Attributes:
        position: (3,) the eye.
        axes: (3, 3) rows are the right, down and forward directions.
        size: The picture's width and height in pixels.
        scale: Pixels per metre: at a depth of 1 m in perspective, and at any depth otherwise.
        perspective: False for parallel rays.
    """

    position: Floats
    axes: Floats
    size: tuple[int, int]
    scale: float
    perspective: bool = True

    @classmethod
    def looking_at(
        cls, position: Floats, target: Floats, size: tuple[int, int], field_of_view: float = 90
    ) -> Camera:
        """Return a level pinhole camera whose shorter side spans `field_of_view` degrees."""
        forward = (target - position) / np.linalg.norm(target - position)
        right = np.cross(forward, [0, 0, 1]) if forward[:2].any() else np.array([1.0, 0, 0])
        right /= np.linalg.norm(right)
        scale = min(size) / 2 / np.tan(np.radians(field_of_view) / 2)
        return cls(position, np.array([right, np.cross(forward, right), forward]), size, scale)

    @classmethod
    def above(cls, box: Box, size: tuple[int, int], margin: float = 0.04) -> Camera:
        """Return a plan view of the box, with x to the right and y up."""
        scale = (np.array(size) / np.maximum(box.reach[:2] * 2, 0.1)).min() * (1 - 2 * margin)
        position = np.r_[box.center[:2], box.high[2] + 1]
        return cls(position, np.diag([1.0, -1, -1]), size, float(scale), perspective=False)

    def to_view(self, points: Floats) -> Floats:
        """Return (..., 3) points in the camera's own axes."""
        return (points - self.position) @ self.axes.T

    def project(self, points: Floats) -> Floats:
        """Return the (N, 2) pixel positions of points in front of the camera."""
        view = self.to_view(points)
        flat = view[:, :2] / view[:, 2:] if self.perspective else view[:, :2]
        return flat * self.scale + np.array(self.size) / 2

    def unproject(self, pixels: Floats, depths: Floats) -> Floats:
        """Return the points at these (N, 2) pixel positions and (N,) depths."""
        flat = (pixels - np.array(self.size) / 2) / self.scale
        view = np.column_stack([flat * depths[:, None] if self.perspective else flat, depths])
        return view @ self.axes + self.position
