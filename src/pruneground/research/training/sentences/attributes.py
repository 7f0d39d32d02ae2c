"""Clauses that need no other object: size, shape, colour and place in the room."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Ints, Mask
from pruneground.geometry.layout import lengths
from pruneground.language.tags import Role
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.clauses import Clause, Setting, negate, nth
from pruneground.research.training.sentences.text import fill


def place(room: Setting, pool: Ints) -> Clause | None:
    """A place in the room."""
    layout = room.layout
    place = room.random.choice(["corner", "corner", "middle of room", "alone", "highest", "lowest"])
    if place == "corner":
        gaps = layout.corner_gaps[pool]
        clause = placed(room, place, gaps < 0.6, gaps < 1.1)
    elif place == "middle of room":
        off = lengths(layout.off_center[pool] / np.ptp(layout.room, axis=0))
        clause = placed(room, place, off < 0.15, off < 0.26)
    elif place == "alone":
        apart = lengths(layout.centers[pool, None] - layout.centers[pool]) + np.eye(len(pool)) * 9
        return placed(room, place, *nth(-apart.min(axis=1), 0, 0.7)) if len(pool) > 2 else None
    else:
        heights = layout.centers[pool, 2] * (1 if place == "lowest" else -1)
        return placed(room, place, *nth(heights, 0, 0.2)) if len(pool) > 1 else None
    return negate(replace(clause, adjective=[])) if room.random.random() < 0.15 else clause


def size(room: Setting, pool: Ints) -> Clause | None:
    measure = room.random.choice(["volume", *wording.SIZES])
    logs = np.log(room.layout.sides[pool] + 0.03)
    values = {"volume": logs.sum(axis=1) / 2, "height": logs[:, 2], "length": logs[:, 0]}[measure]
    least = room.random.randrange(2)
    words, rank = wording.SIZES[measure][least], 0
    if len(pool) > 2 and measure in wording.RANKED_SIZES and room.random.random() < 0.2:
        words, rank = f"second {wording.RANKED_SIZES[measure][least]}", 1
    return (
        _described(room, words, *nth(values if least else -values, rank, 0.15))
        if len(pool) > 1
        else None
    )


def shape(room: Setting, pool: Ints) -> Clause | None:
    if not room.first_paint("shape", pool):
        return None
    if room.random.random() < 0.25:
        aspect = (room.layout.sides[pool, 0] + 0.02) / (room.layout.sides[pool, 1] + 0.02)
        if room.random.random() < 0.5:
            return _described(room, wording.SQUARE, aspect < 1.15, aspect < 1.5)
        return _described(room, wording.OBLONG, aspect > 1.5, aspect > 1.15)
    rivals = room.rivals(pool[0])
    wanted, is_round = _some(room, rivals, pool), room.random.random() < 0.6
    noise = np.array([room.random.uniform(0, 0.35) for _ in rivals])
    room.layout.squareness[rivals] = np.where(wanted == is_round, noise, 1 - noise)
    chosen = wanted[np.isin(rivals, pool)]
    return _described(room, wording.ROUND if is_round else wording.ANGULAR, chosen, chosen)


def colour(room: Setting, pool: Ints, *, nested: bool = False) -> Clause | None:
    if not room.first_paint("colour", pool):
        return None
    if room.random.random() < 0.12:
        darker = room.random.random() < 0.5
        brightness = np.nan_to_num(room.layout.rgb[pool].mean(axis=1)) * (1 if darker else -1)
        words = wording.DARKER if darker else wording.LIGHTER
        return _described(room, words, *nth(brightness, 0, 35)) if len(pool) > 1 else None
    word, *others = room.random.sample(list(wording.COLOURS), 4)
    rivals = room.rivals(pool[0])
    wanted = _some(room, rivals, pool)
    for row, is_wanted in zip(rivals, wanted, strict=True):
        rgb = np.array(wording.COLOURS[word if is_wanted else room.random.choice(others)], float)
        # From the dull colours of a scan to the pure ones of a typed list.
        rgb = rgb.mean() + (rgb - rgb.mean()) * room.random.uniform(0.45, 1.5)
        room.layout.rgb[row] = np.clip(
            rgb * room.random.uniform(0.7, 1.15) + [room.random.gauss(0, 4) for _ in range(3)],
            0,
            255,
        )
    chosen = wanted[np.isin(rivals, pool)]
    clause = replace(_described(room, word, chosen, chosen), painted=True)
    return (
        negate(replace(clause, adjective=[]))
        if not nested and room.random.random() < 0.15
        else clause
    )


def placed(room: Setting, place: str, sure: Mask, possible: Mask) -> Clause:
    adjective, predicate = (fill(t, room.random, Role.PLACE) for t in wording.PLACES[place])
    return Clause(sure, possible, adjective, predicate)


def _described(room: Setting, template: str, sure: Mask, possible: Mask) -> Clause:
    words = fill(template, room.random, Role.ADJECTIVE)
    return Clause(sure, possible, words, words)


def _some(room: Setting, rivals: Ints, pool: Ints) -> Mask:
    share = room.random.choice([0, 0, 0.4])
    return np.array([room.random.random() < share for _ in rivals]) | (
        rivals == room.random.choice(pool.tolist())
    )
