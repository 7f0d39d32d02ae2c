"""From a sentence to the stages' queries: who speaks where, and in which rooms to look."""

from collections.abc import Callable, Sequence

import numpy as np

from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.areas import kind_of_room
from pruneground.language.description import SPEAKER_NAME, Parse
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.protocols import Query
from pruneground.stages.search import Search, on_storey, searches
from pruneground.stages.standpoint import standpoint

_MOST_ROOMS = 8  # in which the speaker is looked for

type Renamed = Callable[[PreparedScan, Parse], PreparedScan]


def queries(
    building: Building,
    scorer: Scorer,
    parse: Parse,
    speaker: Sequence[float] | None,
    renamed: Renamed | None = None,
) -> list[tuple[Search, Query]]:
    """Return the rooms to search, each with the sentence as it is asked there.

    `renamed` may correct the names of a room's objects first.
    """
    notes = [*building.notes, *(f'Read "{a}" as "{b}".' for a, b in parse.corrections)]
    ignored = [words for _, words in parse.steps] if not parse.passed_over else []
    if parse.storey and on_storey(building, parse.storey) is None:
        ignored.append(parse.storey)
    if parse.room and kind_of_room(parse.room) is None:
        ignored.append(parse.room)
    if parse.stance and any(mention.name == SPEAKER_NAME for mention in parse.mentions):
        if stated := _stated_place(building, scorer, parse):
            speaker = stated
            notes.append("You are taken to stand where the sentence says.")
        else:
            ignored += [mention.typed for mention in parse.stance]
    position = None if speaker is None else building.position_of(speaker)
    if speaker is not None and len(speaker) == 3:
        notes.append("With no heading given, you are taken to face the middle of the room.")
    if len(building.rooms) > 1 and not parse.wants_all:
        notes.append(f"The likeliest of {len(building.rooms)} rooms was searched.")

    def asked_in(room: PreparedScan) -> Query:
        viewpoint = Viewpoint.of_camera(room.frame) if building.is_one_view else None
        if speaker is not None:
            viewpoint = Viewpoint.in_room(speaker, room.frame, room.room)
        query = scorer.query(room, parse, viewpoint, list(notes))
        query.ignored.extend(ignored)
        return query

    found = searches(building, scorer, parse, position)
    if renamed:
        found = [own._replace(room=renamed(own.room, parse)) for own in found]
    return [(search, asked_in(search.room)) for search in found]


def _stated_place(building: Building, scorer: Scorer, parse: Parse) -> list[float] | None:
    """Return where the speaker says that they are, as a caller would give it."""
    kinds, held = scorer.parser.kinds, np.zeros((len(building.rooms), len(parse.stance) + 1))
    for column, thing in zip(held.T, (parse.target, *parse.stance), strict=True):
        np.maximum.at(column, building.room_of, kinds.chances(building.layout, thing))
    rooms = (building.rooms[number] for number in np.argsort(-held.sum(axis=1))[:_MOST_ROOMS])
    found = [(own, room) for room in rooms if (own := standpoint(room.layout, parse.stance, kinds))]
    if not found:
        return None
    (viewpoint, _), room = max(
        found, key=lambda own: own[0][1] + np.log(held[own[1].number, 0] + 0.1)
    )
    return viewpoint.in_file(room.frame)
