"""The spatial relations that sentences state, and the ones that can be read off two boxes."""

from enum import Enum

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout, lengths


class Relation(Enum):
    """How a subject stands to an anchor. Each value completes "the subject is ... the anchor"."""

    NONE = ""
    NEAR = "next to"
    CLOSEST = "closest to"
    FAR = "far from"
    FARTHEST = "farthest from"
    ON = "on"
    HOLDING = "supporting"
    ABOVE = "above"
    UNDER = "under"
    INSIDE = "in"
    CONTAINING = "around"
    BETWEEN = "between"
    LEFT = "to the left of"
    RIGHT = "to the right of"
    FRONT = "in front of"
    BEHIND = "behind"
    OPPOSITE = "across from"
    SEEN_FACING = "seen while facing"
    SEEN_FROM = "seen from"
    FACING = "facing"
    TURNED_FROM = "turned away from"
    AT_END = "at the end of"
    PART_OF = "part of"
    LIKE = "compared with"


def holds(
    relation: Relation, layout: Layout, subjects: Ints, anchors: Ints, slack: float = 0
) -> Mask:
    """Mark the pairs of rows in a relation that needs no viewpoint. `slack` of 1 is generous."""
    inverse = {
        Relation.HOLDING: Relation.ON,
        Relation.CONTAINING: Relation.INSIDE,
        Relation.UNDER: Relation.ABOVE,
    }
    if relation in inverse:
        return holds(inverse[relation], layout, anchors, subjects, slack)

    gaps = layout.gaps(subjects, anchors)
    sizes = layout.high - layout.low + 1e-3
    covered = np.clip((1e-3 - gaps) / sizes[subjects], 0, 1)
    apart = lengths(np.maximum(gaps, 0))
    rise = layout.low[subjects, 2] - layout.high[anchors, 2]
    lift = layout.low[subjects, 2] - layout.low[anchors, 2]
    match relation:
        case Relation.NEAR:
            true = apart < 0.35 + 0.5 * slack
        case Relation.FAR:
            true = apart > 2.2 - slack
        case Relation.ON:
            # A seat or a mattress lies well below the top of its box.
            nestled = (lift > 0.3 - 0.1 * slack) & (
                sizes[subjects].prod(-1) < sizes[anchors].prod(-1) / 5
            )
            resting = (rise < 0.08 + 0.1 * slack) & ((rise > -0.15 - 0.1 * slack) | nestled)
            true = resting & (lift > 0) & (covered[..., :2].prod(-1) > 0.6 - 0.4 * slack)
        case Relation.ABOVE:
            shared = np.minimum(sizes[subjects], sizes[anchors]) * (0.5 - 0.5 * slack)
            in_line = (gaps + shared)[..., :2].max(-1) < 0.1 + 0.1 * slack
            overhead = layout.high[subjects, 2] > layout.high[anchors, 2] + 0.15
            roomy = overhead & (
                covered[..., :2].prod(-1) * sizes[subjects][..., :2].prod(-1)
                > (0.85 - 0.5 * slack) * sizes[anchors][..., :2].prod(-1)
            )
            true = (in_line & (rise > -0.05 - 0.15 * slack) & (lift > 0.1)) | roomy
        case Relation.INSIDE:
            true = (covered.prod(-1) > 0.9 - 0.4 * slack) & (
                sizes[subjects].prod(-1) < sizes[anchors].prod(-1) / 3
            )
        case _:
            raise ValueError(f"{relation} cannot be read off two boxes")
    return true & (subjects != anchors)


def betweenness(points: Floats, one: Floats, other: Floats) -> Floats:
    """Return the cosine of the bend in the path from `one` through each point to `other`."""
    inward, outward = points - one, other - points
    return np.einsum("...i,...i->...", inward, outward) / (
        lengths(inward) * lengths(outward) + 0.01
    )


def view_axes(heading: float) -> Floats:
    """Return the (4, 2, 2) rightward and forward directions of four views a quarter turn apart."""
    angles = heading + np.arange(4) * np.pi / 2
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[sin, -cos], [cos, sin]]).transpose(2, 0, 1)
