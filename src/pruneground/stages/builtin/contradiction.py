"""Catch sentences that are plainly false of the room, which the scorer tends to answer anyway."""

import numpy as np

from pruneground.geometry.layout import Layout, lengths
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.description import Parse
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.language.relations import Relation, holds

_CHECKED = (Relation.ON, Relation.ABOVE, Relation.UNDER, Relation.INSIDE, Relation.HOLDING)
_SURELY_THERE = 0.75  # above the fit of a group's name, so that "in the bathroom" is let through
_TOUCHING = 0.25  # metres; people and parsers mix these relations up for things this close
_NEAR = 2.0  # metres
_LONGEST = 12  # words; longer sentences are too often misread


def is_contradicted(kinds: Kinds, layout: Layout, parse: Parse) -> bool:
    """Whether the target is said to be on, in, under or by a thing, and none of its kind is."""
    if len(parse.text.split()) > _LONGEST:
        return False
    targets = np.flatnonzero(kinds.chances(layout, parse.target_name) >= PLAUSIBLE)[:, None]
    for anchor in parse.mentions:
        # Among several, "near" may mean "nearest", which is true of one at any distance.
        is_near = anchor.relation == Relation.NEAR and len(targets) == 1
        if not (anchor.relation in _CHECKED or is_near) or anchor.nested or anchor.negated:
            continue
        chances = kinds.chances(layout, anchor.name)
        if anchor.name in STRUCTURE or chances.max() < _SURELY_THERE:
            continue
        anchors = np.flatnonzero(chances >= PLAUSIBLE)
        touching = lengths(np.maximum(layout.gaps(targets, anchors), 0)) < (
            _NEAR if is_near else _TOUCHING
        )
        if not (touching | holds(anchor.relation, layout, targets, anchors, slack=1)).any():
            return True
    return False
