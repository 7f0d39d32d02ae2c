"""Disturb true layouts, so that models trained on them cope with what a detector gives."""

from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout, own_sides
from pruneground.geometry.objects import STRUCTURE


def select(layout: Layout, rows: Ints) -> Layout:
    """Return the layout of these rows, in the same room."""
    columns = ("low", "high", "sides", "rgb", "squareness", "scores", "label_probabilities")
    return replace(layout, **{name: getattr(layout, name)[rows] for name in columns})


def with_corners(layout: Layout, one: Floats, other: Floats) -> Layout:
    """Return the layout with each box moved to these opposite corners."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    return replace(layout, low=low, high=high, sides=own_sides(high - low))


def mirror(layout: Layout) -> Layout:
    """Flip x."""
    flip = np.array([-1, 1, 1])
    flipped = with_corners(layout, layout.low * flip, layout.high * flip)
    return replace(flipped, room=np.sort(layout.room * flip[:2], axis=0))


def jitter(layout: Layout, random: np.random.Generator, strength: float | Floats) -> Layout:
    """Move each face of each box by about `strength` of its size, and change the light."""
    reach = (np.minimum(layout.high - layout.low, 1.5) + 0.1) * strength
    low, high = (
        side + random.laplace(0, 1, side.shape) * reach for side in (layout.low, layout.high)
    )
    light = np.exp(random.normal(0, 0.1) + random.normal(0, 0.02, 3))
    return replace(with_corners(layout, low, high), rgb=np.minimum(layout.rgb * light, 255))


def is_structure(layout: Layout) -> Mask:
    """Mark walls, floors and ceilings."""
    structural = np.array([name in STRUCTURE for name in layout.names])
    return structural[layout.label_probabilities.argmax(axis=1)]


def without_colour(layout: Layout) -> Layout:
    return replace(layout, rgb=layout.rgb * np.nan)
