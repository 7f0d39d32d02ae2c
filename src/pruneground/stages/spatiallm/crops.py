"""What the grounders that read points share: their input, and their boxes as objects."""

from dataclasses import replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import bounds
from pruneground.geometry.box import Box, iou
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Choice, Query
from pruneground.stages.spatiallm.points import SPAN

_FEWEST_POINTS = 20


def crops_of(scan: PreparedScan, query: Query, region: Region) -> list[Scan]:
    """Return the region's points, in equal parts if they span more than the model's bins do."""
    if scan.points is None:
        raise InputError("this grounder needs points; give the objects together with their scan")
    crop = Scan(scan.points.xyz, scan.points.rgb).select(region.covers(scan.points.xyz))
    if len(crop) < _FEWEST_POINTS:
        query.note("The region holds too few points for the grounder.")
        return []
    low, high = bounds(crop.xyz)
    counts = ((high - low) // SPAN).astype(int) + 1
    if counts.prod() == 1:
        return [crop]
    query.note(f"The region spans more than {SPAN:.0f} m, so it was searched in parts.")
    cells = ((crop.xyz - low) / (high - low + 1e-6) * counts).astype(int)
    parts = np.ravel_multi_index(tuple(cells.T), tuple(counts))
    return [crop.select(parts == part) for part in np.unique(parts)]


def as_object(number: int, name: str, box: Box, crops: list[Scan]) -> SceneObject:
    """Return a box with the mean colour of the points in it."""
    colours = [crop.rgb[box.contains(crop.xyz)] for crop in crops if crop.rgb is not None]
    rgb = np.concatenate(colours).mean(axis=0) if sum(map(len, colours)) else None
    return SceneObject(f"llm-{number}", name, box, rgb=rgb)


def among_given(scan: PreparedScan, query: Query, choices: list[Choice]) -> list[Choice]:
    """If the objects are the user's own boxes, let each choice pick the one it overlaps most."""
    if not scan.objects_are_given or not choices:
        return choices
    picked: dict[int, Choice] = {}
    for choice in choices:
        overlaps = iou(scan.layout.low, scan.layout.high, choice.item.box.low, choice.item.box.high)
        if overlaps[row := int(overlaps.argmax())] > 0:
            first = picked.get(row, replace(choice, item=scan.objects[row], score=0))
            picked[row] = replace(first, score=min(first.score + choice.score, 1))
    if not picked:
        query.note("The grounder's box overlaps none of the given objects.")
    return sorted(picked.values(), key=lambda choice: -choice.score)
