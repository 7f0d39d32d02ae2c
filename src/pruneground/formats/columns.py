"""Tell which columns of a table are positions, colours and normals."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.scan import Scan

_AXES = (
    ("x", "y", "z"),
    *(("easting", "northing", z) for z in ("elevation", "height", "z")),
    ("points0", "points1", "points2"),
)
_CHANNELS = (("red", "green", "blue"), ("r", "g", "b"), ("rf", "gf", "bf"))
_DEGREES = ({"lon", "long", "lng", "longitude"}, {"lat", "latitude"})
_DECORATION = re.compile(
    r"[(\[].*|[\W_](mm|cm|m|ft|in)$|^(position|pos|point|coord|colou?r|diffuse)(?=[\W_]*[xyzrgb])"
)
_ALIKE = 0.3  # the least correlation between the channels of a colour among other columns


def plain_name(name: str) -> str:
    """Return "x" for "X (m)", "//X" or "position_x"."""
    return re.sub(r"[\W_]", "", _DECORATION.sub("", name.strip().lower()))


def axis_names(names: Iterable[str]) -> Sequence[str] | None:
    """Return the names that stand for x, y and z, if all are there."""
    return _among(names, _AXES)


def are_degrees(names: Iterable[str]) -> bool:
    """Whether columns are named for longitude and latitude."""
    words = {word for name in names for word in re.findall("[a-z]+", name.lower())}
    return all(words & spellings for spellings in _DEGREES)


def _among(names: Iterable[str], triples: Sequence[Sequence[str]]) -> Sequence[str] | None:
    spelt = {plain_name(name): name for name in reversed(list(names))}
    return next(
        ([spelt[n] for n in triple] for triple in triples if spelt.keys() >= {*triple}), None
    )


def from_named(columns: Mapping[str, NDArray[Any]]) -> Scan:
    """Return the scan in named columns. Those that are not position or colour become its fields."""
    if (axes := axis_names(columns)) is None:
        if are_degrees(columns):
            raise InputError(
                "its points are longitudes and latitudes in degrees; project them to metres (UTM)"
            )
        raise InputError(f"no columns are named x, y and z; it has {', '.join(columns)[:100]}")
    channels = _among(columns, _CHANNELS) or ()
    with np.errstate(invalid="ignore"):  # damaged files hold signalling NaNs
        xyz = np.stack([columns[name] for name in axes], axis=1, dtype=np.float64)
    rgb = np.column_stack([columns[name] for name in channels]) if channels else None
    # A PLY has no room for other characters in a name.
    fields = {
        re.sub(r"\W+", "_", name.strip(), flags=re.ASCII): values
        for name, values in columns.items()
        if name.strip() and name not in (*axes, *channels)
    }
    return replace(Scan.from_arrays(xyz, rgb, copy=False), fields=fields)


def from_unnamed(table: NDArray[Any]) -> Scan:
    """Return the scan in (N, C) numbers, judging by their values what follows x, y and z."""
    if table.shape[1] < 3:
        raise InputError(f"a point needs x, y and z, but there are {table.shape[1]} columns")
    names = [f"column_{number + 1}" for number in range(table.shape[1])]
    with np.errstate(all="ignore"):
        x = int(min(table.shape) > 3 and _starts_with_ids(table))
        names[x : x + 3] = "xyz"
        sample = spread_sample(table, 5000).astype(np.float64)
        sample = sample[np.isfinite(sample[:, x : x + 3]).all(axis=1)]
        starts = range(x + 3, min(len(names), 16) - 2) if len(sample) else ()
        triples = {start: np.nan_to_num(sample[:, start : start + 3]) for start in starts}
        if normal := next((n for n, values in triples.items() if _are_normals(values)), None):
            names[normal : normal + 3] = "nx", "ny", "nz"
            triples = {n: values for n, values in triples.items() if abs(n - normal) > 2}
        likeness = {
            n: _likeness(values) for n, values in triples.items() if _may_be_colours(values)
        }
    colour = max(likeness, key=likeness.__getitem__, default=None)
    if colour and (len(triples) == 1 or likeness[colour] > _ALIKE or len(sample) < 100):
        names[colour : colour + 3] = _CHANNELS[0]
    return from_named(dict(zip(names, table.T, strict=True)))


def as_declared(values: Floats, kind: DTypeLike) -> NDArray[Any]:
    """Give numbers read from text their declared type, unless that would visibly change them."""
    typed = values.astype(kind)
    return typed if np.allclose(typed, values, rtol=0, atol=1e-4, equal_nan=True) else values


def _starts_with_ids(table: NDArray[Any]) -> bool:
    """Whether the first column counts the rows, or numbers them with gaps beside fractions."""
    if (np.diff(table[:, 0]) == 1).all():
        return True
    start = table[:5000, :4]
    is_whole = ~(start % 1).any(axis=0)
    return (
        is_whole.tolist() == [True, False, False, False]
        and len(np.unique(start[:, 0])) == len(start) > 20
    )


def _are_normals(values: Floats) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    known = lengths > 0
    return bool(known.any() and (np.abs(lengths[known] - 1) < 0.02).mean() > 0.9)


def _may_be_colours(values: Floats) -> bool:
    is_whole = not (values % 1).any()
    return bool(values.min() >= -0.01 and values.max() <= (65535 if is_whole else 256))


def _likeness(values: Floats) -> float:
    """Return how well three columns go together, as red, green and blue do."""
    return float(np.nan_to_num(np.corrcoef(values.T), nan=-1).min()) if len(values) > 2 else 0.0
