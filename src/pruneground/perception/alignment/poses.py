"""Weigh what a scan looks like against what its file says: which way is up, and in what unit."""

from typing import NamedTuple

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, softmax, span_of, spread_sample
from pruneground.geometry.frame import axes_around
from pruneground.geometry.scan import Declared
from pruneground.perception.alignment.overrides import UNITS
from pruneground.perception.alignment.profiles import LOG_HEIGHTS, STEP, profile
from pruneground.perception.alignment.sketch import Sketch, candidate_ups, refined, sketch
from pruneground.perception.alignment.walls import flattest_up

_FEWEST_POINTS, _THINNEST = 1000, 0.004
_FOG = 0.07  # the mean flatness below which points show no surfaces
_UNIT_PRIORS = {1.0: 0.8, 0.01: 0.03, 0.001: 0.04, 0.0254: 0.01, 0.3048: 0.02}
_ANY_UNIT_PRIOR = 0.03  # for each factor of e
# The aligner knows homes and offices. Of other places it may misjudge the size by a third or more.
_MISJUDGED, _MISJUDGED_BY = 0.1, 0.3
_SAME_UNIT = 0.15  # an estimate this near a usual unit is that unit
_RIVAL = 0.005  # of the best pose's chance, from which another is worth a look
_MOST_POSES, _MOST_RIVALS = 12, 4
_LEVEL_ENOUGH, _LEVEL_WITHIN = np.radians(3.5), 0.35  # the tilt, and metres across the scan
_LARGE = 60.0  # metres
# The aligner makes a small room of any hall, so overruling the file takes furniture too.
_AGAINST_THE_FILE, _AGAINST_Z = 10.0, 4.0  # log odds
_LIFE_SIZE = (2, 100)  # the spans that are ordinary in metres
_AS_STATED = 7.0  # the least belief in the file's own reading; rooms get 10 to 20
_STOREY = 2.5  # metres
_WINDOW = 12.0  # metres of a building that are judged closely


class Pose(NamedTuple):
    """One way in which a scan may lie in its file.

    Attributes:
        belief: The logarithm of its chance.
        burden: What it loses of that unless furniture is recognised in it.
    """

    up: Floats
    metres_per_unit: float
    belief: float = 0.0
    burden: float = 0.0


def plausible_poses(
    sample: Floats, declared: Declared, models: Models, up: Floats | None, unit: float | None
) -> list[Pose]:
    """Return the poses that fit evenly spread points, best first. `up` and `unit` are certain."""
    if up is not None and unit is not None:
        return [Pose(up, unit)]
    stated = np.array(declared.up or (0, 0, 1), float) if up is None else up
    unjudged = [Pose(stated, unit or _unit_by_span(sample, declared))]
    if not _shows_a_space(sample):
        return unjudged

    def judged(points: Floats) -> tuple[list[Pose], Sketch]:
        return _judged(own := sketch(points), declared, models, up, unit), own

    poses, close = judged(sample)
    if (window := few_rooms(sample, poses[0])) is not sample:
        poses, close = judged(window)
    # From afar, one wide storey looks like a wall.
    if (window := few_rooms(sample, _as_one_storey(sample))) is not sample:
        poses, close = max((poses, close), judged(window), key=lambda own: own[0][0].belief)
    if close.flatness.mean() < _FOG:
        return unjudged
    poses.append(Pose(stated, unit or declared.metres_per_unit or 1, _AS_STATED))
    poses = _rivals(poses, declared, span_of(sample), up is None, unit is None)
    if up is not None:
        return poses
    return [pose._replace(up=_levelled(pose, close, sample, declared)) for pose in poses]


def _rivals(
    poses: list[Pose], declared: Declared, span: float, is_up_open: bool, is_unit_open: bool
) -> list[Pose]:
    """Burden the poses that depart from the file, and keep those that may yet win."""
    up, unit = np.array(declared.up or (0, 0, 1)), declared.metres_per_unit or 1
    turning = is_up_open * (_AGAINST_THE_FILE if declared.up else _AGAINST_Z)
    scaling = is_unit_open * _AGAINST_THE_FILE * (_LIFE_SIZE[0] < span * unit < _LIFE_SIZE[1])
    # A camera may look steeply down.
    near = 0.6 if declared.is_one_view else 0.9
    poses = [
        p._replace(burden=turning * (p.up @ up < near) + scaling * (p.metres_per_unit != unit))
        for p in poses
    ]
    safest = max(poses, key=lambda pose: pose.belief - pose.burden)
    least = safest.belief - safest.burden + np.log(_RIVAL)
    return [
        p for n, p in enumerate(poses) if p is safest or (n < _MOST_RIVALS and p.belief > least)
    ]


def _shows_a_space(sample: Floats) -> bool:
    """Whether there are enough distinct points to judge, and not all on one plane."""
    few = np.unique(sample[:: len(sample) // 4000 + 1] - sample[0], axis=0)
    if len(few) < _FEWEST_POINTS:
        return False
    least, _, most = np.linalg.eigvalsh(np.cov(few.T))
    return bool(least > _THINNEST**2 * most)


def _as_one_storey(sample: Floats) -> Pose:
    """Return the pose in which a scan's thinnest extent is the height of a room."""
    few = spread_sample(sample, 4000) - sample[0]
    thinnest = np.linalg.eigh(np.cov(few.T))[1][:, 0]
    return Pose(thinnest, _STOREY / (np.ptp(np.quantile(few @ thinnest, [0.005, 0.995])) + 1e-12))


def _judged(
    scan: Sketch, declared: Declared, models: Models, up: Floats | None, unit: float | None
) -> list[Pose]:
    ups = candidate_ups(scan) if up is None else up[None]
    lengths, totals, heights = map(np.array, zip(*(profile(scan, way) for way in ups), strict=True))
    (logits,) = models.network("aligner")({"lengths": lengths, "totals": totals})
    poses, span = [], span_of(scan.xyz) * scan.unit
    for way, own, height in zip(ups, logits.astype(float), heights, strict=True):
        belief = np.logaddexp.reduce(own) + _up_prior(way, declared)
        units = _units(softmax(own), LOG_HEIGHTS - np.log(height * scan.unit), declared, unit)
        for metres, chance in units.items():
            poses.append(Pose(way, metres, belief + np.log(chance) - _oversize(span * metres)))
    return sorted(poses, key=lambda pose: -pose.belief)[:_MOST_POSES]


def _oversize(span: float) -> float:
    """Return the log odds against a scan of so many metres."""
    return 3 * float(np.log(max(span / _LARGE, 1)))


def _up_prior(up: Floats, declared: Declared) -> float:
    """Return the log odds that a file has this direction up, before any look at it."""

    def near(direction: tuple[float, float, float], degrees: float) -> float:
        return float(np.exp((up @ direction - 1) / np.radians(degrees) ** 2))

    odds = 1 + 140 * near((0, 0, 1), 5) + 20 * near((0, 1, 0), 5)
    odds += 6 * (near((0, 0, 1), 25) + near((0, 1, 0), 25) + near((0, -1, 0), 25))
    if declared.is_one_view and declared.up:
        odds += 3000 * near(declared.up, 22)
    elif declared.up:
        odds += 200 * near(declared.up, 5) + 20 * near(declared.up, 25)
    return float(np.log(odds))


def _units(
    chances: Floats, log_units: Floats, declared: Declared, given: float | None
) -> dict[float, float]:
    """Return the chance of each usual unit, and of the one that fits best."""
    around = np.abs(np.arange(len(chances)) - np.convolve(chances, np.ones(5), "same").argmax()) < 5
    best = float(np.average(log_units[around], weights=chances[around]))

    def density(metres: float) -> float:
        apart = np.log(metres) - log_units
        close, far = (
            np.exp(-((apart / s) ** 2) / 2) / s / 2.5 for s in (1.5 * STEP, _MISJUDGED_BY)
        )
        return float(chances @ ((1 - _MISJUDGED) * close + _MISJUDGED * far)) + 1e-9

    if given is not None:
        return {given: density(given) + _ANY_UNIT_PRIOR}
    priors = dict(_UNIT_PRIORS)
    if stated := declared.metres_per_unit:
        priors[stated] = priors.get(stated, 0) + (10 if declared.is_one_view else 0.3)
    usual = {metres: prior * density(metres) for metres, prior in priors.items()}
    if abs(best - np.log(max(usual, key=usual.__getitem__))) < _SAME_UNIT:
        return usual
    # Reconstructions from photos come out about one unit across.
    prior = _ANY_UNIT_PRIOR * (1 if -0.7 < best < 3.5 else 0.15)
    return usual | {float(f"{np.exp(best):.3g}"): prior}


def _unit_by_span(sample: Floats, declared: Declared) -> float:
    """Return the likeliest unit in which too few points to judge would fit into a building."""
    span = span_of(sample)
    return next(
        (m for m in (declared.metres_per_unit or 1, *UNITS.values()) if span * m < 5 * _LARGE), 1
    )


def few_rooms(sample: Floats, pose: Pose, fewest: int = 10 * _FEWEST_POINTS) -> Floats:
    """Return the points of a few rooms in the middle of a building, and all of a smaller scan."""
    plan = (sample - sample[0]) @ axes_around(pose.up)[:, :2] * pose.metres_per_unit
    if span_of(plan) < 2 * _WINDOW:
        return sample
    middle = plan[np.abs(plan - np.median(plan, axis=0)).max(axis=1).argmin()]
    inside = np.abs(plan - middle).max(axis=1) < _WINDOW / 2
    return sample[inside] if inside.sum() > fewest else sample


def _levelled(pose: Pose, close: Sketch, sample: Floats, declared: Declared) -> Floats:
    """Return the file's axis if that is as good as up, else the best fit to the whole scan."""
    up, xyz = refined(pose.up, close), (sample - sample[0]) * pose.metres_per_unit
    axis = np.where(np.abs(up) == np.abs(up).max(), np.sign(up), 0)
    if (span := span_of(xyz)) > _WINDOW and not declared.is_one_view:
        up = flattest_up(xyz, up, axis if up @ axis > np.cos(3 * _LEVEL_ENOUGH) else up)
    tilt = np.arccos(np.minimum(up @ axis, 1))
    is_level = tilt < np.clip(_LEVEL_WITHIN / span, np.radians(0.4), _LEVEL_ENOUGH)
    return axis + 0.0 if is_level and np.abs(axis).sum() == 1 else up
