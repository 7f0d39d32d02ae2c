"""Find the objects of a surveyed scan with the built-in detector, tile by tile."""

from dataclasses import replace

from pruneground.base.progress import silent
from pruneground.base.threads import in_parallel
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.seams import Sighting, merged
from pruneground.perception.survey import Survey

_LEAST_OWN = 0.2  # of an object's points
_AT_THE_EDGE = 0.9
_POINTS_AT_ONCE = 4_000_000  # so that more cores do not take more memory


def detect(survey: Survey, points: Scan, detector: BuiltinDetector) -> list[list[SceneObject]]:
    """Return each room's objects in its frame. Their ids are unique in the scan."""
    rooms = survey.rooms
    jobs = [(number, tile) for number, room in enumerate(rooms) for tile in room.tiles]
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
        return [[sighting.item for sighting in look(0)]]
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
