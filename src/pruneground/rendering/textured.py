"""Draw a mesh with its textures at their full detail, which samples of its faces lack."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.geometry.frame import Frame
from pruneground.geometry.scan import Scan
from pruneground.rendering.camera import Camera
from pruneground.rendering.lighting import brightness
from pruneground.rendering.model import Model
from pruneground.rendering.raster import View, light_of, render


class TexturedMesh:
    """A scan from a file, in a room's frame."""

    def __init__(self, scan: Scan, frame: Frame) -> None:
        assert scan.faces is not None and scan.paint is not None and scan.rgb is not None
        used, faces = np.unique(scan.faces, return_inverse=True)
        xyz = frame.to_room(scan.xyz[used]).astype(np.float32, order="C")
        rgb = scan.rgb[used].astype(np.float32, order="C")
        self._faces, self._paint = faces.reshape(-1, 3), scan.paint
        self.model, self._wholes = Model.of_mesh(xyz, rgb, self._faces, True)

    def render(self, camera: Camera, shown: Mask, background: int) -> View:
        """Like `raster.render`, in perspective."""
        model, numbers = self.model, np.full(camera.size[0] * camera.size[1], -1)
        view, seen = render(model, camera, shown, background, numbers), np.flatnonzero(numbers >= 0)
        parts, pixels = numbers[seen], view.rgb.reshape(-1, 3)
        faces, xyz = self._wholes[parts], camera.to_view(model.xyz[: self._faces.max() + 1])
        weights, plain = _blend(seen, faces, self._faces, xyz, model.rgb, camera.size, camera.scale)
        painted = self._paint.painted(plain, faces, weights)
        _shade(painted, seen, parts, model.normals, light_of(model, camera), pixels)
        return view


@njit(cache=True, nogil=True, fastmath=True)
def _blend(
    seen: Ints,
    faces: Ints,
    corners: Ints,
    xyz: Floats,
    rgb: Floats,
    size: tuple[int, int],
    scale: float,
) -> tuple[Floats, Bytes]:
    """Return the weights of the corners of each pixel's face, and their colours so mixed."""
    weights, mixed = np.empty((len(seen), 3), np.float32), np.empty((len(seen), 3), np.uint8)
    for n in range(len(seen)):
        x = (seen[n] % size[0] + 0.5 - size[0] / 2) / scale
        y = (seen[n] // size[0] + 0.5 - size[1] / 2) / scale
        face, total = faces[n], 1e-30
        # A corner's weight is the volume between the pixel's ray and the opposite edge.
        for corner in range(3):
            a, b = corners[face, corner - 2], corners[face, corner - 1]
            ax, ay = xyz[a, 0] - x * xyz[a, 2], xyz[a, 1] - y * xyz[a, 2]
            bx, by = xyz[b, 0] - x * xyz[b, 2], xyz[b, 1] - y * xyz[b, 2]
            weights[n, corner] = abs(ax * by - ay * bx)
            total += weights[n, corner]
        for corner in range(3):
            weights[n, corner] /= total
        for channel in range(3):
            level = 0.0
            for corner in range(3):
                level += weights[n, corner] * rgb[corners[face, corner], channel]
            mixed[n, channel] = level
    return weights, mixed


@njit(cache=True, nogil=True, fastmath=True)
def _shade(
    colours: Bytes, seen: Ints, parts: Ints, normals: Floats, light: Floats, pixels: Bytes
) -> None:
    for n in range(len(seen)):
        shade = brightness(normals, parts[n], light)
        for channel in range(3):
            pixels[seen[n], channel] = colours[n, channel] * shade
