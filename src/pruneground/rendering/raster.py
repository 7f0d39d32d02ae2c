"""Draw a model's colour and depth."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model
from pruneground.rendering.splats import draw_discs
from pruneground.rendering.triangles import draw_triangles

_LIGHT = np.array([0.28, 0.46, 0.84])  # in the camera's axes: from above its left shoulder
_NO_NUMBERS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class View:
    """A rendered picture.

    Attributes:
        rgb: (H, W, 3) colours.
        depth: (H, W) metres along the camera's forward axis; infinite where nothing is seen.
    """

    rgb: Bytes
    depth: Floats


def render(
    model: Model,
    camera: Camera,
    shown: Mask | None = None,
    background: int = 255,
    numbers: Ints = _NO_NUMBERS,
) -> View:
    """Draw the model, or only the elements marked in `shown`, on a shade of grey.

    Of a mesh, each pixel's face can be written to `numbers`, in place of its colour.
    """
    width, height = camera.size
    view = View(
        np.full((height, width, 3), background, np.uint8),
        np.full((height, width), np.inf, np.float32),
    )
    common = (
        np.ones(len(model.normals), bool) if shown is None else shown,
        _to_view(model.xyz, camera.axes.astype(np.float32), camera.position.astype(np.float32)),
        model.rgb,
        model.normals,
        light_of(model, camera),
        float(camera.scale),
        camera.perspective,
        view.rgb,
        view.depth,
    )
    if model.faces is None:
        draw_discs(model.radii, camera.axes, *common)
    else:
        draw_triangles(model.faces, *common, numbers)
    return view


def light_of(model: Model, camera: Camera) -> Floats:
    """Return the light's direction and strength, and then the brightness without it."""
    # Real colours hold their own shading already.
    relief = 0.22 if model.has_colour else 0.5
    return np.r_[1.1 * relief * _LIGHT @ camera.axes, 1 - relief]


@njit(cache=True, nogil=True, fastmath=True)
def _to_view(xyz: Floats, axes: Floats, position: Floats) -> Floats:
    view = np.empty_like(xyz)
    for point in range(len(xyz)):
        x, y, z = (
            xyz[point, 0] - position[0],
            xyz[point, 1] - position[1],
            xyz[point, 2] - position[2],
        )
        for axis in range(3):
            view[point, axis] = x * axes[axis, 0] + y * axes[axis, 1] + z * axes[axis, 2]
    return view
