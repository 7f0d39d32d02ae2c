"""Questions that count. Unlike a description, a condition may fit all of a kind."""

import numpy as np

from pruneground.geometry.arrays import Ints
from pruneground.geometry.layout import lengths
from pruneground.language.relations import Relation, holds
from pruneground.language.tags import Role
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.anchors import (
    at_end,
    between,
    contact,
    facing,
    pick_anchor,
)
from pruneground.research.training.sentences.attributes import colour, place, shape
from pruneground.research.training.sentences.clauses import Clause, Setting
from pruneground.research.training.sentences.generator import Generated, Phrases
from pruneground.research.training.sentences.text import Text, fill
from pruneground.research.training.sentences.views import direction

_ALIKE = 40  # the distance between mean colours, up to which one adjective is true of all
_BORDERLINE = 0.6  # the chance that a person counts what only might fit


def count(room: Setting, phrases: Phrases) -> Generated | None:
    """Ask how many of a kind fit one clause."""
    if not len(room.things):
        return None
    random = room.random
    pool = max((room.rivals(random.choice(room.things)) for _ in range(2)), key=len)
    makers = [*[contact, direction] * 5, *[_around] * 3, colour, colour, facing, facing]
    maker = random.choice([*makers, place, between, shape, at_end, None, None])
    everyone = np.ones(len(pool), bool)
    clause = maker(room, pool) if maker else Clause(everyone, everyone)
    if clause is None or not clause.sure.any() or clause.preface or clause.negated:
        return None
    adjectives, predicate = clause.adjective, [] if clause.adjective else clause.predicate
    if not adjectives and (not maker or random.random() < 0.35):
        adjectives = _shared_adjectives(room, pool, phrases)
    template = wording.COUNTING if predicate else wording.COUNTING_ALL
    slots = {"J": adjectives, "N": room.name(pool[0], plural=True), "P": predicate}
    counted = clause.sure | clause.possible & [random.random() < _BORDERLINE for _ in pool]
    words = fill(template, random, Role.OTHER, **slots)
    return Generated(words, room.layout, pool[counted], wants_all=True, view=clause.view)


def _around(room: Setting, pool: Ints) -> Clause | None:
    if (anchor := pick_anchor(room, pool, False, within=1.2)) is None:
        return None
    sure, possible = (
        holds(Relation.NEAR, room.layout, pool, np.array([anchor[0]]), slack) for slack in (0, 1)
    )
    return Clause(sure, possible, predicate=fill(wording.AROUND, room.random, A=anchor[1]))


def _shared_adjectives(room: Setting, pool: Ints, phrases: Phrases) -> Text:
    colours = room.layout.rgb[pool]
    is_alike = (lengths(colours - colours.mean(axis=0)) < _ALIKE).all()
    idle = fill(wording.IDLE_ADJECTIVES, room.random, Role.ADJECTIVE)
    said = [words for row in pool for words in phrases.get(row, [])]
    return room.random.choice(said) if said and is_alike else idle
