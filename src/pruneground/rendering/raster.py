"""Draw a model's colour and depth."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model

_NEAR = 0.02  # metres
_THICKNESS = 1 / 8  # a disc's squared thickness over its squared width; it shows when edge on
_SMALLEST = 0.2  # square pixels added to a disc's squared radius, so that it hits a pixel
_LIGHT = np.array([0.28, 0.46, 0.84])  # in the camera's axes: from above its left shoulder
_TICKS = 10_000  # of depth in a metre, where discs compete
_EMPTY = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class View:
    """A rendered picture.

    Attributes:
        rgb: (H, W, 3) colours.
        depth: (H, W) metres along the camera's forward axis; infinite where nothing is seen.
    """

    rgb: Bytes
    depth: Floats


def render(model: Model, camera: Camera, shown: Mask | None = None, background: int = 255) -> View:
    """Draw the model, or only the elements marked in `shown`, on a shade of grey."""
    width, height = camera.size
    view = View(
        np.full((height, width, 3), background, np.uint8),
        np.full((height, width), np.inf, np.float32),
    )
    # Real colours hold their own shading already.
    relief = 0.22 if model.has_colour else 0.5
    common = (
        np.ones(len(model.normals), bool) if shown is None else shown,
        _to_view(model.xyz, camera.axes, camera.position),
        model.rgb,
        model.normals,
        np.r_[1.1 * relief * _LIGHT @ camera.axes, 1 - relief],
        float(camera.scale),
        camera.perspective,
        view.rgb,
        view.depth,
    )
    if model.faces is None:
        _draw_discs(model.radii, camera.axes, *common)
    else:
        _draw_triangles(model.faces, *common)
    return view


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(vectors: Floats, row: int, direction: Floats) -> float:
    return (
        vectors[row, 0] * direction[0]
        + vectors[row, 1] * direction[1]
        + vectors[row, 2] * direction[2]
    )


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


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _pixels(low: float, high: float, size: int) -> tuple[np.uint64, np.uint64]:
    """Return the range of pixels whose centres lie between two offsets from the middle."""
    first, last = low + size / 2 - 0.5, high + size / 2 + 0.5
    return np.uint64(int(np.ceil(min(max(first, 0.0), size)))), np.uint64(
        int(min(max(last, 0.0), size))
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _draw_discs(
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
        if not shown[disc] or (perspective and z < _NEAR + 4 * radius):
            continue
        u, v, zoom = (x / z, y / z, scale / z) if perspective else (0.0, 0.0, scale)
        nz = _dot(normals, disc, forward)
        nu, nv = _dot(normals, disc, right) - u * nz, _dot(normals, disc, down) - v * nz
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
        shade = min(light[3] + abs(_dot(normals, disc, light)), 1.0)
        for channel in range(3):
            lit[disc, channel] = int(colours[disc, channel] * shade + 0.5)
    for row in range(height):
        for column in range(width):
            if winners[row, column] != _EMPTY:
                winner = np.uint64(winners[row, column] & 0xFFFFFFFF)
                depth[row, column] = xyz[winner, 2]
                for channel in range(3):
                    rgb[row, column, channel] = lit[winner, channel]


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_triangles(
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
) -> None:
    """Edges are planes through the eye, so a triangle that passes behind it needs no clipping."""
    height, width = depth.shape
    for face in range(len(faces)):
        if not shown[face]:
            continue
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, az = xyz[a, 0] * scale, xyz[a, 1] * scale, float(xyz[a, 2])
        bx, by, bz = xyz[b, 0] * scale, xyz[b, 1] * scale, float(xyz[b, 2])
        cx, cy, cz = xyz[c, 0] * scale, xyz[c, 1] * scale, float(xyz[c, 2])
        if max(az, bz, cz) < _NEAR:
            continue
        aw, bw, cw = (az, bz, cz) if perspective else (1.0, 1.0, 1.0)
        if min(aw, bw, cw) >= _NEAR:
            ia, ib, ic = 1 / aw, 1 / bw, 1 / cw
            left, right = min(ax * ia, bx * ib, cx * ic), max(ax * ia, bx * ib, cx * ic)
            top, bottom = min(ay * ia, by * ib, cy * ic), max(ay * ia, by * ib, cy * ic)
        else:
            far = max(az, bz, cz)
            left, right = min(ax, bx, cx), max(ax, bx, cx)
            top, bottom = min(ay, by, cy), max(ay, by, cy)
            left, right = min(left / _NEAR, left / far), max(right / _NEAR, right / far)
            top, bottom = min(top / _NEAR, top / far), max(bottom / _NEAR, bottom / far)
        first_column, end_column = _pixels(left, right, width)
        first_row, end_row = _pixels(top, bottom, height)
        if first_column >= end_column or first_row >= end_row:
            continue
        # Each corner's weight at the pixel (u, v) is a linear function of u and v.
        au, av, a1 = by * cw - bw * cy, bw * cx - bx * cw, bx * cy - by * cx
        bu, bv, b1 = cy * aw - cw * ay, cw * ax - cx * aw, cx * ay - cy * ax
        cu, cv, c1 = ay * bw - aw * by, aw * bx - ax * bw, ax * by - ay * bx
        side = 1.0 if a1 * aw + b1 * bw + c1 * cw > 0 else -1.0
        shade = min(light[3] + abs(_dot(normals, face, light)), 1.0)
        for row in range(first_row, end_row):
            v = row + 0.5 - height / 2
            for column in range(first_column, end_column):
                u = column + 0.5 - width / 2
                wa, wb = (au * u + (av * v + a1)) * side, (bu * u + (bv * v + b1)) * side
                wc = (cu * u + (cv * v + c1)) * side
                if min(wa, wb, wc) < 0:
                    continue
                share = 1 / (wa + wb + wc)
                hit = (wa * az + wb * bz + wc * cz) * share
                if _NEAR < hit < depth[row, column]:
                    depth[row, column] = hit
                    for channel in range(3):
                        mixed = (
                            wa * colours[a, channel]
                            + wb * colours[b, channel]
                            + wc * colours[c, channel]
                        )
                        rgb[row, column, channel] = int(mixed * (share * shade) + 0.5)
