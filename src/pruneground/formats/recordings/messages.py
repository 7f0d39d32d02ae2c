"""Images, cameras and clouds as ROS sends them."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats.rgbd import Camera, camera_from, parse_image
from pruneground.geometry.arrays import Bytes, Floats

_DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}  # millimetres, or as floats metres
_COLOURS = {"rgb8": "rgb", "bgr8": "bgr", "rgba8": "rgba", "bgra8": "bgra"}
_FIELD_TYPES = dict(enumerate("i1 u1 i2 u2 i4 u4 f4 f8".split(), 1))


def is_depth(image: Any, topic: str) -> bool:
    kind = _encoding(image)
    if hasattr(image, "format"):
        return "compressedDepth" in image.format or ("depth" in topic and kind in _DEPTHS)
    # Infrared images have 16 bits too.
    return kind == "32FC1" or (kind in _DEPTHS and "depth" in topic.lower())


def is_colour(image: Any) -> bool:
    return _encoding(image) in (*_COLOURS, "jpeg", "jpg", "png")


def depth_of(image: Any) -> tuple[NDArray[Any], float]:
    """Return the readings, and their units in a metre."""
    is_float = _encoding(image) == "32FC1"
    if not hasattr(image, "format"):
        kind = np.dtype("<>"[bool(image.is_bigendian)] + _DEPTHS[image.encoding])
        return _pixels(image, kind, 1)[..., 0], 1 if is_float else 1000
    if "rvl" in image.format:
        raise InputError("its depth is compressed with RVL; record it as PNG, or raw")
    content = image.data.tobytes()
    if "compressedDepth" not in image.format:
        return parse_image(content, colour=False), 1000
    # The PNG follows a header, whose two numbers turn inverse depths back into metres.
    scale, offset = struct.unpack_from("<4xff", content)
    values = parse_image(content[12:], colour=False)
    if not is_float:
        return values, 1000
    return np.where(values > 0, scale / np.maximum(values - offset, 1e-6), 0), 1


def colours_of(image: Any) -> Bytes:
    if hasattr(image, "format"):
        return parse_image(image.data.tobytes(), colour=True)
    order = _COLOURS[image.encoding]
    return _pixels(image, np.dtype("u1"), len(order))[..., [order.index(own) for own in "rgb"]]


def camera_of(info: Any) -> Camera:
    """ROS 1 writes the matrix in upper case."""
    return camera_from(info.k if hasattr(info, "k") else info.K, (info.width, info.height))


def points_of(cloud: Any) -> tuple[Floats, Bytes | None]:
    fields, order = {own.name: own for own in cloud.fields}, "<>"[bool(cloud.is_bigendian)]
    if not {*"xyz"} <= fields.keys():
        raise InputError("its clouds have no fields x, y and z")
    shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)

    def column(field: Any, kind: str) -> NDArray[Any]:
        return np.ndarray(shape, order + kind, cloud.data, field.offset, strides).ravel()

    xyz = np.column_stack([column(fields[n], _FIELD_TYPES[fields[n].datatype]) for n in "xyz"])
    if (packed := fields.get("rgb") or fields.get("rgba")) is None:
        return xyz, None
    return xyz, (column(packed, "u4")[:, None] >> np.array([16, 8, 0], "u4")).astype(np.uint8)


def _encoding(image: Any) -> str:
    """A compressed image's format is like "rgb8; jpeg compressed bgr8"."""
    return str(image.format.split(";")[0] if hasattr(image, "format") else image.encoding)


def _pixels(image: Any, kind: np.dtype[Any], channels: int) -> NDArray[Any]:
    shape, strides = (image.height, image.width, channels), (image.step, channels * kind.itemsize)
    return np.ndarray(shape, kind, image.data, strides=(*strides, kind.itemsize))
