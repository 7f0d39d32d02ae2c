"""Pruning in a building: choose the room, before any stage looks at one.

The scorer ranks a shortlist, so a sentence costs about the same however many rooms there are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.description import Parse
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.shortlist import Shortlist

_CROWD = 400  # objects, from which a room is narrowed down to the likely ones
_TARGETS_AT_ONCE = 48
_OF_THE_KIND = 0.3  # of the best chance
_HERE = 1.0  # metres from a room, within which the speaker is in it


class Search(NamedTuple):
    """A room to run the stages in, and the chance that the target is there and not elsewhere."""

    room: PreparedScan
    share: float = 1.0


def searches(
    building: Building, scorer: Scorer, parse: Parse, speaker: Floats | None
) -> list[Search]:
    """Return the room to search, or for "all the ..." each that holds one.

    `speaker` is a position in the file. Their own room wins if it holds a plausible target.
    """
    if len(building.rooms) == 1 and len(building.layout) <= _CROWD:
        return [Search(building.rooms[0])]
    building = _with_anchors_next_door(building, kinds := scorer.parser.kinds, parse)
    layout, rooms, room_of = building.layout, building.rooms, building.room_of
    shortlist, chances = (
        Shortlist(layout, room_of, kinds, parse),
        kinds.chances(layout, parse.target_name),
    )
    plausible = chances >= kinds.least_chance(parse.target_name, rooms[0].objects_are_given)

    def around(targets: Ints) -> PreparedScan:
        """Return the targets' room. If it is crowded, it holds only them and their surroundings."""
        if len((room := rooms[room_of[targets[0]]]).objects) <= _CROWD:
            return room
        return replace(room, objects=building.objects_at(shortlist.with_surroundings(targets)))

    if parse.wants_all and plausible.any():
        rows: Ints = np.flatnonzero(plausible & (chances >= _OF_THE_KIND * chances.max()))
        groups = np.split(rows, np.flatnonzero(np.diff(room_of[rows])) + 1)
        parts = (p for g in groups for p in np.array_split(g, -(-len(g) // _TARGETS_AT_ONCE)))
        return [Search(room) for room in dict.fromkeys(map(around, parts))]

    # With nothing of the kind, the rest of the sentence still says where to look.
    weights, offset = chances * plausible if plausible.any() else layout.scores, None
    if speaker is not None:
        distances = building.distances(speaker)
        here = weights * (room_of == (number := int(distances.argmin())))
        if distances[number] < _HERE and here.max() >= _OF_THE_KIND * weights.max():
            room = rooms[number]
            weights, offset = here, (room.frame.to_room(speaker) - room.room.center)[:2]
    targets, share = shortlist.targets(weights, offset), 1.0
    if len(set(room_of[targets].tolist())) > 1:
        rows = shortlist.with_surroundings(targets)
        ranking = scorer.rank(layout.select(rows), parse, None, np.isin(rows, targets))
        ranked = rows[ranking.rows]
        # A door is one object, in whichever of its two rooms.
        ids = [item.id for item in building.objects_at(ranked)]
        is_there = (room_of[ranked] == room_of[ranked[0]]) | [own == ids[0] for own in ids]
        share = float(ranking.chances(False)[is_there].sum())
        targets = targets[room_of[targets] == room_of[ranked[0]]]
    return [Search(around(targets), share)]


def _with_anchors_next_door(building: Building, kinds: Kinds, parse: Parse) -> Building:
    """Lend a room that may hold the target the anchors that it lacks, through its doorways."""
    if not building.doorways:
        return building
    rooms, starts = list(building.rooms), building.room_of.searchsorted(range(len(building.rooms)))

    def by_room(name: str) -> list[Floats]:
        return np.split(kinds.chances(building.layout, name), starts[1:])

    targets = by_room(parse.target_name)
    for anchors in (by_room(name) for name in parse.describe().anchors if name not in STRUCTURE):
        best = [own.max(initial=0) for own in anchors]
        for here, there in (way for pair in building.doorways for way in (pair, pair[::-1])):
            if (
                best[here] < _OF_THE_KIND * best[there]
                and targets[here].max(initial=0) >= PLAUSIBLE
            ):
                room, other = rooms[here], building.rooms[there]
                is_anchor = anchors[there] > np.maximum(targets[there], _OF_THE_KIND * best[there])
                held = {item.id for item in room.objects}
                lent = (other.objects[row] for row in np.flatnonzero(is_anchor))
                guests = (room.frame.adopt(o, other.frame) for o in lent if o.id not in held)
                rooms[here] = replace(room, objects=(*room.objects, *guests))
    return building if tuple(rooms) == building.rooms else replace(building, rooms=tuple(rooms))
