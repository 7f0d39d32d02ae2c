"""A point cloud or mesh as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask, in_every_column
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.paint import Paint
from pruneground.geometry.photograph import Photograph

MAX_POINTS = 200_000_000


def check_count(count: int, things: str = "points") -> None:
    """Refuse more points or faces than the limit."""
    if count > MAX_POINTS:
        raise InputError(f"the scan has more than {MAX_POINTS:,} {things}")


@dataclass(frozen=True, eq=False)
class Declared:
    """What a file or its format says beyond the points. Alignment takes it as a hint.

    Attributes:
        up: The direction that should be up.
        metres_per_unit: The unit that it should be in.
        is_one_view: Whether it is one frame of a camera at the origin that looks along z.
        has_flat_colours: Whether its colours are merely those of plain materials.
        faint: (N,) marks points that are too transparent to be a surface.
        objects: Its own named boxes.
        notes: What could not be read.
    """

    up: tuple[float, float, float] | None = None
    metres_per_unit: float | None = None
    is_one_view: bool = False
    has_flat_colours: bool = False
    faint: Mask | None = None
    objects: tuple[SceneObject, ...] = ()
    notes: tuple[str, ...] = ()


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
        paint: The faces' textures and materials.
        declared: What else the file says, as it was read.
        photographs: Some of the colour frames that it was made from.
    """

    xyz: Floats
    rgb: Bytes | None = None
    faces: Ints | None = None
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    source_rows: Ints | None = None
    paint: Paint | None = None
    declared: Declared = field(default_factory=Declared)
    photographs: tuple[Photograph, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        xyz: ArrayLike,
        rgb: ArrayLike | None = None,
        faces: ArrayLike | None = None,
        *,
        copy: bool = True,
    ) -> Scan:
        """Check and copy a caller's arrays. Colours may be 0 to 1, 8-bit or 16-bit."""
        points = _three_columns(xyz, "points")
        check_count(len(points))
        with np.errstate(invalid="ignore"):  # damaged files hold signalling NaNs
            points = points.astype(np.float64, copy=copy)
        if not in_every_column(np.isfinite, points).any():
            raise InputError("the scan holds no points with finite coordinates")
        colours = None if rgb is None else as_bytes(_three_columns(rgb, "colours"))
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

    @property
    def has_textures(self) -> bool:
        return self.faces is not None and self.paint is not None and self.paint.has_pictures

    def origins(self) -> Ints:
        """Return each point's row in the input, or -1 for a sample of a large face."""
        return np.arange(len(self)) if self.source_rows is None else self.source_rows

    def finite(self) -> Mask:
        """Mark the points that have no NaN or infinite coordinate."""
        return in_every_column(np.isfinite, self.xyz)

    def select(self, rows: Mask | Ints) -> Scan:
        """Keep some points, and the faces that use only those."""
        chosen: Any = np.asarray(rows)
        kept: Ints = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        faces = paint = None
        if self.faces is not None:
            new_row = np.full(len(self), -1)
            new_row[kept] = np.arange(len(kept))
            if (whole := np.asarray((new_row[self.faces] >= 0).all(axis=1))).any():
                faces, paint = new_row[self.faces[whole]], self.paint and self.paint.select(whole)
        return Scan(
            self.xyz[kept],
            None if self.rgb is None else self.rgb[kept],
            faces,
            {name: column[kept] for name, column in self.fields.items()},
            kept if self.source_rows is None else self.source_rows[kept],
            paint,
            photographs=self.photographs,
        )


def _three_columns(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of shape (N, 3)") from error
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be numbers of shape (N, 3), not {array.dtype} {array.shape}")
    return array


def as_bytes(colours: NDArray[Any]) -> Bytes:
    """Return colours from 0 to 255, whether they ran to 1, 255 or 65,535."""
    if colours.dtype == np.uint8:
        return colours.astype(np.uint8)
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.nan_to_num(colours.astype(np.float32), copy=False, posinf=0, neginf=0)
    values.clip(0, 65535, out=values)
    brightest = values.max(initial=0)
    # Float colours overshoot 1 a little after filtering; 8-bit ones are never that dark.
    if colours.dtype.kind == "f" and brightest < 2:
        values *= 255
    elif brightest > 512:
        values /= 257
    return np.rint(values, out=values).clip(max=255, out=values).astype(np.uint8)
