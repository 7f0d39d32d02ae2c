"""Draw triangles.

Those of a scan cover a few pixels each, so the time would go to branches that cannot be predicted.
There are none in the loops here: a pixel keeps the greatest of the integers that claim it, which
hold nearness in their high half and colour in their low half.
"""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.rendering.lighting import NEAR, brightness

_ONE = 1 << 30  # in fixed point, for the corners' weights and nearness
_OVERLAP = 1 << 12  # added to the weights, so that rounding opens no cracks
_FAR = 200.0  # metres, for parallel rays
_CHANNELS = 0xFF << 40 | 0xFF << 20 | 0xFF  # far enough apart to be multiplied all at once


@njit(cache=True, nogil=True)
def draw_triangles(
    faces: Ints,
    shown: Mask,
    xyz: Floats,
    colours: Floats,
    normals: Floats,
    light: Floats,
    scale: float,
    perspective: bool,
    rgb: Bytes,
    depth: Floats,
    numbers: Ints,
) -> None:
    """Faces must be small: colour ignores perspective, and those that pass the eye are skipped.

    Unless `numbers` is empty, it gets each pixel's face, and `rgb` means nothing.
    """
    height, width = depth.shape
    places, cells, values = _project(xyz, colours, scale, perspective, width, height)
    claims = np.zeros(height * width, np.int64)
    spans, is_numbered = _spans(faces, shown, cells), len(numbers) > 0
    _claim(faces, spans, places, values, normals, light, claims, width, is_numbered)
    flat_rgb, flat_depth = rgb.reshape(-1, 3), depth.reshape(-1)
    for pixel in range(len(claims)):
        claim = claims[pixel]
        if claim > 0:
            nearness = (claim >> 32) / _ONE
            flat_depth[pixel] = NEAR / nearness if perspective else _FAR * (1 - nearness)
            flat_rgb[pixel, 0], flat_rgb[pixel, 1], flat_rgb[pixel, 2] = (
                claim >> 8,
                claim >> 20,
                claim,
            )
            if is_numbered:
                numbers[pixel] = claim & 0xFFFFFFFF


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _project(
    xyz: Floats, colours: Floats, scale: float, perspective: bool, width: int, height: int
) -> tuple[Floats, Ints, Ints]:
    """Return each corner's place in the picture, the next pixel, and its nearness and colour."""
    places, cells = np.empty((len(xyz), 2), np.float32), np.empty((len(xyz), 2), np.int16)
    values = np.empty((len(xyz), 2), np.int64)
    for n in range(len(xyz)):
        z = max(xyz[n, 2], NEAR)
        zoom, nearness = (scale / z, NEAR / z) if perspective else (scale, 1 - z / _FAR)
        places[n, 0] = xyz[n, 0] * zoom + (width - 1) / 2
        places[n, 1] = xyz[n, 1] * zoom + (height - 1) / 2
        cells[n, 0] = int(np.ceil(min(max(places[n, 0], 0.0), width))) | -int(z <= NEAR)
        cells[n, 1] = int(np.ceil(min(max(places[n, 1], 0.0), height)))
        values[n, 0] = int(nearness * _ONE)
        values[n, 1] = int(colours[n, 0]) << 40 | int(colours[n, 1]) << 20 | int(colours[n, 2])
    return places, cells, values


@njit(cache=True, nogil=True)
def _spans(faces: Ints, shown: Mask, cells: Ints) -> Ints:
    """List the faces that may cover a pixel, each with its left, top, width and height."""
    spans, count = np.empty((len(faces) + 1, 5), np.int32), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        left, top = (
            min(cells[a, 0], cells[b, 0], cells[c, 0]),
            min(cells[a, 1], cells[b, 1], cells[c, 1]),
        )
        across = max(cells[a, 0], cells[b, 0], cells[c, 0]) - left
        down = max(cells[a, 1], cells[b, 1], cells[c, 1]) - top
        n = np.uint64(count)
        spans[n, 0], spans[n, 1], spans[n, 2], spans[n, 3], spans[n, 4] = (
            face,
            left,
            top,
            across,
            down,
        )
        count += shown[face] & (left >= 0) & (across * down > 0)
    return spans[:count]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _claim(
    faces: Ints,
    spans: Ints,
    places: Floats,
    values: Ints,
    normals: Floats,
    light: Floats,
    claims: Ints,
    width: int,
    is_numbered: bool,
) -> None:
    for n in range(len(spans)):
        face, left, top, across = np.uint32(spans[n, 0]), spans[n, 1], spans[n, 2], spans[n, 3]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay = places[a, 0] - left, places[a, 1] - top
        bx, by = places[b, 0] - left, places[b, 1] - top
        cx, cy = places[c, 0] - left, places[c, 1] - top
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if abs(area) < 1e-3:
            continue
        # Two corners' weights at the first pixel, and their steps along a row and to the next one.
        unit = _ONE / area
        wa, wb = (
            int((bx * cy - by * cx) * unit) + _OVERLAP,
            int((cx * ay - cy * ax) * unit) + _OVERLAP,
        )
        a_along, b_along = int((by - cy) * unit), int((cy - ay) * unit)
        a_wrap = int((cx - bx) * unit) - across * a_along
        b_wrap = int((ax - cx) * unit) - across * b_along
        shade = int(256 * brightness(normals, face, light))
        a_near, a_rgb = values[a, 0], values[a, 1] * shade >> 8 & _CHANNELS
        b_near, b_rgb = values[b, 0], values[b, 1] * shade >> 8 & _CHANNELS
        c_near, c_rgb = values[c, 0], values[c, 1] * shade >> 8 & _CHANNELS
        pixel, column = top * width + left, 0
        for _ in range(across * spans[n, 4]):
            wc = _ONE + 3 * _OVERLAP - wa - wb
            near = (wa * a_near + wb * b_near + wc * c_near) >> 30
            mixed = ((wa >> 18) * a_rgb + (wb >> 18) * b_rgb + (wc >> 18) * c_rgb) >> 12 & _CHANNELS
            carried = np.int64(face) if is_numbered else mixed >> 32 | mixed & 0xFFFFFFFF
            claim = (near << 32 | carried) & ~((wa | wb | wc) >> 63)
            claims[np.uint64(pixel)] = max(claims[np.uint64(pixel)], claim)
            wraps = (across - 2 - column) >> 63  # all ones at the end of a row
            wa, wb = wa + a_along + (a_wrap & wraps), wb + b_along + (b_wrap & wraps)
            pixel, column = pixel + 1 + (width - across & wraps), (column + 1) & ~wraps
