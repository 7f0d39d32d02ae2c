"""Leave out the ceiling and the near walls, which would hide the room from outside."""

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.scan import Scan
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model

_CELL = 0.1  # metres
_PROBE = 0.4  # metres to either side of a wall, where we look for more of the scan
_PADDING = 12  # cells


class Cutaway:
    """Decides which of a model's elements to draw. `scan` gives the floor plan."""

    def __init__(self, model: Model, scan: Scan) -> None:
        self._model = model
        heights, upright = model.centers[:, 2], np.abs(model.normals[:, 2]) < 0.5
        self._below_ceiling = upright | (
            heights < np.clip(np.quantile(scan.xyz[:, 2], 0.98) - 0.3, 1.7, 2.05)
        )
        if not self._below_ceiling.any():
            self._below_ceiling[:] = True

        low, high = bounds(scan.xyz[:, :2])

        def cells(points: Floats) -> tuple[Ints, ...]:
            return tuple(((points[:, :2] - low) / _CELL).astype(int).T + _PADDING)

        plan = np.zeros(((high - low) / _CELL).astype(int) + 2 * _PADDING + 1, bool)
        plan[cells(scan.xyz)] = True
        plan = ndimage.binary_fill_holes(ndimage.binary_closing(plan, np.ones((7, 7))))
        ahead, behind = (
            plan[cells(model.centers + side * _PROBE * model.normals)] for side in (1, -1)
        )
        # Zero for everything but the outer walls, where it points out of the room.
        self._outward = model.normals * ((behind.astype(int) - ahead) * upright)[:, None]

    def shown(self, camera: Camera) -> Mask:
        """Mark the elements that do not stand between this camera and the inside of the room."""
        to_camera = camera.position - self._model.centers if camera.perspective else -camera.axes[2]
        facing = (self._outward * to_camera).sum(axis=1)
        is_plan = not camera.perspective and abs(camera.axes[2, 2]) > 0.99
        return self._below_ceiling & ((facing <= 0) | is_plan)
