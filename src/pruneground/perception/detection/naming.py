"""Name boxes, and guess their fronts, from their size, height, colour and neighbours."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, Ints, soft_log, softmax
from pruneground.geometry.layout import SIDES, Layout, lengths
from pruneground.geometry.objects import SceneObject
from pruneground.perception.detection.uncertainty import as_guesses

_NEAREST, _ALIKE, _BULKIEST = 10, 2, 2  # the other boxes that each box is compared with
_FACED = 6  # of the nearest, those that help to tell its front
_LEAST_CHANCE = 0.002
_NAMER_WEIGHT = 0.35  # beside the judge
_SHARPNESS = 0.9  # the networks are surer on their training rooms than they should be
_LONE_SHARPNESS = 0.8  # one member is surer than it should be


def namer_inputs(layout: Layout, leans: Floats | None = None) -> dict[str, Any]:
    """Return the features of each box and its sides, its neighbours, and those pairs' features.

    `leans` says where each object's mean point lies in its box, from -0.5 to 0.5 along each axis.
    """
    rows = np.arange(len(layout))
    colours, sizes = layout.colours, layout.high - layout.low + 0.02
    heights = np.column_stack([layout.low[:, 2], layout.high[:, 2]]).clip(-0.3, 3.5)
    lean = np.zeros((len(rows), 3)) if leans is None else leans * 8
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
        np.abs(np.take_along_axis(lean, np.argsort(sizes[:, :2]), axis=1)),
        np.column_stack([lean[:, 2], np.full(len(rows), leans is not None)]),
    ]

    near = _neighbours(layout, colours)
    gaps = layout.gaps(rows[:, None], near)
    overlap, offsets = np.maximum(-gaps, 0), (layout.centers[near] - layout.centers[:, None])
    rises = (heights[near][..., None] - heights[:, None, None]).reshape(*near.shape, 4)
    pairs = [
        soft_log(np.sort(gaps[..., :2]), 0.1) / 2,
        soft_log(rises, 0.1) / 2,
        *(np.sort((overlap / size)[..., :2]) for size in (sizes[:, None], sizes[near])),
        np.abs(np.log((layout.sides[near] + 0.05) / (layout.sides[:, None] + 0.05))) - 0.7,
        soft_log(lengths(colours[near] - colours[:, None])[..., None], 0.2) - 1,
        soft_log(np.sort(np.abs(offsets[..., :2])), 0.2) - 1,
    ]

    depths, widths = sizes[:, [0, 1, 0, 1]], sizes[:, [1, 0, 1, 0]]
    walls = soft_log(layout.wall_gaps, 0.2) - 1.5
    sides = [
        walls,
        np.roll(walls, 2, axis=1),
        np.log(depths),
        np.log(widths),
        lean[:, :2] @ SIDES.T,
    ]
    ahead = offsets[:, :_FACED, :2] @ SIDES.T
    bearings = [
        soft_log(ahead, 0.3),
        ahead / (lengths(offsets[:, :_FACED, :2])[..., None] + 0.05) * 2,
        *(soft_log(gaps[:, :_FACED, axes], 0.15) for axes in ([0, 1, 0, 1], [1, 0, 1, 0])),
        np.log(depths / widths)[near[:, :_FACED]],
        soft_log(rises[:, :_FACED, [3] * 4], 0.3),
    ]
    return {
        "boxes": np.concatenate(boxes, axis=-1, dtype=np.float32),
        "near": near,
        "pairs": np.concatenate(pairs, axis=-1, dtype=np.float32),
        "sides": np.stack(sides, axis=-1, dtype=np.float32),
        "bearings": np.stack(bearings, axis=-1, dtype=np.float32),
    }


def _neighbours(layout: Layout, colours: Floats) -> Ints:
    """Return the nearest boxes, then its twins and the large things that tell what room it is."""
    rows, others = np.arange(len(layout))[:, None], layout.company
    unwanted = (layout.scores[others] < 0.3) * 3 + (others == rows) * 1e3
    centers = lengths(layout.centers[rows] - layout.centers[others])
    looks = np.column_stack([np.log(layout.sides + 0.05), layout.low[:, 2], colours / 2])
    costs = [
        (lengths(np.maximum(layout.gaps(rows, others), 0)) + 0.1 * centers, _NEAREST),
        (lengths(looks[rows] - looks[others]) + 0.03 * centers, _ALIKE),
        (0.25 * centers - np.log(layout.sides.min(axis=1) + 0.05)[others], _BULKIEST),
    ]
    best = [np.argsort(c + unwanted)[:, np.arange(n).clip(max=len(rows) - 1)] for c, n in costs]
    return others[rows, np.hstack(best)]


def guess(
    layout: Layout, models: Models, leans: Floats | None = None, fold: int | None = None
) -> tuple[Floats, Floats]:
    """Return each box's chance of each of the namer's labels, and the way that it faces.

    For a training room, its `fold` selects the one member of the namer that never saw it.
    """
    chances, fronts = models.network("namer")(namer_inputs(layout, leans))
    if fold is None:
        return chances.mean(axis=0), fronts.mean(axis=0) @ SIDES
    return softmax(np.log(chances[fold - 1] + 1e-9) * _LONE_SHARPNESS), fronts[fold - 1] @ SIDES


def agreed(logits: Floats, by_box: Floats, models: Models) -> Floats:
    """Return each label's chance, from the judge's logits and the namer's chances."""
    seen, named = (models.network(name).metadata["labels"] for name in ("judge", "namer"))
    columns = {label: column for column, label in enumerate(named)}
    # To the namer, what it has no word for is an "object".
    logs = np.log(by_box[:, [columns.get(label, 0) for label in seen]] + 1e-3)
    return softmax((logits * (1 - _NAMER_WEIGHT) + logs * _NAMER_WEIGHT) * _SHARPNESS)


def with_label(item: SceneObject, chances: Floats, labels: Sequence[str]) -> SceneObject:
    """Return the object with these chances of each label, leaving out the negligible ones."""
    likely = np.argsort(-chances)[: max((chances >= _LEAST_CHANCE).sum(), 1)].tolist()
    guesses = dict(
        zip(
            (labels[n] for n in likely),
            chances[likely].astype(float).round(4).tolist(),
            strict=True,
        )
    )
    return replace(item, label=labels[likely[0]], label_probabilities=guesses)


def believed(
    item: SceneObject, first: SceneObject, second: SceneObject, weight: float
) -> SceneObject:
    """Give an object the mean names and score of two sightings. `weight` is the second's."""
    chances: Counter[str] = Counter()
    for seen, share in ((first, 1 - weight), (second, weight)):
        chances.update({name: share * own for name, own in seen.label_probabilities.items()})
    named = with_label(item, np.array([*chances.values()]), [*chances])
    return replace(named, score=(1 - weight) * first.score + weight * second.score)


def completed(
    objects: Sequence[SceneObject], models: Models, looks: Mapping[int | str, Floats]
) -> tuple[SceneObject, ...]:
    """Give another detector's objects the labels and fronts that they lack.

    `looks` are the judge's logits, by id, for those whose points it has seen.
    """
    if not objects:
        return ()
    labels, done = models.network("namer").metadata["labels"], []
    guesses, facings = guess(Layout.of(objects), models)
    for item, chances, facing in zip(objects, guesses, facings, strict=True):
        if item.id in looks:
            seen = agreed(looks[item.id][None], chances[None], models)[0]
            named = with_label(item, seen, models.network("judge").metadata["labels"])
        else:
            named = item if item.label else with_label(item, chances, labels)
        done.append(named if item.facing is not None else replace(named, facing=facing))
    if (guessed := as_guesses(stated := Layout.of(done), guesses, labels)) is stated:
        return tuple(done)
    return tuple(
        replace(
            with_label(o, row, guessed.names), label=o.label, score=score, stated_score=o.confidence
        )
        for o, row, score in zip(
            done, guessed.label_probabilities, guessed.scores.tolist(), strict=True
        )
    )
