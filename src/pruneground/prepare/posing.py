"""Settle which way is up and what the unit is. In doubt, the furniture decides."""

from typing import Unpack

import numpy as np

from pruneground.alignment.overrides import UNITS, FrameOptions, unit_from, up_from, up_name
from pruneground.alignment.poses import Pose, few_rooms, plausible_poses
from pruneground.alignment.walls import squared
from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.scan import Declared, Scan
from pruneground.models import Models
from pruneground.perception.builtin import BuiltinDetector
from pruneground.prepare.cleaning import even_sample

_SAMPLE, _SAMPLE_OF_MANY = 100_000, 600_000
_DETECTOR_WEIGHT, _BY_CHANCE = 5.5, 0.6


def find_frame(
    scan: Scan, declared: Declared, models: Models, **options: Unpack[FrameOptions]
) -> tuple[Frame, tuple[str, ...]]:
    """Return a cleaned scan's frame, and notes on what was guessed."""
    given_up, given_unit = options.get("up"), options.get("unit")
    up = None if given_up is None else up_from(given_up)
    unit = None if given_unit is None else unit_from(given_unit)
    sample = even_sample(scan, _SAMPLE if len(scan) < _SAMPLE_OF_MANY else _SAMPLE_OF_MANY)
    pose, *rivals = plausible_poses(sample, declared, models, up, unit)
    if rivals:
        probe = spread_sample(few_rooms(sample, pose), _SAMPLE)
        pose = max(pose, *rivals, key=lambda own: own.belief + _furnished(probe, own, models))
    notes = []
    if up is None and not np.array_equal(pose.up, declared.up or (0, 0, 1)):
        notes.append(f"Up was taken to be {up_name(pose.up)}; --up overrides that.")
    if unit is None and pose.metres_per_unit != 1:
        names = {metres: name for name, metres in UNITS.items()}
        name = names.get(pose.metres_per_unit, f"about {pose.metres_per_unit:.3g} m")
        notes.append(f"The unit was taken to be {name}; --unit overrides that.")
    return _level(pose), tuple(notes)


def _furnished(xyz: Floats, pose: Pose, models: Models) -> float:
    """Return log odds for a pose, from how much furniture the detector is sure of in it."""
    frame = squared(_level(pose), xyz)
    objects = BuiltinDetector(models).detect(Scan(frame.to_room(xyz)))
    things = (item for item in objects if item.label not in (*STRUCTURE, "object"))
    sure = sum((item.score * max(item.label_probabilities.values())) ** 3 for item in things)
    return _DETECTOR_WEIGHT * float(np.log(sure + _BY_CHANCE))


def _level(pose: Pose) -> Frame:
    return Frame(np.zeros(3), axes_around(pose.up), pose.metres_per_unit)
