"""Apply an edited list of a scan's own objects to the scan.

A list says less than the detector knew, so an entry that is unchanged stands for the object as it
was detected, and the faint candidates that no list shows are kept.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.geometry.box import iou
from pruneground.geometry.objects import SceneObject
from pruneground.perception.prepared import PreparedScan

_REPEAT = 0.25  # the IoU from which a faint candidate goes with a changed object


def edited(
    detected: Sequence[PreparedScan], given: Sequence[PreparedScan], entries: Sequence[SceneObject]
) -> Sequence[PreparedScan]:
    """Merge each room as it was `detected` with the same room as the `entries` give it."""
    by_id = {entry.id: entry for entry in entries}
    same = {
        item.id
        for room in detected
        for item in room.objects
        if item.id in by_id and _is_unchanged(by_id[item.id], item, room)
    }
    if not same:  # other models wrote the list, or it is of another scan
        return given
    taken = by_id.keys() - same
    return [_merged(*rooms, same, taken) for rooms in zip(detected, given, strict=True)]


def _is_unchanged(entry: SceneObject, item: SceneObject, room: PreparedScan) -> bool:
    boxes = (item.file_box or item.box, room.frame.box_to_file(item.box))
    is_there = any(
        np.allclose(entry.box.corners(), b.corners(), 0, 1e-4 * b.size.max() + 1e-5) for b in boxes
    )
    colours = [np.zeros(3) if own.rgb is None else own.rgb for own in (entry, item)]
    is_alike = entry.label == item.label and np.abs(colours[0] - colours[1]).max() <= 0.5
    return bool(is_there and is_alike and abs(entry.score - item.confidence) < 1e-3)


def _merged(
    detected: PreparedScan, given: PreparedScan, same: set[int | str], taken: set[int | str]
) -> PreparedScan:
    new = [item for item in given.objects if item.id not in same]
    gone = [item for item in detected.objects if item.is_listed and item.id not in same]
    low, high = detected.layout.low, detected.layout.high
    repeats = np.zeros(len(low), bool)
    for item in (*new, *gone):
        repeats |= iou(low, high, item.box.low, item.box.high) > _REPEAT
    kept = [
        item
        for item, is_repeat in zip(detected.objects, repeats, strict=True)
        if item.id in same or not (item.is_listed or is_repeat or item.id in taken)
    ]
    # A second look would bring back what the user took out.
    return replace(detected, objects=(*kept, *new), is_as_detected=not (new or gone))
