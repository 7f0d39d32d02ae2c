"""What a person said about objects: a better name, or that one is to be left out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.box import iou, shared_volume
from pruneground.perception.prepared import Building, PreparedScan

type Corrections = Mapping[int | str, str | None]  # by id, the new label or None

_LONGEST_LABEL = 100  # characters
_SAME, _SIMILAR, _WITHIN = 0.5, 0.25, 0.7  # two IoUs, and a share of the volume


def checked_label(label: str) -> str:
    label = " ".join(str(label).split())
    if len(label) > _LONGEST_LABEL or not label.isprintable() or not any(map(str.isalpha, label)):
        raise InputError(f"a label is a name of at most {_LONGEST_LABEL} characters")
    return label


def corrected(room: PreparedScan, corrections: Corrections) -> PreparedScan:
    """Apply the corrections, and leave out the detector's other guesses at the same things."""
    if not (rows := [n for n, item in enumerate(room.objects) if item.id in corrections]):
        return room
    low, high = room.layout.low - 0.01, room.layout.high + 0.01
    is_faint = np.array([not item.is_listed for item in room.objects])
    labels, is_repeat = np.array([item.label for item in room.objects]), np.zeros(len(low), bool)
    for row in rows:
        overlaps = iou(low[row], high[row], low, high)
        shares = shared_volume(low[row], high[row], low, high) / (high - low).prod(axis=1)
        is_part = (shares > _WITHIN) & (labels == labels[row])
        is_repeat |= (overlaps > _SAME) | (is_faint & (is_part | (overlaps > _SIMILAR)))
    objects = []
    for item, repeats in zip(room.objects, is_repeat, strict=True):
        if label := corrections.get(item.id):
            sure = replace(item, label_probabilities={}, score=1, stated_score=None)
            objects.append(replace(sure, label=label))
        elif item.id not in corrections and not (repeats and item.rows is not None):
            objects.append(item)
    # A second look would bring back what was corrected.
    return replace(room, objects=tuple(objects), is_as_detected=False)


def with_corrections(building: Building, corrections: Corrections) -> Building:
    if not corrections:
        return building
    return replace(building, rooms=tuple(corrected(room, corrections) for room in building.rooms))
