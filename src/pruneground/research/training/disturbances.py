"""Disturb true layouts, so that models trained on them cope with what a detector gives."""

from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.layout import Layout, lengths, own_sides
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.research.evaluation.dataset import Dataset


def leans_of(data: Dataset, scene: str) -> Floats:
    """Return where each true object's mean point lies in its box; its middle if that is unknown."""
    boxes = [(item.box, data.poses[scene][item.id].centroid) for item in data.objects[scene]]
    return np.array([np.zeros(3) if point is None else box.lean(point) for box, point in boxes])


def with_corners(layout: Layout, one: Floats, other: Floats) -> Layout:
    """Return the layout with each box moved to these opposite corners."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    return replace(layout, low=low, high=high, sides=own_sides(high - low))


def mirror(layout: Layout) -> Layout:
    """Flip x."""
    flip = np.array([-1, 1, 1])
    flipped = with_corners(layout, layout.low * flip, layout.high * flip)
    room = np.sort(layout.room * flip[:2], axis=0)
    return replace(flipped, room=room, facings=layout.facings * flip[:2])


def jitter(layout: Layout, random: np.random.Generator, strength: float | Floats) -> Layout:
    """Move each face of each box by about `strength` of its size, and change the light."""
    reach = (np.minimum(layout.high - layout.low, 1.5) + 0.1) * strength
    low, high = (
        side + random.laplace(0, 1, side.shape) * reach for side in (layout.low, layout.high)
    )
    light = np.exp(random.normal(0, 0.1) + random.normal(0, 0.02, 3))
    return replace(with_corners(layout, low, high), rgb=np.minimum(layout.rgb * light, 255))


def with_decoy(
    layout: Layout, decoy: SceneObject, twin: int, spare: Mask, random: np.random.Generator
) -> tuple[Layout, int]:
    """Put an object, labelled as row `twin` is, where a `spare` one most like it stood."""
    sides = own_sides(decoy.box.size[None])[0]
    unlike = np.abs(np.log((layout.sides + 0.1) / (sides + 0.1))).sum(axis=1)
    unlike += 2 * np.abs(layout.low[:, 2] - decoy.box.low[2]) - random.gumbel(0, 0.4, len(layout))
    row = int(np.where(spare, unlike, np.inf).argmin())
    width, depth, _ = layout.high[row] - layout.low[row]
    reach = (sides if width > depth else sides[[1, 0, 2]]) / 2
    center = np.r_[layout.centers[row, :2], decoy.box.center[2]]
    copy = layout.select(np.arange(len(layout)))
    copy.low[row], copy.high[row], copy.sides[row] = center - reach, center + reach, sides
    copy.rgb[row] = np.nan if decoy.rgb is None else decoy.rgb
    copy.label_probabilities[row] = layout.label_probabilities[twin]
    # How sure its front is would give the decoy away.
    copy.facings[row] *= lengths(layout.facings[twin]) / (lengths(layout.facings[row]) + 1e-6)
    return copy, row


def misnamed(layout: Layout, share: float, random: np.random.Generator) -> Layout:
    """Mistake a share of the things for others of about their size, and doubt them more."""
    logs, chances = np.log(layout.sides + 0.1), layout.label_probabilities
    unlike = lengths(logs[:, None] - logs) + 9 * (chances.argmax(1)[:, None] == chances.argmax(1))
    others = (unlike - random.gumbel(0, 0.3, unlike.shape)).argmin(axis=1)
    is_wrong = random.random(len(layout)) < share
    own = np.where(is_wrong, np.exp(random.uniform(-4.5, -0.7, len(layout))), 1)[:, None]
    scores = layout.scores * np.where(is_wrong, random.uniform(0.4, 1, len(layout)), 1)
    mixed = own * chances + (1 - own) * chances[others]
    return replace(layout, label_probabilities=mixed, scores=scores)


def is_structure(layout: Layout) -> Mask:
    """Mark walls, floors and ceilings."""
    structural = np.array([name in STRUCTURE for name in layout.names])
    return structural[layout.label_probabilities.argmax(axis=1)]


def without_colour(layout: Layout) -> Layout:
    return replace(layout, rgb=layout.rgb * np.nan)
