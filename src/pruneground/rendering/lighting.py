"""What drawing discs and drawing triangles share."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Floats

NEAR = 0.02  # metres; nothing nearer to a pinhole is drawn


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def dot(vectors: Floats, row: int | np.uint32, direction: Floats) -> float:
    return (
        vectors[row, 0] * direction[0]
        + vectors[row, 1] * direction[1]
        + vectors[row, 2] * direction[2]
    )


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def brightness(normals: Floats, row: int | np.uint32, light: Floats) -> float:
    """Return from 0 to 1 how an element is lit. `light` is a direction, then the ambient share."""
    return min(light[3] + abs(dot(normals, row, light)), 1.0)
