"""What the aligner reads: a scan's heights and sizes for one choice of up.

Lengths are counted in logarithmic bins, relative to the scan's height. A change of scale then only
shifts them, so one convolution can ask at every scale whether they look like those of a room.
"""

import numpy as np
from scipy import ndimage

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.frame import axes_around
from pruneground.geometry.surface import VOXEL
from pruneground.perception.alignment.sketch import Sketch

STEP = 0.04  # the natural logarithm of the ratio between neighbouring bins
WINDOW = 112  # bins that are judged together: lengths from 8 cm to 7 m
LOG_HEIGHTS = np.log(30) - STEP * np.arange(104)  # of the scan in metres, at each shift
_SHORTEST = np.log(0.08) - LOG_HEIGHTS[0]
_BINS = WINDOW + len(LOG_HEIGHTS) - 1
_LAYERS = 12


def profile(scan: Sketch, up: Floats) -> tuple[Floats, Floats, float]:
    """Return (channels, bins) shares, shares that do not depend on scale, and the scan's height."""
    x, y, z = axes_around(up).T @ scan.xyz.T
    level = np.abs(scan.normals @ up)
    slope = (level < 0.93).astype(int) + (level < 0.25)
    bottom, top = np.quantile(z, [0.003, 0.997], method="lower")
    layers = ((z - bottom) / max(top - bottom, VOXEL) * 60).astype(int)
    lowest = (layers >= 0) & (layers < 7)
    densest = np.bincount(layers[lowest], np.where(slope[lowest], 0.2, 1)).argmax()
    floor = np.median(z[lowest & (np.abs(layers - densest) <= 1)])
    height = max(top - floor, VOXEL)

    column, at_edge = _columns(x, y)
    under, over = np.full((2, column.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(under, column, z)
    np.maximum.at(over, column, z)
    clearance, cover = z - under[column], over[column] - z
    kind = slope * 8 + (clearance < 1.5 * VOXEL) * 4 + (cover < 1.5 * VOXEL) * 2 + at_edge
    furniture = np.where((z - floor > 2 * VOXEL) & (top - z > 2 * VOXEL), slope, 1)

    def counted(lengths: Floats, groups: Ints, count: int) -> Floats:
        bins = ((np.log(np.maximum(lengths / height, 1e-9)) - _SHORTEST) / STEP).astype(int)
        cells = groups * (_BINS + 2) + np.clip(bins + 1, 0, _BINS + 1)
        return np.bincount(cells, minlength=count * (_BINS + 2)).reshape(count, -1)[:, 1:-1] / len(
            z
        )

    lengths = [
        counted(z - floor, kind, 24),
        counted(top - z, slope, 3),
        counted(clearance, np.minimum(slope, 1), 2),
        *(counted(span, furniture, 3)[::2] for span in scan.spans.T),
        counted(np.hypot(x, y), slope, 3)[2:],
    ]
    layer = np.clip((z - floor) / height * _LAYERS + 0.5, 0, _LAYERS).astype(int)
    totals = [
        np.bincount(kind, minlength=24),
        np.bincount(layer * 3 + slope, minlength=3 * _LAYERS + 3),
        np.bincount(np.searchsorted([0.05, 0.12, 0.25, 0.93, 0.985, 0.997], level), minlength=7),
        np.array([(z < floor - VOXEL).sum(), len(z) * min(VOXEL / height, 1)]),
    ]
    return (
        np.sqrt(np.vstack(lengths) * 200, dtype=np.float32),
        np.sqrt(np.concatenate(totals) / len(z) * 10, dtype=np.float32),
        float(height),
    )


def _columns(x: Floats, y: Floats) -> tuple[Ints, Ints]:
    """Return each point's cell in the plan, and 1 if that is near the plan's edge."""
    across, along = (((axis - axis.min()) / (1.6 * VOXEL)).astype(int) + 3 for axis in (x, y))
    plan = np.zeros((across.max() + 4, along.max() + 4), bool)
    plan[across, along] = True
    inner = ndimage.minimum_filter(ndimage.maximum_filter(plan, 5), 9)
    return across * plan.shape[1] + along, 1 - inner[across, along]
