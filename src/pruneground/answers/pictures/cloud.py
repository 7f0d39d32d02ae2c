"""A scan as few enough points for a browser to draw, upright and around the origin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel
from pruneground.rendering.framing import clarity, favour, inward, oblique_view
from pruneground.rendering.model import Model

_FINEST = 0.012  # metres
_OVERHEAD, _UNDERFOOT = 2.1, 0.3  # metres from the floor
_LIGHT = np.array([0.14, -0.24, 0.3])
_AROUND = 0.9  # metres of surroundings that stay in view
_ELEVATIONS = {38: 1.0, 65: 0.6}  # in degrees, and how welcome each is
_TRIAL_SIZE = (40, 40)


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


def best_view(
    boxes: Sequence[Box], room: Box, drawn: tuple[Cloud, Mask] | None
) -> tuple[Floats, Floats]:
    """Return from where the first box shows best among the `drawn` points, and where to look."""
    whole = Box.around(np.concatenate([box.corners() for box in boxes]))
    radius, preferred = float(np.linalg.norm(whole.size)) / 2 + _AROUND, inward(boxes[0], room)
    ways = list(product(np.radians(np.arange(35, 360, 90)).tolist(), _ELEVATIONS))
    cameras = [oblique_view(whole.center, radius, a, _TRIAL_SIZE, np.radians(e)) for a, e in ways]
    merits = np.array([favour(angle, preferred) * _ELEVATIONS[degrees] for angle, degrees in ways])
    if drawn is not None:
        model, (own, near) = drawn[0].model, np.zeros((2, len(drawn[1])), bool)
        own[boxes[0].rows_within(model.xyz, 0.01)] = True
        near[whole.rows_within(model.xyz, 2 * radius)] = True
        merits *= in_parallel(partial(clarity, model, own=own, shown=drawn[1] & near), cameras)
    return cameras[merits.argmax()].position, whole.center
