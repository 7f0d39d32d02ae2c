"""Pruning in a building: choose the room, before any stage looks at one.

The scorer ranks a shortlist, so a sentence costs about the same however many rooms there are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.language import areas
from pruneground.language.description import Mention, Parse
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.language.storeys import storey_meant
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.stages.builtin.scorer import Scorer

_OF_THE_KIND = 0.3  # of the best chance
_HERE = 1.0  # metres from a room, within which the speaker is in it
_STOREY = 1.5  # metres between floors, at the least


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
    building = _with_anchors_next_door(
        _with_areas(building, scorer.parser.kinds, parse), scorer.parser.kinds, parse
    )
    if len(rooms := building.rooms) == 1:
        return [Search(rooms[0])]
    room_of, is_on_storey = building.room_of, on_storey(building, parse.storey)
    allowed = np.ones(len(room_of), bool) if is_on_storey is None else is_on_storey[room_of]
    chances = scorer.parser.kinds.chances(building.layout, parse.target) * allowed
    is_likely = chances >= max(_OF_THE_KIND * float(chances.max()), PLAUSIBLE)
    numbers = np.unique(room_of[is_likely]).tolist()
    if parse.wants_all and numbers:
        return [Search(rooms[number]) for number in numbers]
    if speaker is not None and not parse.room:
        distances = building.distances(speaker)
        if distances.min() < _HERE and distances.argmin() in numbers:
            return [Search(rooms[distances.argmin()])]
    if len(numbers) == 1:
        return [Search(rooms[numbers[0]])]
    ranking = scorer.rank(building, parse, None, allowed)
    # A door is one object, in whichever of its two rooms.
    ids, best = [item.id for item in building.objects_at(ranking.rows)], room_of[ranking.rows[0]]
    is_there = (room_of[ranking.rows] == best) | [own == ids[0] for own in ids]
    weights = ranking.scores + 1e-9
    return [Search(rooms[best], float(weights[is_there].sum() / weights.sum()))]


def on_storey(building: Building, phrase: str) -> Mask | None:
    """Mark the rooms on the floor that a phrase means, unless the scan has no such floor."""
    if not phrase:
        return None
    heights = np.array(
        [building.rooms[0].frame.to_room(room.frame.origin)[2] for room in building.rooms]
    )
    ordered = np.sort(heights)
    storeys = ordered[1:][np.diff(ordered) > _STOREY].searchsorted(heights, "right")
    meant = storey_meant(phrase, int(storeys.max()) + 1)
    return None if meant is None else storeys == meant


def _with_areas(building: Building, kinds: Kinds, parse: Parse) -> Building:
    """If a room itself is meant, add it as an object: a whole one, or part of an open plan."""
    kind = areas.kind_of_room(name := parse.target_name)
    if (
        kind is None
        or kinds.chances(building.layout, name).max(initial=0) >= PLAUSIBLE
        or kinds.lexicon.share(name) > 1e-3
    ):
        return building
    rooms = []
    for room in building.rooms:
        layout, column = room.layout, areas.KINDS.index(kind)
        things = np.flatnonzero([o.is_listed and o.label not in STRUCTURE for o in room.objects])
        votes = areas.votes(layout, layout.centers[things])
        is_in = (votes.argmax(axis=1) == column) & (votes[:, column] >= areas.CLEAR)
        if is_in.any():
            corners = np.r_[layout.low[things[is_in]], layout.high[things[is_in]]]
            box = room.room if is_in.mean() > 0.8 else Box.around(corners)
            area = SceneObject(
                f"{kind} {room.number}", name, box, min(float(votes[:, column].max()), 1)
            )
            room = replace(room, objects=(*room.objects, area))
        rooms.append(room)
    return replace(building, rooms=tuple(rooms))


def _with_anchors_next_door(building: Building, kinds: Kinds, parse: Parse) -> Building:
    """Lend a room that may hold the target the anchors that it lacks, through its doorways."""
    if not building.doorways:
        return building
    rooms, starts = list(building.rooms), building.room_of.searchsorted(range(len(building.rooms)))

    def by_room(name: Mention | str) -> list[Floats]:
        return np.split(kinds.chances(building.layout, name), starts[1:])

    targets = by_room(parse.target)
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
