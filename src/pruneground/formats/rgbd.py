"""Turn a depth image and its colour image into points."""

import io
import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pruneground.base.errors import InputError
from pruneground.formats.arrays import parse_array
from pruneground.formats.meshes import IMAGE_FORMATS
from pruneground.formats.reading import decoding, encoding_of
from pruneground.geometry.arrays import Bytes, Floats
from pruneground.geometry.photograph import Photograph
from pruneground.geometry.scan import Declared, Scan, as_bytes

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NAMED = ("fx|fl_x", "fy|fl_y", "cx|ppx", "cy|ppy")
_BESIDE = (
    "(?:image_)?width|w",
    "(?:image_)?height|h",
    "(?:png_)?depth_scale|scale|DepthMapFactor",
)
# A matrix stands in brackets, or one number on each line as `ros2 topic echo` prints it.
_LISTED = (
    r"\b(?:camera_matrix|cam_K|K)\b"
    rf"(?:[^\[-]{{0,99}}?((?:\s- +{_NUMBER}\s*?){{9}})|[^\[]{{0,99}}\[([-+\d\s.,eE\[\]]*))"
)
_NO_READING = 65535

type Size = tuple[float, float]  # width and height


class Camera(NamedTuple):
    """A pinhole camera.

    Attributes:
        intrinsics: fx, fy, cx and cy.
        size: The size of image that they are said to be for.
        depth_scale: The depth image's units in a metre, if that is stated.
    """

    intrinsics: tuple[float, ...]
    size: Size | None = None
    depth_scale: float | None = None


def parse_image(content: bytes, *, colour: bool) -> NDArray[Any]:
    """Decode an image, or an NPY that holds one."""
    with decoding("an image"):
        if content.startswith(b"\x93NUMPY"):
            return parse_array(content)
        with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
            return np.asarray(image.convert("RGB") if colour else image)


def parse_camera(content: bytes) -> Camera:
    """Read the intrinsics, and the image size and depth scale if they are stated beside them."""
    text = content[:100_000].decode(encoding_of(content[:100_000]), "replace")
    width, height, scale = (_named(text, names) for names in _BESIDE)
    return camera_from(
        _stated_intrinsics(text),
        (width, height) if width and height else None,
        # A scale near 1 is some other factor, such as BOP's millimetres in a step.
        scale if scale and (1e-6 < scale <= 0.01 or 100 <= scale < 1e9) else None,
    )


def parse_intrinsics(content: bytes) -> Floats:
    """Read fx, fy, cx and cy from named values, a matrix, or just those four numbers."""
    return np.array(parse_camera(content).intrinsics)


def _named(text: str, names: str) -> float | None:
    found = re.search(rf"\b(?:{names})\W{{1,9}}?({_NUMBER})", text, re.I)
    return float(found[1]) if found else None


def _stated_intrinsics(text: str) -> Any:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return np.reshape(json.loads(text)["intrinsic_matrix"], (3, 3)).T
    if None not in (values := [_named(text, names) for names in _NAMED]):
        return values
    listed = re.search(_LISTED, text, re.I)
    return re.findall(_NUMBER, listed[1] or listed[2] if listed else re.sub(r"#.*", "", text))


def camera_from(
    values: ArrayLike, size: Size | None = None, depth_scale: float | None = None
) -> Camera:
    """Like `intrinsics_from`, with what else is known of the camera."""
    is_real = size is not None and all(1 <= side < 1e6 for side in size)
    return Camera(tuple(intrinsics_from(values).tolist()), size if is_real else None, depth_scale)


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


def size_of(image: NDArray[Any] | None) -> Size | None:
    return None if image is None or image.ndim < 2 else (image.shape[1], image.shape[0])


def fitted(intrinsics: ArrayLike, depth: NDArray[Any], *sizes: Size | None) -> Floats:
    """Return intrinsics for a depth image's pixels. They may be for one of the other sizes."""
    (focal, centre), own = np.reshape(intrinsics, (2, 2)), depth.shape[::-1]
    # The principal point tells which.
    size = min([own, *filter(None, sizes)], key=lambda size: abs(centre[0] - size[0] / 2))
    shrunk = np.divide(own, size)
    return np.r_[focal * shrunk, (centre + 0.5) * shrunk - 0.5]


def readings_in(depth: ArrayLike) -> Floats:
    """Return a depth image's values, with 0 where there is no reading."""
    values = np.squeeze(depth)
    if values.ndim != 2 or values.dtype.kind not in "fiu" or values.dtype.itemsize == 1:
        raise InputError("a depth image has one channel of 16 bits or of floats; this is a picture")
    with np.errstate(all="ignore"):
        is_read = (values > 0) & (values < 1e9) & (values != _NO_READING)
        return np.where(is_read, values, 0).astype(np.float64)


def steps_in_a_metre(depth: ArrayLike, given: float | None, stated: float | None = None) -> float:
    """Return a depth image's scale: as the user gave it, as a file states it, or the usual one."""
    scale = (stated or 1000) if given is None else given
    if not 1e-6 < scale < 1e9:
        raise InputError("the depth scale is the depth image's units in a metre, such as 1000")
    if given is None and np.asarray(depth).dtype.kind == "f":
        readings = readings_in(depth)
        if readings.any() and np.median(readings[readings > 0]) < 100:
            return 1
    # RealSense and ROS state the scale the other way round, as 0.001.
    return max(scale, 1 / scale)


def unprojected(
    rgb: ArrayLike | None, depth: ArrayLike, intrinsics: Floats, depth_scale: float | None = None
) -> Scan:
    """Return a point for each pixel with a depth: x right, y down and z forward, in metres."""
    readings, colours = readings_in(depth), None
    v, u = np.nonzero(readings)
    z = readings[v, u] / steps_in_a_metre(depth, depth_scale)
    if rgb is not None:
        image = np.atleast_3d(rgb)
        if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.kind not in "fiu":
            raise InputError(f"a colour image has the shape (H, W, 3), not {image.shape}")
        down, across = np.divide(image.shape[:2], readings.shape)
        if not 0.9 < down / across < 1.1:
            raise InputError("the colour and depth images have different proportions")
        colours = colours_at(image, (u + 0.5) * across - 0.5, (v + 0.5) * down - 0.5)
        intrinsics = fitted(intrinsics, readings, size_of(image))
    fx, fy, cx, cy = intrinsics
    xyz = np.column_stack([(u - cx) / fx * z, (v - cy) / fy * z, z])
    return Scan(xyz, colours, declared=Declared((0, -float(np.sign(fy)), 0), 1, is_one_view=True))


def colours_at(image: NDArray[Any], u: Floats, v: Floats) -> Bytes:
    """Return the colours of the nearest pixels."""
    rows = np.rint(v.clip(0, image.shape[0] - 1)).astype(int)
    columns = np.rint(u.clip(0, image.shape[1] - 1)).astype(int)
    return as_bytes(image[rows, columns][:, np.arange(3) % image.shape[2]])


def one_frame(
    rgb: ArrayLike | None, depth: ArrayLike, intrinsics: Floats, depth_scale: float | None = None
) -> Scan:
    """Like `unprojected`, for a frame that is the whole scan."""
    if not len(scan := unprojected(rgb, depth, intrinsics, depth_scale)):
        raise InputError("the depth image holds no readings")
    if rgb is None:
        return scan
    metres, image = readings_in(depth) / steps_in_a_metre(depth, depth_scale), np.atleast_3d(rgb)
    intrinsics = fitted(intrinsics, metres, size_of(image))
    return replace(scan, photographs=(photograph(image, metres, intrinsics, np.eye(4)),))


def photograph(image: NDArray[Any], depth: Floats, intrinsics: Floats, pose: Floats) -> Photograph:
    """Keep a grey or colour image of any depth of bits."""
    return Photograph.of(
        as_bytes(image[..., np.arange(3) % image.shape[2]]), depth, intrinsics, pose
    )
