"""Draw discs."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Mask
from pruneground.rendering.lighting import NEAR, brightness, dot

_THICKNESS = 1 / 8  # a disc's squared thickness over its squared width; it shows when edge on
_SMALLEST = 0.2  # square pixels added to a disc's squared radius, so that it hits a pixel
_TICKS = 10_000  # of depth in a metre, where discs compete
_EMPTY = np.iinfo(np.int64).max


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _pixels(low: float, high: float, size: int) -> tuple[np.uint64, np.uint64]:
    """Return the range of pixels whose centres lie between two offsets from the middle."""
    first, last = low + size / 2 - 0.5, high + size / 2 + 0.5
    return np.uint64(int(np.ceil(min(max(first, 0.0), size)))), np.uint64(
        int(min(max(last, 0.0), size))
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def draw_discs(
    radii: Floats,
    axes: Floats,
    shown: Mask,
    xyz: Floats,
    colours: Floats,
    normals: Floats,
    light: Floats,
    scale: float,
    perspective: bool,
    rgb: Bytes,
    depth: Floats,
) -> None:
    """Each disc is a flattened ball, whose outline in the picture is an ellipse."""
    height, width = depth.shape
    right, down, forward = axes[0], axes[1], axes[2]
    winners = np.full((height, width), _EMPTY)  # rank in the high half, disc in the low
    lit = np.empty((len(xyz), 3), np.uint8)
    for disc in range(len(xyz)):
        x, y, z, radius = xyz[disc, 0], xyz[disc, 1], xyz[disc, 2], radii[disc]
        if not shown[disc] or (perspective and z < NEAR + 4 * radius):
            continue
        u, v, zoom = (x / z, y / z, scale / z) if perspective else (0.0, 0.0, scale)
        nz = dot(normals, disc, forward)
        nu, nv = dot(normals, disc, right) - u * nz, dot(normals, disc, down) - v * nz
        # The ball's covariance between the picture's axes, and between those and depth.
        size, flat = radius * zoom, 1 - _THICKNESS
        uu = size * size * (1 + u * u - flat * nu * nu) + _SMALLEST
        vv = size * size * (1 + v * v - flat * nv * nv) + _SMALLEST
        first_column, end_column = _pixels(x * zoom - uu**0.5, x * zoom + uu**0.5, width)
        first_row, end_row = _pixels(y * zoom - vv**0.5, y * zoom + vv**0.5, height)
        if first_column >= end_column or first_row >= end_row:
            continue
        uv = size * size * (u * v - flat * nu * nv)
        uz, vz = -size * radius * (u + flat * nu * nz), -size * radius * (v + flat * nv * nz)
        inverse = 1 / (uu * vv - uv * uv)
        a, b, c = vv * inverse, -uv * inverse, uu * inverse
        slope_u, slope_v = (a * uz + b * vz) * _TICKS, (b * uz + c * vz) * _TICKS
        # Among overlapping discs the nearest centre wins, which keeps texture sharp.
        handicap = 2 * radius * _TICKS
        left = first_column + 0.5 - width / 2 - x * zoom
        for row in range(first_row, end_row):
            du, dv = left, row + 0.5 - height / 2 - y * zoom
            for column in range(first_column, end_column):
                off = (a * du + 2 * b * dv) * du + c * dv * dv
                rank = int(z * _TICKS + slope_v * dv + slope_u * du + handicap * off)
                claim = (rank << 32 | disc) | (_EMPTY & -int(off > 1))
                winners[row, column] = min(winners[row, column], claim)
                du += 1
        shade = brightness(normals, disc, light)
        for channel in range(3):
            lit[disc, channel] = int(colours[disc, channel] * shade + 0.5)
    for row in range(height):
        for column in range(width):
            if winners[row, column] != _EMPTY:
                winner = np.uint64(winners[row, column] & 0xFFFFFFFF)
                depth[row, column] = xyz[winner, 2]
                for channel in range(3):
                    rgb[row, column, channel] = lit[winner, channel]
