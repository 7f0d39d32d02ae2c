"""A depth camera that is carried through a scan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pruneground.geometry.arrays import Bytes, Floats, Ints
from pruneground.geometry.scan import Scan
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model
from pruneground.rendering.raster import render

_EYE_HEIGHT, _RANGE = 1.5, 6.0  # metres
_FIELD_OF_VIEW = 48  # degrees, from top to bottom
_TURN_ERROR = np.radians(0.2)


class Shot(NamedTuple):
    """The arguments of `Scene.add_frame`. Depth is in millimetres."""

    rgb: Bytes
    depth: Ints
    intrinsics: Floats
    pose: Floats


class Sensor:
    """Sees a scan in metres with z up. A pose is off by `error` metres, as a root mean square."""

    def __init__(
        self, scan: Scan, size: tuple[int, int] = (640, 480), error: float = 0.02, seed: int = 0
    ) -> None:
        self._model, self._size, self._error = Model.of(scan), size, error
        self._random = np.random.default_rng(seed)

    def shot(self, place: Floats, target: Floats) -> Shot:
        """Look at a point from above a place on the floor."""
        eye, random = np.add(place, [0, 0, _EYE_HEIGHT]), self._random
        camera = Camera.looking_at(eye, np.asarray(target), self._size, _FIELD_OF_VIEW)
        view = render(self._model, camera)
        depth = np.where(view.depth < _RANGE, view.depth, 0)
        # The noise of a Kinect, as Nguyen, Izadi and Lovell (2012) measured it.
        noise = (0.0012 + 0.0019 * (depth - 0.4) ** 2) * random.standard_normal(depth.shape, "f4")
        millimetres = np.where(depth > 0, (depth + noise) * 1000 + 0.5, 0).astype(np.uint16)
        intrinsics = np.r_[camera.scale, camera.scale, np.subtract(self._size, 1) / 2]
        pose = np.eye(4)
        pose[:3] = np.c_[camera.axes.T, eye]
        return Shot(view.rgb, millimetres, intrinsics, self.disturbed(pose))

    def disturbed(self, pose: Floats) -> Floats:
        turn = Rotation.from_rotvec(self._random.normal(0, _TURN_ERROR * bool(self._error), 3))
        shift = self._random.normal(0, self._error / 3**0.5, 3)
        return np.r_[np.c_[turn.as_matrix() @ pose[:3, :3], pose[:3, 3] + shift], pose[3:]]

    def look_around(self, place: Floats, count: int = 16) -> Iterator[Shot]:
        """Turn on the spot, looking ahead and down by turns."""
        start = self._random.random() * 2 * np.pi
        for number, angle in enumerate(start + np.arange(count) * 2 * np.pi / count):
            height = _EYE_HEIGHT - (0.7 if number % 2 else 0.1)
            yield self.shot(place, np.add(place, [np.cos(angle), np.sin(angle), height]))
