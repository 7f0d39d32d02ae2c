"""What a sensor saw from one pose: a depth frame or a cloud."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pruneground.base.errors import InputError
from pruneground.formats.meshes import placed
from pruneground.formats.rgbd import (
    colours_at,
    fitted,
    intrinsics_from,
    readings_in,
    size_of,
    steps_in_a_metre,
    unprojected,
)
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.fusion.voxel_map import CLOSE, VoxelMap
from pruneground.geometry.layout import lengths
from pruneground.geometry.scan import Scan

_NEAREST, FARTHEST = 0.01, 30.0  # metres from the sensor
_SHARP = 2.0  # metres, up to which a camera's error is less than a voxel
_FOCAL = 250  # pixels, which put a reading in each voxel up to 5 m away
_CELLS_PER_RADIAN = 100
_CUBE_SIDE, _RINGS_APART = 96, 3  # pixels of a face of the cube around a lidar
_CUBE = [np.roll(np.eye(3), turn, axis=1) * [1, way, way] for turn in range(3) for way in (1, -1)]


@dataclass(frozen=True, eq=False)
class Posed:
    """Points in the sensor's frame, in metres.

    Attributes:
        pose: (4, 4) from the sensor to the map, or None if the points are in the map's frame.
        depth: The image that they came from, if any, with its `intrinsics`.
    """

    points: Scan
    pose: Floats | None
    depth: Floats | None = None
    intrinsics: Floats | None = None

    @classmethod
    def of_frame(
        cls,
        rgb: ArrayLike | None,
        depth: ArrayLike,
        intrinsics: ArrayLike,
        pose: ArrayLike,
        depth_scale: float | None = None,
    ) -> Posed:
        """Check a frame, and thin it to what the voxels can hold."""
        from pruneground.geometry.fusion.smoothing import smoothed

        values, image = np.squeeze(depth), None if rgb is None else np.atleast_3d(rgb)
        if values.ndim != 2:
            readings_in(values)
        lens = fitted(intrinsics_from(intrinsics), values, size_of(image))
        step = max(int(np.abs(lens[:2]).min() / _FOCAL), 1)
        few = values[::step, ::step]
        metres = readings_in(few) / steps_in_a_metre(few, depth_scale)
        metres = smoothed(metres * ((metres > _NEAREST) & (metres < FARTHEST)))
        if image is not None and image.shape[:2] == values.shape:
            image = image[::step, ::step]
        points = unprojected(image, metres, lens / step, 1)
        return cls(points, pose_from(pose), metres, lens / step)

    @classmethod
    def of_cloud(cls, xyz: ArrayLike, rgb: ArrayLike | None, pose: ArrayLike | None) -> Posed:
        """Check a cloud, and leave out its invalid points. Drivers also write those as 0."""
        points = Scan.from_arrays(xyz, rgb)
        points = points.select(points.finite())
        if pose is None:
            return cls(points, None)
        ranges = lengths(points.xyz)
        return cls(points.select((ranges > 0) & (ranges < FARTHEST)), pose_from(pose))

    def coloured(self, image: NDArray[Any], projection: Floats) -> Posed:
        """Colour the points from another camera, given the (3, 4) matrix into its pixels."""
        across, down, depths = placed(self.points.xyz, projection).T
        rgb = colours_at(image, across / depths.clip(1e-3), down / depths.clip(1e-3))
        return replace(self, points=Scan(self.points.xyz, rgb))

    def fuse_into(self, voxels: VoxelMap) -> None:
        """Clear what was seen through, and add what was seen. The pose is in the map's unit."""
        if (pose := self.pose) is None:
            voxels.add(self.points)
            return
        xyz = self.points.xyz / voxels.metres_per_unit
        # Adding may be refused, so it comes first.
        voxels.add(Scan(placed(xyz, pose), self.points.rgb), self._weights())
        if self.depth is not None and self.intrinsics is not None:
            step = max(round(abs(self.intrinsics[0]) / _CELLS_PER_RADIAN), 1)
            voxels.clear(self.depth / voxels.metres_per_unit, self.intrinsics, pose, step, 1)
            return
        # The faces overlap, since nothing is cleared at the edge of one.
        lens = np.repeat([_CUBE_SIDE / 2 - _RINGS_APART, _CUBE_SIDE / 2 - 0.5], 2)
        for turn in _CUBE:
            face = np.c_[pose[:3, :3] @ turn, pose[:3, 3]]
            voxels.clear(_nearest(xyz @ turn, lens[0]), lens, face, 1, _RINGS_APART)

    def _weights(self) -> Ints | int:
        """A depth camera's error grows with the square of the distance, and a lidar's does not."""
        if self.depth is None:
            return CLOSE
        nearness = np.square(np.minimum(_SHARP / self.points.xyz[:, 2], 1))
        return np.ceil(CLOSE * np.square(nearness)).astype(int)


def pose_from(values: ArrayLike) -> Floats:
    """Return a rigid motion as a (4, 4) matrix."""
    problem = "a pose is a 4x4 matrix from the sensor to the world, with the position on the right"
    try:
        pose = np.array(values, np.float64).reshape(-1, 4)
    except (TypeError, ValueError) as error:
        raise InputError(problem) from error
    pose = np.vstack([pose, [0, 0, 0, 1]]) if len(pose) == 3 else pose
    if len(pose) != 4 or not (np.abs(pose) < 1e12).all() or not np.allclose(pose[3], [0, 0, 0, 1]):
        raise InputError(problem)
    turn = pose[:3, :3]
    if np.abs(turn @ turn.T - np.eye(3)).max() > 0.02 or np.linalg.det(turn) < 0:
        raise InputError("the pose holds no rotation: it is scaled, sheared or mirrored")
    return pose


def _nearest(xyz: Floats, focal: float) -> Floats:
    """Return the depth image of one face of the cube."""
    xyz = xyz[np.abs(xyz[:, :2]).max(axis=1) * focal < xyz[:, 2] * (_CUBE_SIDE / 2 - 1e-6)]
    across, down = (xyz[:, :2] / xyz[:, 2:] * focal + _CUBE_SIDE / 2).astype(int).T
    depth = np.full(_CUBE_SIDE**2, np.inf, np.float32)
    np.minimum.at(depth, down * _CUBE_SIDE + across, xyz[:, 2].astype(np.float32))
    return depth.reshape(_CUBE_SIDE, _CUBE_SIDE)


def fused_scan(voxels: VoxelMap) -> Scan:
    """Return all that a new map holds."""
    if not len(scan := voxels.points(voxels.refresh())):
        raise InputError("the frames hold no readings")
    return scan
