"""Draw a model's colour and depth. Each thread casts the rays of its own band of rows."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model

_NEAR = 0.02  # metres
_BALL = 1 / 6  # the squared radius of the ball at each disc's centre, as a share of the disc's
_LIGHT = np.array([0.28, 0.46, 0.84])  # in the camera's axes: from above its left shoulder


@dataclass(frozen=True, eq=False)
class View:
    """A rendered picture.

    Attributes:
        rgb: (H, W, 3) colours.
        depth: (H, W) metres along the camera's forward axis; infinite where nothing is seen.
        elements: (H, W) the triangle or disc that is seen, or -1.
    """

    rgb: Bytes
    depth: Floats
    elements: Ints


def render(
    model: Model,
    camera: Camera,
    shown: Mask | None = None,
    background: tuple[int, int, int] = (255, 255, 255),
) -> View:
    """Draw the model, or only the elements marked in `shown`."""
    width, height = camera.size
    rgb = np.empty((height, width, 3), np.uint8)
    rgb[:] = background
    depth, elements = (
        np.full((height, width), np.inf, np.float32),
        np.full((height, width), -1, np.int32),
    )
    rows = np.arange(len(model.normals)) if shown is None else np.flatnonzero(shown)
    normals = model.normals @ camera.axes.T
    # Real colours hold their own shading already.
    relief = 0.22 if model.has_colour else 0.5
    light = 255 * (1 - relief + relief * np.abs(normals @ _LIGHT) * 1.1).clip(max=1)
    xyz = camera.to_view(model.xyz)

    def draw(top: int, bottom: int) -> None:
        common = (
            rows,
            xyz,
            model.rgb,
            light,
            float(camera.scale),
            camera.perspective,
            top,
            bottom,
            rgb,
            depth,
            elements,
        )
        if model.faces is None:
            _draw_discs(normals, model.radii, *common)
        else:
            _draw_triangles(model.faces, *common)

    threads = min(os.cpu_count() or 1, 8)
    edges = np.linspace(0, height, threads + 1).astype(int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(draw, edges[:-1], edges[1:]))
    return View(rgb, depth, elements)


@njit(cache=True, nogil=True)
def _pixels(
    low: float, high: float, near: float, far: float, scale: float, perspective: bool, size: int
) -> tuple[int, int]:
    """Return the range of pixels, along one axis, that a box in front of the camera can cover."""
    if perspective:
        near = max(near, _NEAR)
        low, high = min(low / near, low / far), max(high / near, high / far)
    first, last = low * scale + size / 2 - 0.5, high * scale + size / 2 + 0.5
    return int(np.ceil(min(max(first, 0), size))), int(min(max(last, 0), size))


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_discs(
    normals: Floats,
    radii: Floats,
    rows: Ints,
    xyz: Floats,
    colours: Floats,
    light: Floats,
    scale: float,
    perspective: bool,
    top: int,
    bottom: int,
    rgb: Bytes,
    depth: Floats,
    elements: Ints,
) -> None:
    height, width = depth.shape
    priority = np.full((bottom - top, width), np.inf, np.float32)
    step = 1 / scale
    for disc in rows:
        x, y, z, radius = xyz[disc, 0], xyz[disc, 1], xyz[disc, 2], radii[disc]
        if z < _NEAR + radius:
            continue
        nx, ny, nz = normals[disc, 0], normals[disc, 1], normals[disc, 2]
        rx = radius * max(1 - nx * nx, _BALL) ** 0.5
        ry = radius * max(1 - ny * ny, _BALL) ** 0.5
        near, far = z - radius * (1.001 - nz * nz) ** 0.5, z + radius * (1.001 - nz * nz) ** 0.5
        first_row, end_row = _pixels(y - ry, y + ry, near, far, scale, perspective, height)
        first_column, end_column = _pixels(x - rx, x + rx, near, far, scale, perspective, width)
        plane = nx * x + ny * y + nz * z
        for row in range(max(first_row, top), min(end_row, bottom)):
            v = (row + 0.5 - height / 2) * step
            for column in range(first_column, end_column):
                if priority[row - top, column] < near:
                    continue
                u = (column + 0.5 - width / 2) * step
                hit = (
                    plane / (nx * u + ny * v + nz)
                    if perspective
                    else (plane - nx * u - ny * v) / nz
                )
                spread = hit if perspective else 1.0
                off = (u * spread - x) ** 2 + (v * spread - y) ** 2 + (hit - z) ** 2
                if not off <= radius * radius:
                    # Seen edge on, a disc has no width; a small ball keeps thin things visible.
                    spread, hit = z if perspective else 1.0, z
                    off = ((u * spread - x) ** 2 + (v * spread - y) ** 2) / _BALL
                    if off > radius * radius:
                        continue
                # Among overlapping discs the nearest centre wins, which keeps texture sharp.
                rank = hit + 2 * off / radius
                if rank < priority[row - top, column]:
                    priority[row - top, column] = rank
                    depth[row, column], elements[row, column] = hit, disc
                    for channel in range(3):
                        rgb[row, column, channel] = colours[disc, channel] * light[disc] + 0.5


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_triangles(
    faces: Ints,
    rows: Ints,
    xyz: Floats,
    colours: Floats,
    light: Floats,
    scale: float,
    perspective: bool,
    top: int,
    bottom: int,
    rgb: Bytes,
    depth: Floats,
    elements: Ints,
) -> None:
    height, width = depth.shape
    for face in rows:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, az = xyz[a, 0], xyz[a, 1], xyz[a, 2]
        bx, by, bz = xyz[b, 0], xyz[b, 1], xyz[b, 2]
        cx, cy, cz = xyz[c, 0], xyz[c, 1], xyz[c, 2]
        near, far = min(az, bz, cz), max(az, bz, cz)
        if far < _NEAR:
            continue
        first_row, end_row = _pixels(
            min(ay, by, cy), max(ay, by, cy), near, far, scale, perspective, height
        )
        first_column, end_column = _pixels(
            min(ax, bx, cx), max(ax, bx, cx), near, far, scale, perspective, width
        )
        for row in range(max(first_row, top), min(end_row, bottom)):
            v = (row + 0.5 - height / 2) / scale
            for column in range(first_column, end_column):
                u = (column + 0.5 - width / 2) / scale
                # Shear the corners so that the ray is the z axis. This needs no clipping.
                sa, sb, sc = (az, bz, cz) if perspective else (1.0, 1.0, 1.0)
                px, py = ax - u * sa, ay - v * sa
                qx, qy = bx - u * sb, by - v * sb
                rx, ry = cx - u * sc, cy - v * sc
                wa, wb, wc = qx * ry - qy * rx, rx * py - ry * px, px * qy - py * qx
                if min(wa, wb, wc) < 0 < max(wa, wb, wc):
                    continue
                total = wa + wb + wc
                hit = (wa * az + wb * bz + wc * cz) / total
                if _NEAR < hit < depth[row, column]:
                    depth[row, column], elements[row, column] = hit, face
                    for channel in range(3):
                        mixed = (
                            wa * colours[a, channel]
                            + wb * colours[b, channel]
                            + wc * colours[c, channel]
                        )
                        rgb[row, column, channel] = mixed / total * light[face] + 0.5
