"""Clauses about other objects that hold from any viewpoint."""

from __future__ import annotations

import numpy as np

from pruneground.geometry.arrays import Ints, Mask
from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.relations import Relation, betweenness, holds
from pruneground.language.tags import Role
from pruneground.language.words import ORDINALS
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.attributes import colour, place, size
from pruneground.research.training.sentences.clauses import Clause, Setting, negate, nth
from pruneground.research.training.sentences.text import Text, fill, related

_WITH_STRUCTURE = (("wall", Relation.NEAR), ("floor", Relation.ON))
_CONTACTS = (
    *[Relation.NEAR] * 3,
    *[Relation.ON, Relation.HOLDING, Relation.ABOVE, Relation.UNDER] * 2,
    *(Relation.INSIDE, Relation.CONTAINING, Relation.FAR),
)


def contact(room: Setting, pool: Ints, *, nested: bool = False) -> Clause | None:
    """On, under, next to and their like, to any object of a kind or to one singled out."""
    relation = room.random.choice(_CONTACTS)
    rows = np.arange(len(room.layout))
    sure = holds(relation, room.layout, pool[:, None], rows)
    options = [
        row
        for row in np.flatnonzero(sure.any(axis=0)).tolist()
        if room.kinds[row] not in (room.kinds[pool[0]], "object")
        and (room.kinds[row] not in STRUCTURE or (room.kinds[row], relation) in _WITH_STRUCTURE)
    ]
    if not options:
        return None
    anchor = room.random.choice(options)
    anchors, phrase = (
        room.rivals(anchor),
        fill("{the|the|the|a} N", room.random, N=room.name(anchor)),
    )
    if (
        len(anchors) > 1
        and room.kinds[anchor] not in STRUCTURE
        and (relation == Relation.FAR or room.random.random() < 0.8)
    ):
        if nested or (described := single_out(room, anchor)) is None:
            return None
        anchors, phrase = np.array([described[0]]), described[1]
    possible = holds(relation, room.layout, pool[:, None], anchors, slack=1).any(axis=1)
    negated = not nested and relation != Relation.FAR and room.random.random() < 0.22
    fits = sure[:, anchors].sum(axis=1) > 0
    clause = relating(room, relation, phrase, fits, possible | fits, nested, negated)
    return negate(clause) if negated else clause


def distance(room: Setting, pool: Ints, *, nested: bool = False) -> Clause | None:
    """Closest and farthest, and the second or third closest."""
    if len(pool) < 2 or (anchor := pick_anchor(room, pool, nested)) is None:
        return None
    row, phrase = anchor
    apart = lengths(room.layout.centers[pool] - room.layout.centers[row])
    relation = room.random.choice([Relation.CLOSEST, Relation.FARTHEST])
    rank = (
        room.random.choice([1, 1, 2])
        if len(pool) > 2 and not nested and room.random.random() < 0.3
        else 0
    )
    sure, possible = nth(apart if relation == Relation.CLOSEST else -apart, rank, 0.12)
    negated = len(pool) == 2 and not nested and room.random.random() < 0.08
    clause = relating(room, relation, phrase, sure, possible, nested, negated)
    word, link = (
        ("{closest|nearest}", "to")
        if relation == Relation.CLOSEST
        else ("{farthest|furthest}", "from")
    )
    if len(pool) <= 4 and not (rank or negated) and room.random.random() < 0.25:
        loosely = Relation.NEAR if relation == Relation.CLOSEST else Relation.FAR
        predicate = wording.COMPARED[loosely]
        clause.predicate = fill(predicate, room.random, A=related(phrase, loosely, nested=nested))
    elif rank:
        clause.predicate = fill(
            f"{ORDINALS[rank]} {word} {link} A", room.random, A=related(phrase, relation)
        )
        clause.predicate[0] = clause.predicate[0]._replace(role=Role.PLACE)
        clause.predicate[1] = clause.predicate[1]._replace(role=Role.PLACE)
    elif not nested and not negated and room.random.random() < 0.15:
        clause.split = True
        clause.adjective = fill(word, room.random)
        clause.predicate = fill(f"{link} A", room.random, A=related(phrase, relation))
    return negate(clause) if negated else clause


def between(room: Setting, pool: Ints) -> Clause | None:
    for _ in range(6):
        one, other = (
            pick_anchor(room, pool, True),
            pick_anchor(room, pool, room.random.random() < 0.8),
        )
        if one is None or other is None:
            continue
        places = room.layout.centers[:, :2]
        straightness = betweenness(places[pool], places[one[0]], places[other[0]])
        if straightness.max() > 0.7:
            slots = {
                "A": related(one[1], Relation.BETWEEN),
                "B": related(other[1], Relation.BETWEEN),
            }
            predicate = fill(wording.PREDICATES[Relation.BETWEEN], room.random, Role.OTHER, **slots)
            return Clause(straightness > 0.7, straightness > 0.1, predicate=predicate)
    return None


def facing(room: Setting, pool: Ints, anchor: tuple[int, Text] | None = None) -> Clause | None:
    """Turned towards an anchor, or away from it."""
    if (anchor := anchor or pick_anchor(room, pool, True, within=3)) is None:
        return None
    relation, sign = room.random.choice([(Relation.FACING, 1)] * 2 + [(Relation.TURNED_FROM, -1)])
    to_anchor = (room.layout.centers[anchor[0]] - room.layout.centers[pool])[:, :2]
    cosines = (
        sign * (room.layout.facings[pool] * to_anchor).sum(axis=1) / (lengths(to_anchor) + 0.01)
    )
    return relating(room, relation, anchor[1], cosines > 0.6, cosines > 0.2)


def at_end(room: Setting, pool: Ints, anchor: tuple[int, Text] | None = None) -> Clause | None:
    """At one of the short sides of a long anchor."""
    if (anchor := anchor or pick_anchor(room, pool, True, within=2)) is None:
        return None
    layout, row = room.layout, anchor[0]
    halves = (layout.high - layout.low)[row, :2] / 2 + 0.01
    if halves.max() < max(1.25 * halves.min(), 0.5):
        return None
    out = np.abs(layout.centers[pool] - layout.centers[row])[:, :2] / halves
    along, across = out[:, halves.argmax()], out[:, halves.argmin()]
    near = layout.gaps(pool, np.array([row])).max(axis=1) < 0.4
    sure = near & (along > 0.9) & (across < 1)
    return relating(room, Relation.AT_END, anchor[1], sure, near & (along > 0.7))


def single_out(room: Setting, row: int) -> tuple[int, Text] | None:
    """Return one object of this row's kind, and a noun phrase that fits only it."""
    pool = room.rivals(row)
    maker = room.random.choice([contact, contact, distance, colour, None])
    clause = (
        maker(room, pool, nested=True) if maker else room.random.choice([size, place])(room, pool)
    )
    if clause is None or clause.possible.sum() != 1 or not clause.sure.any() or clause.negated:
        return None
    row = pool[clause.sure.argmax()]
    if clause.adjective:
        adjective = [word._replace(role=Role.ANCHOR_ADJECTIVE) for word in clause.adjective]
        return row, fill("the J N", room.random, J=adjective, N=room.name(row))
    if clause.converse and room.random.random() < 0.5:
        return row, fill(
            "the N {with|that has} A C",
            room.random,
            N=room.name(row),
            A=clause.converse[0],
            C=clause.converse[1],
        )
    predicate = [
        w._replace(role=Role.OTHER) if w.role == Role.PLACE else w for w in clause.predicate
    ]
    return row, fill("the N {||that is|which is} P", room.random, N=room.name(row), P=predicate)


def pick_anchor(
    room: Setting, pool: Ints, plain: bool, within: float = np.inf
) -> tuple[int, Text] | None:
    apart = lengths(room.layout.centers[room.things, None] - room.layout.centers[pool]).min(axis=1)
    options = room.things[(room.kinds[room.things] != room.kinds[pool[0]]) & (apart < within)]
    for row in room.random.sample(options.tolist(), min(len(options), 5)):
        if len(room.rivals(row)) == 1:
            adjective = fill(wording.IDLE_ADJECTIVES, room.random, Role.ANCHOR_ADJECTIVE)
            return row, fill(
                "{the|the|the|the|the|the|a|the J|} N",
                room.random,
                N=room.name(row),
                J=adjective,
            )
        if not plain and (described := single_out(room, row)):
            return described
    return None


def relating(
    room: Setting,
    relation: Relation,
    phrase: Text,
    sure: Mask,
    possible: Mask,
    nested: bool = False,
    negated: bool = False,
) -> Clause:
    anchor = related(phrase, relation, nested=nested, negated=negated)
    clause = Clause(
        sure, possible, predicate=fill(wording.PREDICATES[relation], room.random, A=anchor)
    )
    if relation in wording.CONVERSES:
        clause.converse = anchor, fill(wording.CONVERSES[relation], room.random)
    if relation in wording.STRANDED:
        clause.stranded = fill(wording.STRANDED[relation], room.random, A=anchor)
    return clause
