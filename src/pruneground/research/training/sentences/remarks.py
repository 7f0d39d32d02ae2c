"""Sentences that need not single anything out: loose descriptions, and false statements."""

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.layout import Layout, lengths
from pruneground.language.relations import Relation, holds
from pruneground.language.tags import Role
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.anchors import at_end, between, facing, relating
from pruneground.research.training.sentences.attributes import place
from pruneground.research.training.sentences.clauses import Clause, Setting
from pruneground.research.training.sentences.generator import Generated, Phrases, compose
from pruneground.research.training.sentences.text import Text, fill
from pruneground.research.training.sentences.views import beside, view_of

_CONTACTS = (
    Relation.ON,
    Relation.HOLDING,
    Relation.ABOVE,
    Relation.UNDER,
    Relation.INSIDE,
    Relation.NEAR,
)
_NOT_NEAR = 1.5  # metres
_REACH = 0.3  # metres, over which a neighbour gets less likely to be mentioned


def describe(room: Setting, phrases: Phrases) -> Generated | None:
    """Say what is around an object, like someone who does not check for look-alikes."""
    if len(room.things) < 2:
        return None
    random, target = room.random, room.random.choice(room.things)
    clauses: list[Clause] = []
    asides: Text = []
    wanted = random.choice([1, 1, 2, 2, 3])
    for anchor in _neighbours(room, target, 8):
        article = "{another|another|the other|a}" if anchor in room.rivals(target) else "{the|a}"
        phrase = fill(
            f"{article} J N", random, J=_adjectives(room, anchor, phrases), N=room.name(anchor)
        )
        clause = _any_clause(room, target, anchor, phrase)
        if clause and clause.sure.all() and not clause.negated and len(clauses) < wanted:
            clauses.append(clause)
            if random.random() < 0.1:
                asides += fill(wording.ABOUT_ANCHOR, random, N=room.name(anchor))
    if not clauses:
        return None
    name = room.name(target)
    looks = fill(wording.IDLE_ADJECTIVES, random, Role.ADJECTIVE)
    adjectives = random.choice([[], looks, *phrases.get(target, [])])
    if random.random() < 0.4:
        asides += fill(wording.ABOUT_TARGET, random, N=name, J=looks)
    words = compose(name, "{a|a|the}", adjectives, clauses, random, styles=("sentences", "copula"))
    stop = fill("." if asides and words[-1].text != "." else "", random)
    return Generated(words + stop + asides, room.layout, np.array([target]))


def misdescribe(room: Setting) -> Generated | None:
    """Put an object on, under or next to a kind of thing when none of its own kind is there."""
    if len(room.things) < 2:
        return None
    random, target = room.random, room.random.choice(room.things)
    relation, pool = random.choice(_CONTACTS), room.rivals(target)
    anchor = random.choice([random.choice(room.things), *_neighbours(room, target, 1)])
    anchors = room.rivals(anchor)
    if anchor in pool or holds(relation, room.layout, pool[:, None], anchors, slack=1).any():
        return None
    # Among several, "near" also means "nearest", which is true of one at any distance.
    is_far = len(pool) == 1 and _gaps(room.layout, target)[anchors].min() > _NOT_NEAR
    if relation == Relation.NEAR and not is_far:
        return None
    nothing = np.zeros(1, bool)
    phrase = fill("the N", random, N=room.name(anchor))
    clauses = [relating(room, relation, phrase, nothing, nothing)]
    words = compose(room.name(target), "the", [], clauses, random, styles=("attached",))
    return Generated(words, room.layout, pool[:0])


def _gaps(layout: Layout, row: int) -> Floats:
    return lengths(np.maximum(layout.gaps(np.array([row]), np.arange(len(layout))), 0))


def _neighbours(room: Setting, target: int, count: int) -> list[int]:
    """Draw different things for a speaker to mention: mostly the near and large ones."""
    rows = room.things[room.things != target]
    salience = np.log(room.layout.sides[rows, 0] + 0.1) - _gaps(room.layout, target)[rows] / _REACH
    noise = -np.log([room.random.expovariate(1) for _ in rows])
    return list(rows[np.argsort(-salience - noise)[:count]])


def _adjectives(room: Setting, row: int, phrases: Phrases) -> Text:
    words = room.random.choice([[], [], [], *phrases.get(row, [])[:2]])
    return [w._replace(role=Role.ANCHOR_ADJECTIVE) if w.role else w for w in words]


def _any_clause(room: Setting, target: int, anchor: int, phrase: Text) -> Clause | None:
    pool, chance = np.array([target]), room.random.random()
    if chance < 0.08:
        return room.random.choice([place, between])(room, pool)
    if chance < 0.18:
        return room.random.choice([facing, at_end])(room, pool, (anchor, phrase))
    if chance < 0.65:
        axes = view_of(room, np.array([room.random.choice([anchor, target])]))
        for _ in range(4):
            if (clause := beside(room, pool, anchor, phrase, axes)).sure.all():
                return clause
    true = [r for r in _CONTACTS if holds(r, room.layout, pool, np.array([anchor]), 0.3).all()]
    yes = np.ones(1, bool)
    return relating(room, room.random.choice(true[:2]), phrase, yes, yes) if true else None
