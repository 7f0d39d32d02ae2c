"""Turn a depth image and its colour image into points."""

import io
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pruneground.errors import InputError
from pruneground.formats.arrays import parse_array
from pruneground.formats.meshes import IMAGE_FORMATS
from pruneground.formats.reading import decoding, encoding_of
from pruneground.geometry.arrays import Floats
from pruneground.geometry.scan import Declared, Scan, as_bytes

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NAMED = ("fx|fl_x", "fy|fl_y", "cx|ppx", "cy|ppy")
_NO_READING = 65535


def parse_image(content: bytes, *, colour: bool) -> NDArray[Any]:
    """Decode an image, or an NPY that holds one."""
    with decoding("an image"):
        if content.startswith(b"\x93NUMPY"):
            return parse_array(content)
        with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
            return np.asarray(image.convert("RGB") if colour else image)


def parse_intrinsics(content: bytes) -> Floats:
    """Read fx, fy, cx and cy from named values, a matrix, or just those four numbers."""
    text = content[:100_000].decode(encoding_of(content[:100_000]), "replace")
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return intrinsics_from(np.reshape(json.loads(text)["intrinsic_matrix"], (3, 3)).T)
    named = [re.search(rf"\b(?:{names})\W{{1,9}}?({_NUMBER})", text, re.I) for names in _NAMED]
    if values := [float(found[1]) for found in named if found] * all(named):
        return intrinsics_from(values)
    listed = re.search(r"\b(?:camera_matrix|cam_K|K)\b[^\[]{0,99}\[([-+\d\s.,eE\[\]]*)", text, re.I)
    numbers = re.findall(_NUMBER, listed[1] if listed else re.sub(r"#.*", "", text))
    return intrinsics_from(np.array(numbers, float))


def intrinsics_from(values: ArrayLike) -> Floats:
    """Return fx, fy, cx and cy, from those four or from a camera matrix."""
    problem = "intrinsics are FX,FY,CX,CY or a 3x3 or 4x4 matrix, in pixels"
    try:
        numbers = np.array(values, np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(problem) from error
    if len(numbers) in (9, 12, 16):
        matrix = numbers.reshape(-1, 3 if len(numbers) == 9 else 4)
        matrix = matrix.T if matrix[2, 0] and not matrix[0, 2] else matrix
        numbers = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if len(numbers) != 4 or not (np.abs(numbers) < 1e6).all() or np.abs(numbers[:2]).min() < 5:
        raise InputError(problem)
    return numbers


def unprojected(
    rgb: ArrayLike | None, depth: ArrayLike, intrinsics: Floats, depth_scale: float | None = None
) -> Scan:
    """Return a point for each pixel with a depth: x right, y down and z forward, in metres."""
    readings = np.squeeze(depth)
    if readings.ndim != 2 or readings.dtype.kind not in "fiu" or readings.dtype.itemsize == 1:
        raise InputError("a depth image has one channel of 16 bits or of floats; this is a picture")
    if depth_scale is not None and not 1e-6 < depth_scale < 1e9:
        raise InputError("the depth scale is the depth image's units in a metre, such as 1000")
    with np.errstate(all="ignore"):
        rows, columns = np.nonzero((readings > 0) & (readings < 1e9) & (readings != _NO_READING))
    z = readings[rows, columns].astype(np.float64)
    in_metres = readings.dtype.kind == "f" and len(z) and np.median(z) < 100
    # RealSense and ROS state the scale the other way round, as 0.001.
    z /= max(depth_scale, 1 / depth_scale) if depth_scale else 1 if in_metres else 1000

    (fx, fy, cx, cy), colours = intrinsics, None
    u, v = columns.astype(float), rows.astype(float)
    if rgb is not None:
        image = np.atleast_3d(rgb)
        if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.kind not in "fiu":
            raise InputError(f"a colour image has the shape (H, W, 3), not {image.shape}")
        down, across = np.divide(image.shape[:2], readings.shape)
        if not 0.9 < down / across < 1.1:
            raise InputError("the colour and depth images have different proportions")
        there = (u + 0.5) * across - 0.5, (v + 0.5) * down - 0.5
        pixels = image[np.rint(there[1]).astype(int), np.rint(there[0]).astype(int)]
        colours = as_bytes(pixels[:, np.arange(3) % image.shape[2]])
        # The principal point tells which of two sizes the intrinsics are for.
        if abs(cx - image.shape[1] / 2) < abs(cx - readings.shape[1] / 2):
            u, v = there
    xyz = np.column_stack([(u - cx) / fx * z, (v - cy) / fy * z, z])
    return Scan(xyz, colours, declared=Declared((0, -float(np.sign(fy)), 0), 1, is_one_view=True))


def one_frame(
    rgb: ArrayLike | None, depth: ArrayLike, intrinsics: Floats, depth_scale: float | None = None
) -> Scan:
    """Like `unprojected`, for a frame that is the whole scan."""
    if not len(scan := unprojected(rgb, depth, intrinsics, depth_scale)):
        raise InputError("the depth image holds no readings")
    return scan
