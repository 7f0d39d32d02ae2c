"""Gaussian splats as points: `.splat`, and PlayCanvas's compressed PLY."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats.reading import check_promise
from pruneground.geometry.arrays import Bytes, Floats
from pruneground.geometry.scan import Declared, Scan

FAINT = 0.1192  # an opacity
_SPLAT = np.dtype([("xyz", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("turn", "u1", 4)])
_CHUNK = 256  # splats that share their bounds


def base_colours(harmonics: Floats) -> Floats:
    """Return colours from 0 to 1, given the first spherical harmonic of each channel."""
    return (0.5 + harmonics / (2 * np.pi**0.5)).clip(0, 1)


def from_splats(
    xyz: Floats, rgb: Floats | Bytes, alpha: NDArray[Any], up: tuple[int, int, int] | None = None
) -> Scan:
    """Return the scan of splats whose opacity runs to 255."""
    declared = Declared(up, faint=alpha < 255 * FAINT)
    return replace(Scan.from_arrays(xyz, rgb, copy=False), declared=declared)


def parse_splat(content: bytes) -> Scan:
    """Read a `.splat`, which has no header."""
    if len(content) % _SPLAT.itemsize:
        raise InputError(f"the file is cut off, or not splats of {_SPLAT.itemsize} bytes each")
    rows = np.frombuffer(content, _SPLAT)
    if np.signbit(rows["scale"][:1000]).mean() > 0.1:
        raise InputError("not a .splat file: its splats would have negative sizes")
    return from_splats(rows["xyz"], rows["rgba"][:, :3], rows["rgba"][:, 3])


def from_chunks(vertices: NDArray[Any], chunks: NDArray[Any]) -> Scan:
    """Return the scan in a compressed PLY, whose bits are shares of each chunk's bounds."""
    check_promise(len(vertices), _CHUNK * len(chunks))
    places, colours = (vertices[f"packed_{n}"].astype(np.uint32) for n in ("position", "color"))

    def unpacked(packed: NDArray[np.uint32], name: str, shift: int, bits: int) -> Floats:
        share = (packed >> shift & (most := (1 << bits) - 1)) / most
        if name in "rgb" and f"min_{name}" not in (chunks.dtype.names or ()):  # an older file
            return share
        low, high = (np.repeat(chunks[f"{e}_{name}"], _CHUNK)[: len(share)] for e in ("min", "max"))
        return low * (1 - share) + high * share

    xyz = [unpacked(places, *own) for own in (("x", 21, 11), ("y", 11, 10), ("z", 0, 11))]
    rgb = [unpacked(colours, *own, 8).clip(0, 1) for own in (("r", 24), ("g", 16), ("b", 8))]
    return from_splats(np.column_stack(xyz), np.stack(rgb, axis=1, dtype=np.float32), colours & 255)
