"""Leave out what would hide a room: its ceiling, its near walls, and the walls between rooms."""

import numpy as np
from numba import njit
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import Box
from pruneground.rendering.camera import Camera
from pruneground.rendering.lighting import dot
from pruneground.rendering.model import Model

_CELL = 0.1  # metres
_PADDING = 23  # cells, so that no probe leaves the grid
_PROBE = 0.4  # metres to either side of a wall, where we look for more of the scan
_SHADOW = np.array([0.5, 1.0, 1.5, 2.0])  # metres behind a wall, where we look for hidden floor
_STUMP = 0.85  # metres of a lowered wall that stay; tables and seats are lower
_TALL = 1.45  # metres


class Cutaway:
    """Decides which of a model's elements to draw. `room` is the box around it.

    Attributes:
        ceiling: Marks the elements that are overhead.
    """

    def __init__(self, model: Model, room: Box) -> None:
        self._origin = room.low[:2] - _PADDING * _CELL
        shape = (room.size[:2] / _CELL).astype(int) + 2 * _PADDING + 1
        lowest = _lowest(model.centers, self._origin, *shape.tolist())
        plan = ndimage.binary_fill_holes(_closed(np.isfinite(lowest)))
        self._floor = ndimage.minimum_filter(_closed(lowest < _STUMP), 3)
        top = float(np.quantile(model.centers[:: len(model.centers) // 5000 + 1, 2], 0.98))
        self.ceiling, self._outward, self._cells, tall = _classify(
            model.centers, model.normals, plan, self._origin, min(max(top - 0.3, 1.7), 2.05)
        )
        if self.ceiling.all():
            self.ceiling[:] = False
        self._tall = np.argwhere(ndimage.maximum_filter(tall, 3))
        # Furniture at the edge of a scan also has nothing behind it, but it is not tall.
        self._walled = ndimage.maximum_filter(tall, 7).ravel()
        self._model = model

    def shown(self, camera: Camera, lowered_up_to: Floats | None = None) -> Mask:
        """Mark the elements that do not stand between this camera and the inside of the scan.

        Inner walls and tall furniture that hide floor are lowered if they come before the point
        `lowered_up_to`. Those beyond it stay, since things hang on them.
        """
        if not camera.perspective:
            return ~self.ceiling
        lowered = np.zeros(self._floor.shape, bool)
        if lowered_up_to is not None:
            places = self._origin + (self._tall + 0.5) * _CELL
            rays = places - camera.position[:2]
            rays /= np.hypot(*rays.T)[:, None] + 1e-9
            behind = (self._tall + 0.5 + rays * _SHADOW[:, None, None] / _CELL).astype(int)
            hides = self._floor[behind[..., 0], behind[..., 1]].sum(axis=0) >= 2
            near = (places - lowered_up_to[:2]) @ camera.axes[2, :2] < 0
            lowered[*self._tall[hides & near].T] = True
        model, cells = self._model, self._cells
        walls = (self._outward, self._walled, lowered.ravel())
        return ~(
            self.ceiling | _in_the_way(model.centers, model.normals, cells, *walls, camera.position)
        )


def _closed(cells: Mask) -> Mask:
    return ndimage.minimum_filter(ndimage.maximum_filter(cells, 7), 7)


@njit(cache=True, nogil=True, inline="always")
def _cell(x: float, y: float, origin: Floats) -> tuple[np.uint32, np.uint32]:
    # Unsigned indices spare Numba its check for negative ones.
    return np.uint32((x - origin[0]) * (1 / _CELL)), np.uint32((y - origin[1]) * (1 / _CELL))


@njit(cache=True, nogil=True)
def _lowest(centers: Floats, origin: Floats, width: int, length: int) -> Floats:
    """Return the least height in each cell of the floor plan."""
    lowest = np.full((width, length), np.inf, np.float32)
    for row in range(len(centers)):
        cell = _cell(centers[row, 0], centers[row, 1], origin)
        lowest[cell] = min(lowest[cell], centers[row, 2])
    return lowest


@njit(cache=True, nogil=True)
def _classify(
    centers: Floats, normals: Floats, plan: Mask, origin: Floats, headroom: float
) -> tuple[Mask, Ints, Ints, Mask]:
    """Sort the elements.

    Returns:
        Which are ceiling. For those at the plan's edge, the sign that turns the normal outward.
        The number of each one's cell. Which cells hold something tall.
    """
    ceiling, outward = np.zeros(len(centers), np.bool_), np.zeros(len(centers), np.int8)
    cells, tall = np.zeros(len(centers), np.uint32), np.zeros_like(plan)
    for row in range(len(centers)):
        x, y, z = centers[row, 0], centers[row, 1], centers[row, 2]
        dx, dy = _PROBE * normals[row, 0], _PROBE * normals[row, 1]
        behind, ahead = plan[_cell(x - dx, y - dy, origin)], plan[_cell(x + dx, y + dy, origin)]
        upright, cell = abs(normals[row, 2]) < 0.5, _cell(x, y, origin)
        ceiling[row] = (z >= headroom) & (not upright)
        outward[row] = (int(behind) - int(ahead)) * upright
        cells[row] = cell[0] * plan.shape[1] + cell[1]
        tall[cell] |= (z > _TALL) & (not ceiling[row])
    return ceiling, outward, cells, tall


@njit(cache=True, nogil=True, fastmath=True)
def _in_the_way(
    centers: Floats,
    normals: Floats,
    cells: Ints,
    outward: Ints,
    walled: Mask,
    lowered: Mask,
    eye: Floats,
) -> Mask:
    """Mark outer walls that are seen from behind, and what is above the stump in lowered cells."""
    hidden = np.empty(len(centers), np.bool_)
    for row in range(len(centers)):
        hidden[row] = lowered[cells[row]] & (centers[row, 2] > _STUMP)
        if outward[row] and walled[cells[row]]:
            facing = dot(normals, row, eye) - dot(normals, row, centers[row])
            hidden[row] |= outward[row] * facing > 0
    return hidden
