"""Settle which way is up and what the unit is. In doubt, the furniture decides."""

from collections import defaultdict
from typing import Unpack

import numpy as np

from pruneground.base.models import Models
from pruneground.base.options import FrameOptions
from pruneground.geometry.arrays import Floats, span_of, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.scan import Declared, Scan
from pruneground.perception.alignment.overrides import UNIT_NAMES, unit_from, up_from, up_name
from pruneground.perception.alignment.poses import Pose, few_rooms, plausible_poses
from pruneground.perception.alignment.strays import largest_part
from pruneground.perception.alignment.walls import squared
from pruneground.perception.cleaning import MAX_SPAN, check_span, even_sample
from pruneground.perception.detection.builtin import BuiltinDetector

_SAMPLE, _SAMPLE_OF_MANY = 100_000, 600_000
_DETECTOR_WEIGHT, _BY_CHANCE = 5.5, 0.6
_EACH_KIND, _PROOF = 0.5, 1.5  # three kinds prove a pose; a row of like things proves little
_FEWEST_POINTS = 200
# A block passes for one of these at any scale, and any way up.
_ANY_SIZE = {*STRUCTURE, "object", "book", "bookshelf", "box", "cabinet", "shelf", "trash can"}


def find_frame(
    scan: Scan, declared: Declared, models: Models, **options: Unpack[FrameOptions]
) -> tuple[Frame, tuple[str, ...]]:
    """Return a cleaned scan's frame, and notes on what was guessed."""
    given_up, given_unit = options.get("up"), options.get("unit")
    up = None if given_up is None else up_from(given_up)
    unit = None if given_unit is None else unit_from(given_unit)
    if unit is not None:
        check_span(Box.around(scan.xyz), unit)
    sample = even_sample(scan, _SAMPLE if len(scan) < _SAMPLE_OF_MANY else _SAMPLE_OF_MANY)
    sample = largest_part(sample)
    pose, *rivals = plausible_poses(sample, declared, models, up, unit)
    if rivals:
        pose = max(pose, *rivals, key=lambda own: _belief_given_furniture(sample, own, models))
    notes = []
    if up is None and not np.array_equal(pose.up, declared.up or (0, 0, 1)):
        notes.append(f"Up was taken to be {up_name(pose.up)}; --up overrides that.")
    if unit is None and pose.metres_per_unit != 1:
        name = UNIT_NAMES.get(pose.metres_per_unit, f"about {pose.metres_per_unit:.3g} m")
        notes.append(f"The unit was taken to be {name}; --unit overrides that.")
    return _level(pose), tuple(notes)


def _belief_given_furniture(sample: Floats, pose: Pose, models: Models) -> float:
    """Revise a pose's belief by how many kinds of furniture the detector is sure of in it."""
    xyz = spread_sample(few_rooms(sample, pose, fewest=0), _SAMPLE)
    sureness: dict[str | None, float] = defaultdict(float)
    if len(xyz) > _FEWEST_POINTS and span_of(xyz) * pose.metres_per_unit < MAX_SPAN:
        for item in BuiltinDetector(models).detect(Scan(squared(_level(pose), xyz).to_room(xyz))):
            sureness[item.label] += (item.score * max(item.label_probabilities.values())) ** 3
    variety = sum(min(own, _EACH_KIND) for kind, own in sureness.items() if kind not in _ANY_SIZE)
    unproven = max(1 - variety / _PROOF, 0)
    return pose.belief + _DETECTOR_WEIGHT * np.log(variety + _BY_CHANCE) - pose.burden * unproven


def _level(pose: Pose) -> Frame:
    return Frame(np.zeros(3), axes_around(pose.up), pose.metres_per_unit)
