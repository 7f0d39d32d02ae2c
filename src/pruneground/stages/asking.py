"""From a sentence to the stages' queries: who speaks where, and in which rooms to look."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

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


class Asking(NamedTuple):
    """A sentence with its speaker. `renamed` may correct the names of a room's objects first."""

    building: Building
    scorer: Scorer
    parse: Parse
    speaker: Sequence[float] | None
    notes: Sequence[str]
    ignored: Sequence[str]
    renamed: Renamed | None
    parts: int = 1

    def searches(self) -> list[Search]:
        position = None if self.speaker is None else self.building.position_of(self.speaker)
        return searches(self.building, self.scorer, self.parse, position)

    def in_room(self, room: PreparedScan) -> tuple[PreparedScan, Query]:
        """Return a room as the stages are to see it, and the sentence as it is asked there."""
        room = self.renamed(room, self.parse) if self.renamed else room
        viewpoint = Viewpoint.of_camera(room.frame) if self.building.is_one_view else None
        if self.speaker is not None:
            viewpoint = Viewpoint.in_room(self.speaker, room.frame, room.room)
        query = self.scorer.query(room, self.parse, viewpoint, list(self.notes))
        query.ignored.extend(self.ignored)
        return room, replace(query, parts=self.parts)


def asking(
    building: Building,
    scorer: Scorer,
    parse: Parse,
    speaker: Sequence[float] | None,
    renamed: Renamed | None,
) -> Asking:
    """Place the speaker, and note what cannot be honoured in any room."""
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
    if speaker is not None and len(speaker) == 3:
        notes.append("With no heading given, you are taken to face the middle of the room.")
    if len(building.rooms) > 1 and not parse.wants_all:
        notes.append(f"The likeliest of {len(building.rooms)} rooms was searched.")
    return Asking(building, scorer, parse, speaker, notes, ignored, renamed)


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
