"""Name boxes from their size, height, colour and neighbours, without any points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, soft_log, softmax
from pruneground.geometry.layout import Layout, colour_axes, lengths
from pruneground.geometry.objects import SceneObject
from pruneground.models import Models

_NEIGHBOURS = 10
_LEAST_CHANCE = 0.002


def namer_inputs(layout: Layout) -> dict[str, Any]:
    """Return the features of each box, its nearest boxes, and the features of those pairs."""
    rows = np.arange(len(layout))
    colours = colour_axes(layout.rgb)
    heights = np.column_stack([layout.low[:, 2], layout.high[:, 2]]).clip(-0.3, 3.5)
    boxes = [
        soft_log(layout.sides, 0.05) - 3,
        layout.sides.clip(max=4) - 0.7,
        heights * 2 - 1.5,
        soft_log(heights, 0.1) - 2,
        np.sin(heights[:, :, None] * [4, 8, 16]).reshape(-1, 6),
        colours * 2,
        np.isnan(layout.rgb[:, :1]),
        soft_log(np.sort(layout.wall_gaps)[:, :2], 0.2) - 1,
        np.tile(np.log(np.sort(np.ptp(layout.room, axis=0)) + 0.5) - 1.5, (len(rows), 1)),
    ]
    apart = lengths(np.maximum(layout.gaps(rows[:, None], rows), 0))
    apart += 0.1 * lengths(layout.centers[:, None] - layout.centers) + (layout.scores < 0.3) * 3
    np.fill_diagonal(apart, np.inf)
    near = np.argsort(apart)[:, np.minimum(np.arange(_NEIGHBOURS), len(rows) - 1)]
    gaps = layout.gaps(rows[:, None], near)
    overlap = np.maximum(-gaps, 0)
    sizes = layout.high - layout.low + 0.02
    rises = (heights[near][..., None] - heights[:, None, None]).reshape(*near.shape, 4)
    pairs = [
        soft_log(np.sort(gaps[..., :2]), 0.1) / 2,
        soft_log(rises, 0.1) / 2,
        *(np.sort((overlap / size)[..., :2]) for size in (sizes[:, None], sizes[near])),
        np.abs(np.log((layout.sides[near] + 0.05) / (layout.sides[:, None] + 0.05))) - 0.7,
        soft_log(lengths(colours[near] - colours[:, None])[..., None], 0.2) - 1,
    ]
    return {
        "boxes": np.concatenate(boxes, axis=-1, dtype=np.float32),
        "near": near,
        "pairs": np.concatenate(pairs, axis=-1, dtype=np.float32),
    }


def with_label(item: SceneObject, chances: Floats, labels: Sequence[str]) -> SceneObject:
    """Return the object with these chances of each label, leaving out the negligible ones."""
    likely = [n for n in np.argsort(-chances) if chances[n] >= _LEAST_CHANCE]
    guesses = {labels[n]: round(float(chances[n]), 4) for n in likely}
    return replace(item, label=labels[likely[0]], label_probabilities=guesses)


def name_unlabelled(objects: Sequence[SceneObject], models: Models) -> list[SceneObject]:
    """Give a label to each object that has none."""
    if all(item.label for item in objects):
        return list(objects)
    (logits,) = models.namer(namer_inputs(Layout.of(objects)))
    return [
        item if item.label else with_label(item, chances, models.namer.metadata["labels"])
        for item, chances in zip(objects, softmax(logits), strict=True)
    ]
