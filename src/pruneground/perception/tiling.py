"""Run the built-in networks on a surveyed scan, tile by tile."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from pruneground.base.models import Models
from pruneground.base.progress import silent
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.judging import GIVEN, Reading
from pruneground.perception.seams import Sighting, merged
from pruneground.perception.survey import Room, Survey

_LEAST_OWN = 0.2  # of an object's points
_AT_THE_EDGE = 0.9
_FEWEST_POINTS, _BOXES_AT_ONCE = 10, 200
_POINTS_AT_ONCE = 4_000_000  # so that more cores do not take more memory


def detect(
    survey: Survey, points: Scan, detector: BuiltinDetector, only: Collection[int] | None = None
) -> list[list[SceneObject]]:
    """Return each room's objects in its frame, or `only` some rooms'. No two share an id."""
    rooms = survey.rooms
    wanted = range(len(rooms)) if only is None else only
    jobs = [(number, tile) for number in wanted for tile in rooms[number].tiles]
    each = detector if len(jobs) == 1 else replace(detector, progress=silent)

    def look(job: int) -> list[Sighting]:
        number, tile = jobs[job]
        detector.progress("Finding objects", 0.1 + 0.9 * job / len(jobs))
        piece, sightings = survey.piece(rooms[number], tile), []
        for item in each.detect(piece.points) if len(piece.points) else ():
            beyond = piece.beyond[item.rows]
            if (own := float((beyond == 0).mean())) >= _LEAST_OWN:
                whole = replace(item, rows=piece.rows[item.rows])
                sightings.append(
                    Sighting(whole, number, job, own, float(beyond.max()) > _AT_THE_EDGE)
                )
        return sightings

    if len(jobs) == 1:
        return [[own.item for own in look(0)] if n in wanted else [] for n in range(len(rooms))]
    threads = max(_POINTS_AT_ONCE * len(jobs) // len(points), 1)
    sightings = [seen for own in in_parallel(look, range(len(jobs)), threads) for seen in own]
    found: list[list[SceneObject]] = [[] for _ in rooms]
    for identifier, (best, seen_in) in enumerate(merged(sightings, len(points))):
        item, home = replace(best.item, id=identifier), rooms[best.room].frame
        if best.is_cut:
            item = replace(item, box=Box.upright_around(home.to_room(points.xyz[best.rows])))
        for number in seen_in:
            found[number].append(
                item if number == best.room else rooms[number].frame.adopt(item, home)
            )
    return found


def looks(
    survey: Survey, room: Room, objects: Sequence[SceneObject], models: Models
) -> dict[int | str, Floats]:
    """Return the judge's logits of labels for each box, from the tile with most of its points."""
    found: dict[int | str, Floats] = {}
    most = {item.id: _FEWEST_POINTS for item in objects}
    for tile in room.tiles if objects else ():
        points, shown = survey.piece(room, tile).points, []
        around = Box.around(points.xyz) if len(points) else room.box
        for item in objects:
            if (item.box.low <= around.high).all() and (item.box.high >= around.low).all():
                count = len(item.box.rows_within(points.xyz, 0.01))
                shown += [item] * (count > most[item.id])
                most[item.id] = max(count, most[item.id])
        if not shown:
            continue
        reading = Reading(points, models)
        for some in batched(shown, _BOXES_AT_ONCE):
            corners = np.array([[*item.box.low, *item.box.high] for item in some])
            logits = reading.of_boxes(corners, np.full(len(some), GIVEN)).labels
            found |= {item.id: own for item, own in zip(some, logits, strict=True)}
    return found
