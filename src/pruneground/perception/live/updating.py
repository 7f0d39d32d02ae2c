"""Bring a building up to date with its voxels, and perceive only what changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pruneground.base.models import Models
from pruneground.base.options import FrameOptions
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Ints, Mask, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.floor import Floor
from pruneground.geometry.frame import Frame, axes_around
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Declared, Scan
from pruneground.perception.alignment.overrides import up_from
from pruneground.perception.alignment.walls import squared
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.naming import believed
from pruneground.perception.levelling import find_frame
from pruneground.perception.live.identities import Identities, Trace
from pruneground.perception.live.pairing import SAME, is_a_thing, overlaps, paired, succession
from pruneground.perception.live.windows import Changes, looked_again, windows
from pruneground.perception.prepared import Building, Points, PreparedScan
from pruneground.perception.preparing import building_of, with_file_boxes
from pruneground.perception.survey import Survey
from pruneground.perception.tiling import detect

_FEWEST_POINTS = 300
_WALL = 0.2  # metres beyond a room's box that still belong to it
_GROWTH = 500  # changed voxels outside every room, from which the rooms are drawn anew
_MOST_AREA, _MOST_SHARE = 40, 0.9  # of windows: square metres, and of their room's floor
_GONE = 0.5  # of its points
_WHOLE = 0.5  # the score from which a thing counts, even with its name in doubt
_POORER_SIGHTING = 0.25  # its weight
_SAME_UP = 0.996  # a cosine


@dataclass(frozen=True)
class Update:
    """One step from a building to the next.

    Attributes:
        points: All of them as they are now: those that were `kept`, and then the new ones.
        kept: Marks the earlier points that remain.
        cleared: Marks those that were seen through. The rest gave way to better ones.
        changes: In the map's frame.
        corrected: The ids of the objects that stay as long as their points do.
        is_stale: Whether everything is to be detected anew.
    """

    before: Building
    points: Scan
    kept: Mask
    cleared: Mask
    changes: Changes
    identities: Identities
    corrected: Collection[int | str]
    models: Models
    options: FrameOptions
    is_stale: bool

    def building(self) -> Building:
        row_of = np.cumsum(self.kept, dtype=np.int32) - 1
        rooms = [self._carried(room, row_of) for room in self.before.rooms]
        is_outside = ~np.any([self._near(room) for room in rooms], axis=0)
        places = [windows(room, self._changes_in(room)) for room in rooms]
        has_grown = self.changes.counts[is_outside].sum() > _GROWTH or not rooms[0].objects
        is_much = has_grown or self.is_stale or any(map(_is_much, rooms, places))
        if is_much and len(self.points) >= _FEWEST_POINTS:
            building = self._surveyed(rooms)
        else:
            revised = tuple(map(self._in_windows, rooms, places))
            building = replace(self.before, rooms=revised, point_count=len(self.points))
        return replace(building, rooms=self._reunited(building.rooms), is_one_view=False)

    def _carried(self, room: PreparedScan, row_of: Ints) -> PreparedScan:
        """Return a room with the new rows of its objects, less those whose points are gone."""
        objects = []
        for item in room.objects:
            if item.rows is None:
                objects.append(item)
                continue
            rows = item.rows[self.kept[item.rows]]
            is_gone = len(rows) < len(item.rows) and self.cleared[item.rows].mean() > _GONE
            if is_gone or not len(rows):
                self._miss(item)
            else:
                objects.append(replace(item, rows=row_of[rows]))
        floor = None if self._near(room).any() else room.source.known_floor
        source = self._source(room.frame, room.room, floor)
        return replace(room, objects=tuple(objects), source=source)

    def _surveyed(self, carried: Sequence[PreparedScan]) -> Building:
        """Draw the rooms anew. Those that changed little keep their objects."""
        level, notes = self._level()
        divided = not self.options.get("one_room")
        survey = Survey(self.points, squared(level, self.points.xyz), divided=divided)
        members: list[dict[int | str, SceneObject]] = [{} for _ in survey.rooms]
        for old in carried:
            # A door is in two rooms, so each takes it from its own side.
            inward = np.sign(old.room.center - old.layout.centers) * [_WALL, _WALL, 0]
            homes = survey.room_at(old.frame.to_file(old.layout.centers + inward))
            for item, home in zip(old.objects, homes, strict=True):
                members[home][item.id] = survey.rooms[home].frame.adopt(item, old.frame)
        rooms = [
            PreparedScan(own.frame, own.box, (*objects.values(),), self._source(own.frame, own.box))
            for own, objects in zip(survey.rooms, members, strict=True)
        ]
        places = [windows(room, self._changes_in(room)) for room in rooms]
        is_stale = self.is_stale or level.up @ carried[0].frame.up < _SAME_UP
        whole = [
            n
            for n, room in enumerate(rooms)
            if is_stale or not room.objects or _is_much(room, places[n])
        ]
        found = detect(survey, self.points, BuiltinDetector(self.models), whole) if whole else []
        given: dict[int | str, int | str] = {}
        for n, room in enumerate(rooms):
            if n in whole:
                seen = [item for item in room.objects if item.rows is not None]
                new = with_file_boxes(found[n], self.points)
                room = self._exchanged(room, seen, new, given)
            else:
                room = self._in_windows(room, places[n])
            rooms[n] = replace(room, is_as_detected=all(o.rows is not None for o in room.objects))
        return building_of(rooms, survey, [*notes, *survey.notes], len(self.points))

    def _level(self) -> tuple[Frame, tuple[str, ...]]:
        if (up := self.options.get("up")) is None:
            hint = Declared(tuple(self.before.rooms[0].frame.up.tolist()))
            return find_frame(self.points, hint, self.models, unit=self._unit)
        return Frame(np.zeros(3), axes_around(up_from(up)), self._unit), ()

    def _in_windows(self, room: PreparedScan, places: Sequence[Box]) -> PreparedScan:
        changes = self._changes_in(room)
        looks = in_parallel(lambda own: looked_again(room, own, changes, self.models), places)
        old = [*dict.fromkeys(item for affected, _ in looks for item in affected)]
        new: list[SceneObject] = []
        for _, found in looks:  # windows may overlap
            is_repeat = (overlaps(found, new) > 2 * SAME).any(axis=1)
            new += [replace(o, id=len(new) + n) for n, o in enumerate(np.array(found)[~is_repeat])]
        return self._exchanged(room, old, new, {}) if places else room

    def _exchanged(
        self,
        room: PreparedScan,
        old: Sequence[SceneObject],
        new: Sequence[SceneObject],
        given: dict[int | str, int | str],
    ) -> PreparedScan:
        """Put new objects in place of old. `given` has the ids that other rooms gave to some."""
        followed, shared, new = set(), succession(old, new), list(new)
        for one, other in paired(old, new, shared, self.corrected):
            if new[other].id in given or old[one].id not in given.values():
                given.setdefault(new[other].id, old[one].id)
            if given.get(new[other].id) == old[one].id:
                followed.add(old[one])
                # One poorer sighting should not strike a known thing off the list.
                if is_a_thing(old[one]) and not (self.is_stale or new[other].is_listed):
                    new[other] = believed(new[other], old[one], new[other], _POORER_SIGHTING)
        for item in (item for item in new if item.id not in given):
            given[item.id] = self.identities.fresh()
            if self._has_arrived(item):
                self.identities.arrived.append(given[item.id])
        # What was clear, and still has its points, is not given up for one failure to detect it.
        is_covered = (shared * [item.is_listed for item in new] > SAME).any(axis=1)
        dropped = followed | {
            item
            for item, covered in zip(old, is_covered, strict=True)
            if item.id not in self.corrected and (covered or self.is_stale or not is_a_thing(item))
        }
        objects = [item for item in room.objects if item not in dropped]
        return replace(room, objects=(*objects, *(replace(o, id=given[o.id]) for o in new)))

    def _has_arrived(self, item: SceneObject) -> bool:
        assert item.rows is not None
        xyz, before = self.points.xyz[spread_sample(item.rows, 200)], self.before
        room = before.rooms[before.distances(xyz.mean(axis=0)).argmin()]
        floor = room.source.floor if room.objects and item.score > SAME else None
        return bool(floor and floor.was_empty(room.frame.to_room(xyz)).mean() > 0.5)

    def _reunited(self, rooms: Sequence[PreparedScan]) -> tuple[PreparedScan, ...]:
        waiting = {*self.identities.arrived, *(own.id for own in self.identities.missing)}
        things = (item for room in rooms for item in room.objects if item.id in waiting)
        present = [Trace.of(o, self._unit) for o in things if is_a_thing(o) or o.score > _WHOLE]
        earlier = self.identities.reunited(present, self.corrected)
        return tuple(
            replace(
                room,
                objects=tuple(
                    replace(o, id=earlier[o.id]) if o.id in earlier else o for o in room.objects
                ),
            )
            for room in rooms
        )

    def _miss(self, item: SceneObject) -> None:
        is_known = any(own.id == item.id for own in self.identities.missing)
        if (is_a_thing(item) or item.id in self.corrected) and not is_known:
            self.identities.missing.append(Trace.of(item, self._unit))

    def _near(self, room: PreparedScan) -> Mask:
        return room.room.contains(room.frame.to_room(self.changes.xyz), _WALL)

    def _changes_in(self, room: PreparedScan) -> Changes:
        near = self._near(room)
        return Changes(room.frame.to_room(self.changes.xyz[near]), self.changes.counts[near])

    def _source(self, frame: Frame, room: Box, floor: Floor | None = None) -> Points:
        points = self.points  # so that the room does not keep the building before it alive
        return Points(lambda: points, frame, room, floor)

    @property
    def _unit(self) -> float:
        return self.before.rooms[0].frame.metres_per_unit


def _is_much(room: PreparedScan, places: Sequence[Box]) -> bool:
    areas = [np.minimum(own.size, room.room.size)[:2].prod() for own in places]
    return bool(
        max(areas, default=0) > _MOST_AREA or sum(areas) > _MOST_SHARE * room.room.size[:2].prod()
    )
