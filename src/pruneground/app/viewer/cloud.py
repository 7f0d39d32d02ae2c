"""A scan as few enough points for a browser to draw, upright and around the origin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Bytes, Ints, Mask, spread_sample
from pruneground.geometry.frame import Frame
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel
from pruneground.rendering.model import Model

_FINEST = 0.012  # metres
_OVERHEAD, _UNDERFOOT = 2.1, 0.3  # metres from the floor
_LIGHT = np.array([0.14, -0.24, 0.3])


@dataclass(frozen=True, eq=False)
class Cloud:
    """Discs in a room's frame, their shaded colours, and the width that closes their gaps."""

    model: Model
    rgb: Bytes
    width: float

    @classmethod
    def of(cls, points: Scan, frame: Frame, most: int, rows: Ints | None = None) -> Cloud:
        """Thin a file's points evenly, or these rows of them."""
        if rows is None:
            rows = np.arange(0, len(points), len(points) // (8 * most) + 1)
        rows = spread_sample(rows, 3 * most)
        xyz, voxel = frame.to_room(points.xyz[rows]), _FINEST
        while len(kept := one_per_voxel(xyz, voxel)) > most:
            voxel *= 1.1 * np.sqrt(len(kept) / most)
        rgb = None if points.rgb is None else points.rgb[rows[kept]]
        model = Model.of(Scan(xyz[kept], rgb, paint=points.paint)).brightened()
        light = np.minimum(0.68 + np.abs(model.normals @ _LIGHT), 1)[:, None]
        return cls(model, (model.rgb * light).astype(np.uint8), 1.5 * float(np.median(model.radii)))

    def on_storey(self, floor: float, top: float = 0) -> Mask:
        """Mark the points from a floor up to head height, or up to `top` if that is higher."""
        heights = self.model.xyz[:, 2]
        shown = (heights > floor - _UNDERFOOT) & (heights < max(floor + _OVERHEAD, top))
        return shown if shown.any() else ~shown
