"""A colour image of a scan, with where it was taken."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Bytes, Floats, Mask

_WIDEST, _WIDEST_DEPTH = 1000, 200  # pixels
_NEAREST = 0.05  # along the camera's axis, in the scan's unit
_BEHIND = 1.06  # of a pixel's depth, past which a point is hidden


@dataclass(frozen=True, eq=False)
class Photograph:
    """Both images cover the same view, at any size.

    Attributes:
        rgb: (H, W, 3).
        depth: In the scan's unit, and 0 where there is no reading.
        projection: (3, 4) takes a point to its depth times (across, down, 1), each from 0 to 1.
    """

    rgb: Bytes
    depth: Floats
    projection: Floats

    @classmethod
    def of(cls, rgb: Bytes, depth: Floats, intrinsics: Floats, pose: Floats) -> Photograph:
        """Keep a frame, thinned. The intrinsics are the depth's, and `pose` is camera to world."""
        (fx, fy, cx, cy), (height, width) = intrinsics, depth.shape
        lens = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]]) / [
            [width],
            [height],
            [1],
        ]
        step, coarse = -(-max(rgb.shape) // _WIDEST), -(-width // _WIDEST_DEPTH)
        thinned = depth[coarse // 2 :: coarse, coarse // 2 :: coarse].astype(np.float32)
        return cls(rgb[::step, ::step].copy(), thinned, lens @ np.linalg.inv(pose)[:3])

    def places(self, xyz: Floats) -> tuple[Floats, Mask]:
        """Return each point's pixel in `rgb`, across and down, and whether it can be seen there."""
        projected = xyz @ self.projection[:, :3].T + self.projection[:, 3]
        depths = projected[:, 2]
        shares = projected[:, :2] / np.maximum(depths, _NEAREST)[:, None]
        is_framed = (depths > _NEAREST) & ((shares >= 0) & (shares < 1)).all(axis=1)
        across, down = (shares * is_framed[:, None] * self.depth.shape[::-1]).astype(int).T
        return shares * self.rgb.shape[1::-1], is_framed & (
            depths < self.depth[down, across] * _BEHIND
        )
