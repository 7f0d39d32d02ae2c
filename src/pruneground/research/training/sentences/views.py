"""Clauses that depend on which way the speaker looks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import lengths
from pruneground.language.relations import Relation, holds, view_axes
from pruneground.language.tags import Role, Word
from pruneground.language.words import ORDINALS
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.anchors import pick_anchor, relating
from pruneground.research.training.sentences.attributes import placed
from pruneground.research.training.sentences.clauses import Clause, Setting, negate, nth
from pruneground.research.training.sentences.text import Text, fill, related

_AXES = view_axes(0)
_SURE_FRONT = 0.7
_DIRECTIONS = {
    Relation.LEFT: (0, -1),
    Relation.RIGHT: (0, 1),
    Relation.FRONT: (1, -1),
    Relation.BEHIND: (1, 1),
}


def direction(room: Setting, pool: Ints) -> Clause | None:
    """Left of, right of, in front of, behind or opposite an anchor, as seen facing it."""
    if (anchor := pick_anchor(room, pool, False, within=2.5)) is None:
        return None
    row, phrase = anchor
    axes, preface = view_of(room, np.array([row])), []
    if (
        room.viewpoint is None
        and room.random.random() < 0.2
        and (faced := pick_anchor(room, pool, True))
    ):
        axes = view_of(room, np.array([faced[0]]))
        preface = fill(wording.FACING, room.random, A=related(faced[1], Relation.SEEN_FACING))
    elif room.viewpoint is None and room.random.random() < 0.2:
        preface = fill(
            wording.FACING,
            room.random,
            A=related(fill("the N", room.random, N=room.name(row)), Relation.SEEN_FACING),
        )
    return replace(beside(room, pool, row, phrase, axes), preface=preface, view=axes[1])


def beside(room: Setting, pool: Ints, row: int, phrase: Text, axes: Floats) -> Clause:
    """On one side of the anchor in `row`, for a speaker with these axes."""
    offset = (room.layout.centers[pool] - room.layout.centers[row])[:, :2] @ axes.T
    half = np.abs(axes) @ (room.layout.high - room.layout.low)[row, :2] / 2
    apart = lengths(np.maximum(room.layout.gaps(pool, np.array([row])), 0))
    if room.random.random() < 0.06:
        sure = (offset[:, 1] < -2) & (np.abs(offset[:, 0]) < half[0] + 0.5)
        return relating(room, Relation.OPPOSITE, phrase, sure, offset[:, 1] < -1.2)
    carried = holds(Relation.ON, room.layout, pool, np.array([row]))
    if carried.sum() > 1:
        side, sign = room.random.choice([("left", -1), ("right", 1)])
        predicate = fill(
            wording.PART_OF_ANCHOR.replace("S", side),
            room.random,
            Role.OTHER,
            A=related(phrase, Relation.ON),
        )
        outward = offset[:, 0] * sign
        sure = carried & (outward > 0.15)
        return Clause(sure, (apart < 0.3) & (outward > 0), predicate=predicate)
    relation = room.random.choice([*_DIRECTIONS, Relation.LEFT, Relation.RIGHT])
    axis, sign = _DIRECTIONS[relation]
    along, across = (
        offset[:, axis] * sign - half[axis] * 0.7,
        np.abs(offset[:, 1 - axis]) - half[1 - axis],
    )
    sure = (along > 0.1) & (across < 0.15 + along * 0.5) & (apart < 1.8)
    possible = (along > -0.1) & (across < 0.6 + along) & (apart < apart[sure].min(initial=9) + 1.2)
    negated = room.random.random() < 0.05
    clause = relating(room, relation, phrase, sure & possible, possible, negated=negated)
    return negate(replace(clause, possible=along > -0.1)) if negated else clause


def order(room: Setting, pool: Ints) -> Clause | None:
    """A place in a row: leftmost, second from the right, in the middle, at the back."""
    if len(pool) < 2:
        return None
    axes, preface, chance = view_of(room, pool), [], room.random.random()
    if chance < 0.55 and room.viewpoint is None:
        if (anchor := pick_anchor(room, pool, room.random.random() < 0.8)) is None:
            return None
        axes = view_of(room, np.array([anchor[0]]))
        preface = fill(wording.FACING, room.random, A=related(anchor[1], Relation.SEEN_FACING))
        if (
            room.kinds[anchor[0]] in ("door", "doorframe") and room.random.random() < 0.6
        ) or chance < 0.04:
            axes = -axes
            preface = fill(wording.BACK_TO, room.random, A=related(anchor[1], Relation.SEEN_FROM))
    elif chance < 0.75:
        them = fill("the N", room.random, N=room.name(pool[0], plural=True))
        preface = fill(wording.FACING_THEM, room.random, A=them)
    clause = _in_row(room, pool, axes, bool(preface))
    return clause and replace(clause, preface=preface, view=axes[1])


def _in_row(room: Setting, pool: Ints, axes: Floats, view_is_given: bool) -> Clause | None:
    across, ahead = axes @ room.layout.centers[pool, :2].T
    if not view_is_given and room.viewpoint is None and np.ptp(ahead) > np.ptp(across) * 0.6:
        return None
    side, sign = room.random.choice([("left", 1), ("right", -1)])
    chance = room.random.random()
    if chance > 0.88 and len(pool) > 2:
        return _corner_of_group(room, pool, side, across * sign, ahead if view_is_given else None)
    if chance < 0.1 and view_is_given:
        place = "nearest in view" if sign > 0 else "farthest in view"
        return placed(room, place, *nth(ahead * sign, 0, 0.5))
    if chance < 0.3 and len(pool) in (3, 5):
        return placed(room, "middle of row", *nth(across, len(pool) // 2, 0.25))
    if chance < 0.65 and len(pool) > 2:
        rank = room.random.randrange(1, min(len(pool), 5))
        template = wording.NTH.replace("S", side).replace("O", ORDINALS[rank])
        clause = Clause(
            *nth(across * sign, rank, 0.25),
            predicate=fill(template, room.random, Role.PLACE),
        )
        if room.random.random() < 0.6:
            clause.adjective, clause.predicate = (
                clause.predicate[:1],
                [w for w in clause.predicate[1:] if w.text != "one"],
            )
            clause.split = True
        return clause
    adjective, predicate = (
        fill(t.replace("S", side), room.random, Role.PLACE) for t in wording.END_OF_ROW
    )
    return Clause(*nth(across * sign, 0, 0.25), adjective, predicate)


def speaker(room: Setting, pool: Ints) -> Clause | None:
    """On my left, behind me, nearest to me."""
    if room.viewpoint is None:
        return None
    relation = room.random.choice(list(wording.FROM_SPEAKER))
    offset = (room.layout.centers[pool, :2] - room.viewpoint.position[:2]) @ view_axes(
        room.viewpoint.heading
    )[0].T
    apart = lengths(offset)
    if relation in _DIRECTIONS:
        axis, sign = _DIRECTIONS[relation]
        towards = offset[:, axis] * (sign if axis == 0 else -sign) / (apart + 0.01)
        sure, possible = (
            towards > (0.3 if axis == 0 else 0.75),
            towards > (0 if axis == 0 else 0.4),
        )
    else:
        sure, possible = nth(apart if relation == Relation.CLOSEST else -apart, 0, 0.2)
    words = fill(
        wording.FROM_SPEAKER[relation], room.random, A=fill("{me|me|me|us|you}", room.random)
    )
    words = [
        Word(w.text, Role.NOUN, relation)
        if w.text in ("me", "my", "us", "our", "you", "your")
        else w
        for w in words
    ]
    clause = Clause(sure, possible, predicate=words)
    if relation not in _DIRECTIONS and room.random.random() < 0.3:
        closest = relation == Relation.CLOSEST
        clause = Clause(
            sure,
            possible,
            fill(
                "{nearest|closest}" if closest else "{farthest|furthest}",
                room.random,
                Role.PLACE,
            ),
        )
    return clause


def _corner_of_group(
    room: Setting, pool: Ints, side: str, inward: Floats, ahead: Floats | None
) -> Clause | None:
    """Top left, or back right."""
    heights, sign = room.layout.centers[pool, 2], room.random.choice([1, -1])
    if np.ptp(heights) > 0.35:
        words, depth = ("{bottom|lower}" if sign > 0 else "{top|upper}"), heights * sign
    elif ahead is not None and np.ptp(ahead) > 0.5:
        words, depth = (
            ("{front|front|near|bottom}" if sign > 0 else "{back|back|rear|top}"),
            ahead * sign,
        )
    else:
        return None
    if np.ptp(inward) < 0.4:
        return None
    away = sum((values - values.min()) / np.ptp(values) for values in (inward, depth))
    if np.min(away) > 0.35:
        return None
    adjective, predicate = (
        fill(t.replace("V", words).replace("S", side), room.random, Role.PLACE)
        for t in wording.CORNER_OF_GROUP
    )
    return Clause(*nth(np.asarray(away), 0, 0.25), adjective, predicate)


def view_of(room: Setting, rows: Ints) -> Floats:
    """Return the rightward and forward directions of someone who looks at these objects."""
    layout = room.layout
    if room.viewpoint is not None:
        sight = layout.centers[rows, :2].mean(axis=0) - room.viewpoint.position[:2]
        views = view_axes(room.viewpoint.heading)
        return views[(views[:, 1] @ sight).argmax()]
    fronts = layout.facings[rows].mean(axis=0)
    if lengths(fronts) > _SURE_FRONT and room.random.random() < 0.8:
        return _AXES[(_AXES[:, 1] @ fronts).argmin()]
    span = (layout.high[rows].max(axis=0) - layout.low[rows].min(axis=0))[:2] + 0.1
    broadside = np.log(span[1] / span[0]) * np.array([1, -1, 1, -1])
    if room.kinds[rows[0]] in ("bed", "toilet") and len(rows) == 1:
        broadside = -broadside
    return _AXES[(0.6 * broadside - np.log(layout.wall_gaps[rows].mean(axis=0) + 0.4)).argmax()]
