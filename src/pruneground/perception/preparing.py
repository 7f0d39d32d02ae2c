"""Prepare points: clean them, find their frame and rooms, and find or place the objects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Unpack

from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.options import FrameOptions
from pruneground.base.progress import Progress, silent
from pruneground.formats.objects_json import ObjectList
from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.alignment.walls import squared
from pruneground.perception.boxes import room_of_boxes
from pruneground.perception.cleaning import cleaned, filled
from pruneground.perception.detection.builtin import BuiltinDetector
from pruneground.perception.detection.detector import Detector
from pruneground.perception.edits import edited
from pruneground.perception.levelling import find_frame
from pruneground.perception.prepared import Building, Points, PreparedScan
from pruneground.perception.survey import Survey
from pruneground.perception.tiling import detect, looks

_SHARED = ("door", "doorway", "wall", "window")  # by the rooms on either side
_WALL = 0.2  # metres


def prepare_scan(
    scan: Scan,
    models: Models,
    *,
    detector: Detector | None = None,
    listed: ObjectList | None = None,
    progress: Progress = silent,
    **options: Unpack[FrameOptions],
) -> Building:
    """Prepare a scan. `listed` are the user's own boxes, in the file's frame."""
    declared = scan.declared
    progress("Aligning", 0.05)
    scan, left_out = cleaned(scan)
    level, guessed = find_frame(scan, declared, models, **options)
    points = filled(scan, level.metres_per_unit)
    # The shadows in a single view would pass for the walls between rooms.
    divided = not (declared.is_one_view or options.get("one_room"))
    survey = Survey(points, squared(level, points.xyz), divided=divided)
    notes = [*declared.notes, *left_out, *guessed, *survey.notes]
    if listed is None and detector is None and declared.objects:
        listed = ObjectList(list(declared.objects))
        notes.append("The objects are the file's own named boxes.")

    if listed is not None:
        objects, reach = listed.objects(level.up), 0.5 / level.metres_per_unit
        notes += listed.notes
        if not any(Box.around(points.xyz).contains(o.box.center[None], reach) for o in objects):
            raise InputError("no object lies inside the scan; give both in the same frame")
        rooms = _placed(objects, Frame(), survey, points, models, given=True)
        if listed.is_own:
            rooms = edited(
                _detected(survey, points, BuiltinDetector(models, progress)), rooms, objects
            )
    elif detector is None or isinstance(detector, BuiltinDetector):
        rooms = _detected(survey, points, detector or BuiltinDetector(models, progress))
    else:
        found = detector.detect(survey.frame.scan_to_room(points))
        if len({item.id for item in found}) < len(found):
            raise InputError("the detector gave two objects the same id")
        rooms = _placed(found, survey.frame, survey, points, models, given=False)
    rooms = [
        replace(own, source=replace(own.source, known_floor=survey.floor(room)))
        for own, room in zip(rooms, survey.rooms, strict=True)
    ]
    return building_of(rooms, survey, notes, len(points), is_one_view=declared.is_one_view)


def building_of(
    rooms: Sequence[PreparedScan],
    survey: Survey,
    notes: Sequence[str],
    point_count: int,
    *,
    is_one_view: bool = False,
) -> Building:
    """Number a survey's rooms from the largest, and leave out those with nothing in them."""
    order = sorted(range(len(rooms)), key=lambda n: -rooms[n].room.size[:2].prod())
    order = [n for n in order if rooms[n].objects] or order[:1]
    place = {number: place for place, number in enumerate(order)}
    pairs = sorted({*survey.doorways(), *_sharing_a_door(rooms)})
    doorways = tuple((place[a], place[b]) for a, b in pairs if {a, b} <= place.keys())
    kept = tuple(replace(rooms[n], number=place[n]) for n in order)
    return Building(kept, tuple(notes), is_one_view, point_count, doorways)


def _sharing_a_door(rooms: Sequence[PreparedScan]) -> Iterator[tuple[int, int]]:
    """A floor plan's doorways are drawn as solid, but named."""
    sides = defaultdict(list)
    for number, room in enumerate(rooms):
        for item in (item for item in room.objects if item.label in ("door", "doorway")):
            sides[item.id].append(number)
    return (pair for numbers in sides.values() for pair in combinations(numbers, 2))


def _detected(survey: Survey, points: Scan, detector: BuiltinDetector) -> Sequence[PreparedScan]:
    return [
        PreparedScan(
            room.frame,
            room.box,
            with_file_boxes(objects, points),
            Points(lambda: points, room.frame, room.box),
            is_as_detected=True,
        )
        for room, objects in zip(survey.rooms, detect(survey, points, detector), strict=True)
    ]


def _placed(
    objects: Sequence[SceneObject],
    source: Frame,
    survey: Survey,
    points: Scan,
    models: Models,
    *,
    given: bool,
) -> Sequence[PreparedScan]:
    """Put objects that are in the frame `source` into the rooms that hold them."""
    members: list[list[SceneObject]] = [[] for _ in survey.rooms]
    for item in objects:
        box = survey.frame.adopt(item, source).box
        across = box.rotation[:, box.size[:2].argmin()] * _WALL * (item.label in _SHARED)
        sides = survey.frame.to_file(box.center + [[-1], [0], [1]] * across)
        for number in set(survey.room_at(sides).tolist()):
            members[number].append(item)
    return [
        room_of_boxes(
            with_file_boxes(own, points),
            source,
            room.frame,
            models,
            room.box,
            points,
            given,
            looks(survey, room, [room.frame.adopt(o, source) for o in own if not o.label], models),
        )
        for room, own in zip(survey.rooms, members, strict=True)
    ]


def with_file_boxes(objects: Sequence[SceneObject], points: Scan) -> tuple[SceneObject, ...]:
    return tuple(
        item if item.rows is None else replace(item, file_box=Box.around(points.xyz[item.rows]))
        for item in objects
    )
