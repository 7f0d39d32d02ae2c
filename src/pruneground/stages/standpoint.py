"""Work out where a speaker is from what they say: "I am at the door, facing the bed"."""

from collections.abc import Sequence

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout, lengths
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import Mention
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.language.relations import Relation

_PLACES = 24  # along each side of the room
_HEADINGS = np.arange(8) * np.pi / 4
_AHEAD = np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS)])
_MOST_OBJECTS = 6  # that one noun may mean
_EYES = 1.5  # metres
# The way to a thing, as a turn from straight ahead. The relation is the speaker's to the thing.
_TURNS = {Relation.FACING: 0, Relation.RIGHT: 2, Relation.TURNED_FROM: 4, Relation.LEFT: 6}
_SEATS, _WAYS_IN = ("seat", "bed", "toilet"), ("door", "doorframe", "wall", "window", "stairs")


def standpoint(
    layout: Layout, stance: Sequence[Mention], kinds: Kinds
) -> tuple[Viewpoint, float] | None:
    """Return the likeliest place and heading in a room, with the logarithm of its fit."""
    along = np.linspace(layout.room[0], layout.room[1], _PLACES).T
    places = np.stack(np.meshgrid(*along), -1).reshape(-1, 2)
    inward = layout.room.mean(axis=0) - places
    merits, used = 0.4 * inward @ _AHEAD.T / (lengths(inward)[:, None] + 0.5), 0
    merits -= 0.1 * lengths(inward)[:, None] + 0.3 * (np.arange(len(_HEADINGS)) % 2)
    for mention in stance:
        chances = kinds.chances(layout, mention)
        rows = np.argsort(-chances)[: min((chances >= PLAUSIBLE).sum(), _MOST_OBJECTS)]
        if not len(rows):
            merits -= 5
            continue
        used += 1
        low, high = layout.low[rows, None, :2], layout.high[rows, None, :2]
        gaps = lengths(np.maximum(np.maximum(low - places, places - high), 0))[..., None]
        # A long thing is beside someone if its nearest part is.
        towards = (np.clip(places, low, high) + layout.centers[rows, None, :2]) / 2 - places
        ahead = towards @ _AHEAD.T / (lengths(towards)[..., None] + 0.2)
        if mention.relation in _TURNS:
            fits = 3 * np.roll(ahead, -_TURNS[mention.relation], axis=2) - 3 - 0.7 * gaps
        else:
            off_middle = lengths(layout.centers[rows, None, :2] - places)[..., None]
            fits = _beside(layout, rows, mention, kinds, gaps, ahead) - off_middle
        merits += np.logaddexp.reduce(fits + np.log(chances[rows])[:, None, None], axis=0)
    if not used:
        return None
    place, heading = np.unravel_index(merits.argmax(), merits.shape)
    return Viewpoint(np.r_[places[place], _EYES], float(_HEADINGS[heading])), float(merits.max())


def _beside(
    layout: Layout, rows: Ints, thing: Mention, kinds: Kinds, gaps: Floats, ahead: Floats
) -> Floats:
    """People face the way that their seat does, inward from a door, and else what they use."""

    def is_one_of(names: Sequence[str]) -> bool:
        return any(kinds.lexicon.fit(name, thing.name) > 0.5 for name in names)

    if is_one_of(_SEATS):
        return 1.5 * (layout.facings[rows] @ _AHEAD.T)[:, None] - 1.5 - 5 * gaps
    is_entered = thing.relation == Relation.SEEN_FROM or is_one_of(_WAYS_IN)
    # They stand square to its broad side, and not along it.
    sides = (layout.high - layout.low)[rows, :2] + 0.05
    square = (sides[:, ::-1] / sides.max(axis=1, keepdims=True)) @ (_AHEAD.T**2)
    turned = (-1 if is_entered else 1) * ahead + 1.5 * square[:, None] - 2.5
    return turned - 4 * np.abs(gaps - 0.3)
