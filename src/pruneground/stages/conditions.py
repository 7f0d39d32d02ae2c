"""What a sentence says that is checked by arithmetic: measures, rooms, and steps from an answer."""

import re
from collections.abc import Sequence

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, sigmoid
from pruneground.geometry.layout import Layout, lengths
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language import areas
from pruneground.language.description import SPEAKER_NAME, Mention, Parse
from pruneground.language.measures import Measure
from pruneground.language.relations import Relation, view_axes
from pruneground.language.tags import Role

_OF_THE_KIND = 0.25  # of the best fit, from which an object may be an anchor
_OVERLOOKED = 0.2  # the fit of an anchor that a room is not seen to hold
_TOUCHING = 0.15  # metres
_CORNER, _MIDDLE = 0.5, 0.15  # metres from it, and a share of the room's width from it
_LEAST_STEP = 0.08  # metres, or the logarithm of a volume
_OTHER_READING = 0.6  # the weight of a less usual way to measure
_ALSO = 0.2  # the fit of a room that is even more like another kind
_MOST_PAIRS = 1_000_000
_SIDES = {  # rightward and forward
    Relation.LEFT: (-1, 0),
    Relation.RIGHT: (1, 0),
    Relation.FRONT: (0, 1),
    Relation.BEHIND: (0, -1),
}
_UNMISTAKABLE = ("bathroom", "bedroom", "kitchen", "laundry room")


def own_fit(layout: Layout, thing: Mention) -> Floats:
    """Return from 0 to 1 how well each object has a thing's sizes."""
    fit = np.ones(len(layout))
    for measure in thing.measures:
        if measure.of != Role.DISTANCE:
            fit *= _size_fit(layout, measure)
    return fit


def _size_fit(layout: Layout, measure: Measure) -> Floats:
    length, width, height = layout.sides.T
    if measure.others:
        stated = [Measure(Role.SIZE, side, side) for side in (measure.low, *measure.others)]
        ways = (np.sort(layout.sides)[:, ::-1].T, (length, width, height))
        return np.max(
            [np.prod([m.fit(s) for m, s in zip(stated, w, strict=False)], 0) for w in ways], 0
        )
    # The usual reading, then others. A wardrobe's "width" is its longer side.
    usual, *others = {
        Role.LENGTH: (length, np.maximum(length, height)),
        Role.WIDTH: (length, width),
        Role.HEIGHT: (height, layout.high[:, 2]),
        Role.SIZE: (np.maximum(length, height), length, width),
        Role.AREA: (length * width, length * np.maximum(width, height)),
        Role.VOLUME: (length * width * height,),
        Role.ELEVATION: (layout.low[:, 2], layout.centers[:, 2]),
    }[measure.of]
    # A bound that holds under some other reading is no reason to take an object.
    weight = _OTHER_READING if measure.low == measure.high else 0.05
    return np.max([measure.fit(usual), *(weight * measure.fit(own) for own in others)], axis=0)


def anchored_fit(
    layout: Layout, rows: Ints, parse: Parse, fits: Floats, viewpoint: Viewpoint | None
) -> Floats:
    """Return how well some rows keep the stated distances and sides, and touch their wholes."""
    fit = np.ones(len(rows))
    for mention, own in zip(parse.mentions[1:], fits[1:], strict=True):
        distances = [measure for measure in mention.measures if measure.of == Role.DISTANCE]
        if mention.relation == Relation.PART_OF and not mention.nested:
            distances.append(Measure(Role.DISTANCE, 0, _TOUCHING))
            fit *= own.any() or bool(areas.kind_of_room(mention.name))
        if mention.name == SPEAKER_NAME and viewpoint and not mention.nested:
            fit *= _side_fit(layout.centers[rows, :2], mention, viewpoint)
        if not distances or not (own.any() or (mention.name == SPEAKER_NAME and viewpoint)):
            continue
        if mention.name == SPEAKER_NAME and viewpoint:
            place = viewpoint.position[:2]
            offsets = (layout.centers[rows, :2] - place)[:, None]
            gaps = np.maximum(layout.low[rows, :2] - place, place - layout.high[rows, :2])[:, None]
            weights = np.ones((len(rows), 1))
        else:
            anchors = np.flatnonzero(own >= _OF_THE_KIND * own.max())[
                : _MOST_PAIRS // len(rows) + 1
            ]
            offsets = layout.centers[rows, None] - layout.centers[anchors]
            gaps, weights = layout.gaps(rows[:, None], anchors), (rows[:, None] != anchors) * 1.0
        between, apart = lengths(np.maximum(gaps, 0)), lengths(offsets)
        for measure in distances:
            # People measure between the middles as often as between the nearest edges.
            each = np.maximum(measure.fit(between), measure.fit(apart) * (measure.low > 0))
            if measure.high == np.inf:
                fit *= np.maximum(
                    measure.fit(between) / 2 + measure.fit(apart) / 2, 1 - weights
                ).min(axis=1)
            else:
                best = (each * weights).max(axis=1)
                fit *= 1 - best if mention.negated else best
    return fit


def _side_fit(places: Floats, speaker: Mention, viewpoint: Viewpoint) -> Floats | float:
    """Return how well some places lie to the stated side of the speaker, if one is stated."""
    if speaker.relation not in _SIDES:
        return 1.0
    offsets = (places - viewpoint.position[:2]) @ view_axes(viewpoint.heading)[0].T
    cosines = offsets @ _SIDES[speaker.relation] / (lengths(offsets) + 0.05)
    fit = sigmoid((cosines - 0.3) / 0.15)
    return 1 - fit if speaker.negated else fit


def company_fit(room_of: Ints, parse: Parse, fits: Floats) -> Floats:
    """Return how well each object's room holds the anchors, against the best room with a target.

    The network learns from single rooms, where a missing anchor is the detector's fault.
    """
    held = np.zeros((len(fits), room_of.max() + 1))
    for own, fit in zip(held, fits, strict=True):
        np.maximum.at(own, room_of, fit)
    wanted = [n for n in parse.anchors() if not parse.mentions[n].negated]
    company = ((held[wanted] + _OVERLOOKED) ** 2).prod(axis=0)
    best = company[held[0] >= _OF_THE_KIND * held[0].max()].max()
    return np.minimum(company / best, 1)[room_of]


def room_fit(layout: Layout, rows: Ints, phrase: str) -> Floats:
    """Return how well some rows lie in a kind of room. Only clear signs rule one out."""
    if (kind := areas.kind_of_room(phrase)) is None:
        return np.ones(len(rows))
    votes = areas.votes(layout, layout.centers[rows])
    own, others = votes[:, areas.KINDS.index(kind)], votes.max(axis=1)
    if kind not in _UNMISTAKABLE and own.max() < areas.CLEAR:
        others = votes[:, [areas.KINDS.index(name) for name in _UNMISTAKABLE]].max(axis=1) - 0.3
    # A bedroom with a desk is still a bedroom.
    return np.maximum(np.exp(-5 * np.maximum(others - own - 0.05, 0)), _ALSO * (own >= areas.CLEAR))


def avoidance_fit(layout: Layout, places: Sequence[str]) -> Floats:
    """Return how well each object stays out of a corner, or the middle, if that is denied."""
    said, fit = " ".join(places), np.ones(len(layout))
    if re.search(r"\bnot (in|at) \w+ corner", said):
        fit *= sigmoid((layout.corner_gaps - _CORNER) / 0.05)
    if re.search(r"\bnot (in|at) the (middle|cent)", said):
        outward = np.abs(layout.off_center) / (layout.room[1] - layout.room[0] + 1e-6)
        fit *= sigmoid((outward.max(axis=1) - _MIDDLE) / 0.02)
    return fit


def step_fit(
    layout: Layout, rows: Ints, earlier: int, parse: Parse, viewpoint: Viewpoint | None
) -> Floats:
    """Return how well some rows lie one step from the row of an earlier answer."""
    eye = (
        layout.centers[earlier, :2] - layout.off_center[earlier]
        if viewpoint is None
        else viewpoint.position[:2]
    )
    ahead = (sight := layout.centers[earlier, :2] - eye) / (np.hypot(*sight) + 1e-9)
    offsets = layout.centers[rows] - layout.centers[earlier]
    rightward, volumes = (
        offsets[:, :2] @ [ahead[1], -ahead[0]],
        np.log(layout.sides.prod(axis=1) + 1e-6),
    )
    farther = lengths(layout.centers[rows, :2] - eye) - np.hypot(*sight)
    changes = {
        **{Role.FARTHER: farther, Role.RIGHTWARD: rightward, Role.HIGHER: offsets[:, 2]},
        Role.BIGGER: volumes[rows] - volumes[earlier],
    }
    opposites = {Role.NEARER: Role.FARTHER, Role.LEFTWARD: Role.RIGHTWARD, Role.LOWER: Role.HIGHER}
    opposites[Role.SMALLER] = Role.BIGGER
    fit = np.ones(len(rows))
    for role in {role for role, _ in parse.steps} - {Role.ANOTHER}:
        change = changes[role] if role in changes else -changes[opposites[role]]
        fit *= sigmoid((change - _LEAST_STEP) / 0.02) * (0.3 + 0.7 * np.exp(-lengths(offsets) / 2))
    return fit
