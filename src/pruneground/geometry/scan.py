"""A point cloud or mesh as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pruneground.errors import InputError
from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask

MAX_POINTS = 50_000_000
MAX_SURFACE = 2500.0  # square metres


def check_surface(area: float) -> None:
    """Refuse a scan with more square metres of surface than the limit."""
    if area > MAX_SURFACE:
        raise InputError(f"the scan has more than {MAX_SURFACE:,.0f} square metres of surface")


@dataclass(frozen=True, eq=False)
class Scan:
    """Points, with optional colours and triangles.

    Attributes:
        xyz: (N, 3) positions.
        rgb: (N, 3) colours from 0 to 255.
        faces: (F, 3) rows of `xyz` that form triangles.
        fields: Every per-point column of the file, with its own name and type.
        source_rows: (N,) each point's row in the input, or -1 for a sample of a large face. None
            while the points are the input's own, all of them and in order.
    """

    xyz: Floats
    rgb: Bytes | None = None
    faces: Ints | None = None
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    source_rows: Ints | None = None

    @classmethod
    def from_arrays(
        cls, xyz: ArrayLike, rgb: ArrayLike | None = None, faces: ArrayLike | None = None
    ) -> Scan:
        """Check and copy a caller's arrays. Colours may be 0 to 1, 8-bit or 16-bit."""
        points = _three_columns(xyz, "points")
        if len(points) > MAX_POINTS:
            raise InputError(f"the scan has more than {MAX_POINTS:,} points")
        with np.errstate(invalid="ignore"):  # damaged files hold signalling NaNs
            points = points.astype(np.float64)
        if not np.isfinite(points).all(axis=1).any():
            raise InputError("the scan holds no points with finite coordinates")
        colours = None if rgb is None else _as_bytes(_three_columns(rgb, "colours"))
        if colours is not None and len(colours) != len(points):
            raise InputError(f"there are {len(points)} points but {len(colours)} colours")
        if faces is None or np.size(faces) == 0:
            return cls(points, colours)
        triangles = _three_columns(faces, "faces")
        if not 0 <= triangles.min() <= triangles.max() < len(points):
            raise InputError("a face refers to a point that the scan does not hold")
        return cls(points, colours, triangles.astype(np.int64))

    def __len__(self) -> int:
        return len(self.xyz)

    def origins(self) -> Ints:
        """Return each point's row in the input, or -1 for a sample of a large face."""
        return np.arange(len(self)) if self.source_rows is None else self.source_rows

    def finite(self) -> Mask:
        """Mark the points that have no NaN or infinite coordinate."""
        return np.asarray(np.isfinite(self.xyz).all(axis=1))

    def select(self, rows: Mask | Ints) -> Scan:
        """Keep some points, and the faces that use only those."""
        faces = None
        if self.faces is not None:
            new_row = np.full(len(self), -1)
            new_row[rows] = np.arange(len(new_row[rows]))
            faces = new_row[self.faces]
            faces = faces[(faces >= 0).all(axis=1)]
        return Scan(
            self.xyz[rows],
            None if self.rgb is None else self.rgb[rows],
            faces if faces is not None and len(faces) else None,
            {name: column[rows] for name, column in self.fields.items()},
            self.origins()[rows],
        )


def _three_columns(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of shape (N, 3)") from error
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be numbers of shape (N, 3), not {array.dtype} {array.shape}")
    return array


def _as_bytes(colours: Floats) -> Bytes:
    if colours.dtype == np.uint8:
        return colours.astype(np.uint8)
    values = np.nan_to_num(colours.astype(np.float32), posinf=0, neginf=0)
    brightest = values.max(initial=0)
    # Float colours overshoot 1 a little after filtering; 8-bit ones are never that dark.
    if colours.dtype.kind == "f" and brightest < 2:
        values *= 255
    elif brightest > 512:
        values /= 257
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)
