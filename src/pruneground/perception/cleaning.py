"""From the points in a file to those that stand for its surfaces."""

from dataclasses import replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, Mask, in_every_column, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.layout import lengths
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import face_areas, fill_faces
from pruneground.perception.alignment.strays import bulk

MAX_SPAN = 300.0  # metres
MAX_SURFACE = 50_000.0  # square metres
_SAMPLE, _CHECKED = 100_000, 20_000
_COARSEST = 0.1  # metres between the values that a coordinate takes
_FILL_SPACING, _FILL_REACH = 0.02, 8.0  # metres
_SLIVER = 1000  # a triangle's length over its width
_FARTHEST = 1e15


def cleaned(scan: Scan, box: Box | None = None) -> tuple[Scan, tuple[str, ...]]:
    """Leave out invalid and faint points, and strays: those outside `box`, if that is known.

    Return the scan, and notes that count them.
    """
    valid = in_every_column(lambda column: np.abs(column) < _FARTHEST, scan.xyz)
    if not valid.any():
        raise InputError("the scan holds no points with finite coordinates")
    solid = valid if scan.declared.faint is None else valid & ~scan.declared.faint
    solid = solid if solid.sum() > len(scan) / 20 else valid
    is_mesh = _is_mesh(scan)
    _check_not_degrees(_sample(scan, _CHECKED, solid))
    if box is None:
        box = bulk(even_sample(scan, _SAMPLE, solid) if is_mesh else _sample(scan, _SAMPLE, solid))
    kept = solid.copy()
    for column, low, high in zip(scan.xyz.T, box.low, box.high, strict=True):
        slack = 1e-9 * max(abs(low), abs(high))
        kept &= (column >= low - slack) & (column <= high + slack)
    kept = kept if kept.any() else solid
    # The empty pixels of a depth image are no news.
    counts = {
        "without finite coordinates": (len(scan) - valid.sum()) * (not scan.declared.is_one_view),
        "too transparent to be a surface": valid.sum() - solid.sum(),
        "far outside the room": solid.sum() - kept.sum(),
    }
    notes = tuple(f"Points left out, {why}: {count:,}." for why, count in counts.items() if count)
    if not is_mesh:
        scan = replace(scan, faces=None, paint=None)
    return scan if kept.all() else scan.select(kept), notes


def _check_not_degrees(sample: Floats) -> None:
    """A room is a ten-thousandth of a degree wide, while its height stays in metres."""
    low, high = np.quantile(sample, [0.02, 0.98], axis=0)
    *across, height = np.argsort(high - low)
    widths, is_on_earth = (high - low)[across], (np.abs(low[across]) <= 360).all()
    if is_on_earth and 0 < widths.min() <= widths.max() < min(0.02, (high - low)[height] / 200):
        raise InputError(
            "the coordinates look like degrees of longitude and latitude;"
            " project them to metres, such as UTM"
        )


def check_precision(scan: Scan, metres_per_unit: float) -> None:
    """Refuse coordinates so far from their origin that saving them rounded the furniture away."""
    for axis, column in zip("xyz", spread_sample(scan.xyz, _CHECKED).T, strict=True):
        values = np.unique(column)
        step = np.diff(values).min() if 1 < len(values) < len(column) / 5 else 0
        is_coarse = step * metres_per_unit > _COARSEST or len(values) < 30
        if step and is_coarse and np.abs(values).min() > 1e4 * step and len(column) > 1000:
            raise InputError(
                f"{axis} is rounded to steps of {step:.2g}, as float32 or too few digits do to"
                f" values near {values[0]:,.0f}; export it again as doubles, or moved near 0"
            )


def _is_mesh(scan: Scan) -> bool:
    """Reconstructions come as a cloud with a few small meshes that mark its cameras."""
    if scan.faces is None:
        return False
    used = np.zeros(len(scan), bool)
    used[scan.faces] = True
    return bool(used.mean() > 0.2)


def _sample(scan: Scan, count: int, usable: Mask | None) -> Floats:
    if usable is None or usable.all():
        return spread_sample(scan.xyz, count)
    return scan.xyz[spread_sample(np.flatnonzero(usable), count)]


def even_sample(scan: Scan, count: int, usable: Mask | None = None) -> Floats:
    """Return up to `count` points: some of a cloud's own, or samples of a mesh's faces by area."""
    if scan.faces is None:
        return _sample(scan, count, usable)
    faces = scan.faces if usable is None else scan.faces[usable[scan.faces].all(axis=1)]
    first, second, third = scan.xyz[faces.T]
    areas = lengths(np.cross(second - first, third - first))
    # A stray corner draws its triangles out into slivers.
    areas *= np.maximum(lengths(second - first), lengths(third - first)) ** 2 < _SLIVER * areas
    if not areas.any():
        return _sample(scan, count, usable)
    random = np.random.default_rng(0)
    chosen = np.cumsum(areas).searchsorted((np.arange(count) + 0.5) / count * areas.sum())
    corners = scan.xyz[faces[chosen.clip(max=len(faces) - 1)]]
    return np.einsum("nc,ncd->nd", random.dirichlet(np.ones(3), count), corners)


def filled(scan: Scan, metres_per_unit: float) -> Scan:
    """Sample the large faces, unless the scan is past a limit."""
    check_span(Box.around(scan.xyz), metres_per_unit)
    check_precision(scan, metres_per_unit)
    check_surface(float(face_areas(scan).sum()) * metres_per_unit**2)
    return fill_faces(scan, _FILL_SPACING / metres_per_unit, _FILL_REACH / metres_per_unit)


def check_span(box: Box, metres_per_unit: float) -> None:
    if (span := box.size.max() * metres_per_unit) > MAX_SPAN:
        raise InputError(f"it spans {span:,.0f} m, and the limit is {MAX_SPAN:.0f} m; check --unit")


def check_surface(area: float) -> None:
    if area > MAX_SURFACE:
        raise InputError(f"the scan has more than {MAX_SURFACE:,.0f} square metres of surface")
