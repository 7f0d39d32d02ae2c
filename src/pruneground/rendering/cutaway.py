"""Leave out what would hide a room: its ceiling, its near walls, and the walls between rooms."""

import numpy as np
from numba import njit
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import Box
from pruneground.rendering.camera import Camera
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
        self.ceiling, outward, self._cells, tall = _classify(
            model.centers, model.normals, plan, self._origin, min(max(top - 0.3, 1.7), 2.05)
        )
        if self.ceiling.all():
            self.ceiling[:] = False
        self._tall = np.argwhere(ndimage.maximum_filter(tall, 3))
        # Furniture at the edge of a scan also has nothing behind it, but it is not tall.
        outer = np.flatnonzero(outward)
        cells = ((model.centers[outer, :2] - self._origin) / _CELL).astype(int)
        self._outer = outer[ndimage.maximum_filter(tall, 7)[*cells.T]]
        self._outward = model.normals[self._outer] * outward[self._outer, None]
        self._offsets = np.einsum("ij,ij->i", self._outward, model.centers[self._outer])

    def shown(self, camera: Camera, lowered_up_to: Floats | None = None) -> Mask:
        """Mark the elements that do not stand between this camera and the inside of the scan.

        Inner walls and tall furniture that hide floor are lowered if they come before the point
        `lowered_up_to`. Those beyond it stay, since things hang on them.
        """
        shown = ~self.ceiling
        if not camera.perspective:
            return shown
        from_behind = np.einsum("ij,j->i", self._outward, camera.position) > self._offsets
        shown[self._outer[from_behind]] = False
        if lowered_up_to is not None:
            places = self._origin + (self._tall + 0.5) * _CELL
            rays = places - camera.position[:2]
            rays /= np.hypot(*rays.T)[:, None] + 1e-9
            behind = (self._tall + 0.5 + rays * _SHADOW[:, None, None] / _CELL).astype(int)
            hides = self._floor[behind[..., 0], behind[..., 1]].sum(axis=0) >= 2
            near = (places - lowered_up_to[:2]) @ camera.axes[2, :2] < 0
            kept = np.ones(self._floor.shape, bool)
            kept[*self._tall[hides & near].T] = False
            shown &= kept.take(self._cells)
        return shown


def _closed(cells: Mask) -> Mask:
    return ndimage.minimum_filter(ndimage.maximum_filter(cells, 7), 7)


@njit(cache=True, nogil=True, inline="always")
def _cell(x: float, y: float, origin: Floats) -> tuple[int, int]:
    return int((x - origin[0]) * (1 / _CELL)), int((y - origin[1]) * (1 / _CELL))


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
    """Sort the elements into ceiling, outer walls and upper parts.

    Returns:
        Which are ceiling. For outer walls, the sign that turns the normal out of the room. For
        those above the stump, their cell's number, and else 0. Which cells hold something tall.
    """
    ceiling, outward = np.zeros(len(centers), np.bool_), np.zeros(len(centers), np.int8)
    cells, tall = np.zeros(len(centers), np.int64), np.zeros_like(plan)
    for row in range(len(centers)):
        x, y, z = centers[row, 0], centers[row, 1], centers[row, 2]
        dx, dy = _PROBE * normals[row, 0], _PROBE * normals[row, 1]
        behind, ahead = plan[_cell(x - dx, y - dy, origin)], plan[_cell(x + dx, y + dy, origin)]
        upright, cell = abs(normals[row, 2]) < 0.5, _cell(x, y, origin)
        ceiling[row] = (z >= headroom) & (not upright)
        outward[row] = (int(behind) - int(ahead)) * upright
        cells[row] = (cell[0] * plan.shape[1] + cell[1]) * (z > _STUMP)
        tall[cell] |= (z > _TALL) & (not ceiling[row])
    return ceiling, outward, cells, tall
