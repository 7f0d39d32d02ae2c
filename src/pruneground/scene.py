"""A prepared scan with its three stages: the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pruneground.answers import exports
from pruneground.answers.result import Match, Pruned, Result
from pruneground.answers.spots import answer_with_spot
from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.options import FrameOptions, only, without
from pruneground.formats.in_memory import is_geometry, scan_of
from pruneground.formats.objects_json import objects_from
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import SMALLEST_SIDE, Region
from pruneground.geometry.scan import Scan
from pruneground.language.description import Parse
from pruneground.language.dialogue import MOST_EARLIER, continued
from pruneground.perception.boxes import prepare_objects
from pruneground.perception.detection.detector import Detector
from pruneground.perception.live.live_map import LiveMap
from pruneground.perception.live.state import MapState
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.perception.second_look import with_seen
from pruneground.stages.asking import Asking, asking
from pruneground.stages.doubts import doubtful_places
from pruneground.stages.named import NamedStages
from pruneground.stages.options import (
    OpenOptions,
    SceneOptions,
    settled,
)
from pruneground.stages.protocols import Pruner, Query
from pruneground.stages.search import Search
from pruneground.stages.widening import holding, widened

if TYPE_CHECKING:
    from PIL.Image import Image


class Scene(LiveMap):
    """A scan that answers sentences. Make one with `load`, or one of the `from_` methods.

    Its keywords are those of `SceneOptions`. A stage may be your own object, and `pruner` and
    `reformulator` may be None.
    """

    def __init__(
        self, prepared: Building | PreparedScan | MapState, **options: Unpack[SceneOptions]
    ) -> None:
        self._options = settled(options)
        prepared = Building((prepared,)) if isinstance(prepared, PreparedScan) else prepared
        state = prepared if isinstance(prepared, MapState) else MapState(prepared)
        super().__init__(state, Models.at(self._options["models"]))
        named = NamedStages(self._options)
        self._scorer, self.pruner = named.scorer, named.pruner()
        self.reformulator, self.grounder = named.reformulator(), named.grounder()
        self._renamed, self._looks = named.renamed(), named.second_looks
        self._lone_pruner = named.lone_pruner()
        self._match = partial(Match.of, robot_radius=self._options["robot_radius"])

    @classmethod
    def empty(cls, **options: Unpack[OpenOptions]) -> Scene:
        """Start a map for `add_frame` and `add_scan`. `up` is that of their poses' frame."""
        return cls(MapState.empty(only(FrameOptions, options)), **without(FrameOptions, options))

    @classmethod
    def from_points(
        cls,
        xyz: ArrayLike | Any,
        rgb: ArrayLike | None = None,
        *,
        faces: ArrayLike | None = None,
        detector: Detector | None = None,
        **options: Unpack[OpenOptions],
    ) -> Scene:
        """Prepare (N, 3) points, or a `Scan` or an object of trimesh or Open3D.

        Colours run to 255, or to 1 as floats.
        """
        from pruneground.perception.preparing import prepare_scan

        scan = scan_of(xyz) if is_geometry(xyz) else Scan.from_arrays(xyz, rgb, faces)
        frame, models = only(FrameOptions, options), Models.at(options.get("models"))
        building = prepare_scan(scan, models, detector=detector, **frame)
        return cls(MapState(building, options=frame), **without(FrameOptions, options))

    @classmethod
    def from_rgbd(
        cls,
        rgb: ArrayLike | None,
        depth: ArrayLike,
        intrinsics: ArrayLike,
        *,
        depth_scale: float | None = None,
        detector: Detector | None = None,
        **options: Unpack[OpenOptions],
    ) -> Scene:
        """Prepare one frame. Answers are in metres, with x right, y down and z forward.

        Args:
            rgb: (H, W, 3) colours, or None.
            depth: (H, W) distances along z; 0 where there is none.
            intrinsics: fx, fy, cx and cy, or the camera matrix.
            depth_scale: The depth's units in a metre. By default whole numbers are millimetres.
            detector: Your own detector.
            **options: As for `load`.
        """
        from pruneground.formats.rgbd import intrinsics_from, one_frame

        frame = one_frame(rgb, depth, intrinsics_from(intrinsics), depth_scale)
        return cls.from_points(frame, detector=detector, **options)

    @classmethod
    def from_objects(
        cls, objects: Iterable[Mapping[str, Any] | SceneObject], **options: Unpack[OpenOptions]
    ) -> Scene:
        """Use your own detector's boxes, given like the entries of `objects.json`."""
        frame, models = only(FrameOptions, options), Models.at(options.get("models"))
        building = prepare_objects(objects_from(objects), models, **frame)
        return cls(building, **without(FrameOptions, options))

    @property
    def prepared(self) -> PreparedScan:
        """The room as the stages see it. Of several, it is the largest."""
        return self.building.rooms[0]

    @property
    def objects(self) -> tuple[Match, ...]:
        """The objects in the scene. A match may also be a fainter candidate, not listed here."""
        return _distinct(
            self._match(item, room)
            for room in self.building.rooms
            for item in room.objects
            if item.is_listed
        )

    def ground(
        self,
        sentence: str,
        *,
        viewpoint: Sequence[float] | None = None,
        after: Result | Sequence[str] | None = None,
    ) -> Result:
        """Find the object that a sentence means.

        Args:
            sentence: Free-form English.
            viewpoint: The speaker's x, y, z in the file's frame, and optionally their heading in
                degrees anticlockwise from +x. Without one they face the middle of the room.
            after: The answer that "the other one" or "it" refers to; or the sentences so far.
        """
        parse, earlier = self._read(building := self.building, sentence, viewpoint, after)
        wanted = [parse, parse.destination] if parse.destination else [parse]
        wanted = wanted[-1:] if parse.is_in_hand else wanted
        answers = [self._answer(building, own, viewpoint, earlier, len(wanted)) for own in wanted]
        result, destination = answers[0], answers[-1] if parse.destination else None
        follows = (*earlier.follows, earlier.query)[-MOST_EARLIER:] if earlier else ()
        return replace(result, destination=destination, follows=follows)

    def _read(
        self,
        building: Building,
        sentence: str,
        viewpoint: Sequence[float] | None,
        after: Result | Sequence[str] | None,
    ) -> tuple[Parse, Result | None]:
        earlier = after if isinstance(after, Result) else None
        said = [after] if isinstance(after, str) else after if isinstance(after, Sequence) else []
        if len(said) > MOST_EARLIER:
            raise InputError(f"a sentence can follow at most {MOST_EARLIER} others")
        for text in said:
            earlier = self.ground(text, viewpoint=viewpoint, after=earlier)
        parse = self._scorer.parser.parse(sentence, building.layout.names)
        if earlier is not None:
            parse = continued(parse, earlier.parse, earlier.meant[0].id if earlier.meant else None)
        return parse, earlier

    def _answer(
        self,
        building: Building,
        parse: Parse,
        viewpoint: Sequence[float] | None,
        earlier: Result | None,
        parts: int,
    ) -> Result:
        if parse.spot and building.point_count:
            parts *= len(parse.spot.anchors)
            anchors = [
                self._answer(building, own, viewpoint, earlier, parts) for own in parse.spot.anchors
            ]
            return answer_with_spot(parse, anchors)
        if why := parse.why_nothing_is_meant():
            room, ignored = (
                building.rooms[0],
                (*parse.ignored, *(words for _, words in parse.steps)),
            )
            whole = room.frame.box_to_file(Region.whole(room.room))
            facts = (), parse.describe(), False, room, parse, ignored
            return Result(parse.text, False, whole, room.frame, (*building.notes, why), *facts)
        asked = self._asking(building, parse, viewpoint, earlier)
        asked = asked._replace(parts=parts * len(searches := asked.searches()))
        results = [self._ground(asked, search) for search in searches]
        found = [result for result in results if result.found] or results[:1]
        if len(found) == 1:
            return found[0]
        best = max(found, key=lambda result: result.matches[0].score)
        matches = sorted((m for result in found for m in result.matches), key=lambda m: -m.score)
        return replace(best, matches=_distinct(matches)[: parse.number], region=_around(found))

    def _ground(self, asked: Asking, search: Search) -> Result:
        scan, query = asked.in_room(search.room)
        region = self._region(self.pruner, scan, query)
        pruned = None if self.pruner is None else region
        if self._looks and (places := doubtful_places(scan, query, pruned)):
            closer, home = search.room, asked.building.rooms[scan.number]
            for place in places:
                closer = with_seen(closer, self._looks.at(home, place))
            scan, query = asked._replace(notes=query.notes).in_room(closer)
        if self.reformulator is None:
            description = query.parse.describe()
        else:
            description = self.reformulator.reformulate(scan, query, region)
        choices = self.grounder.ground(scan, query, region, description)
        region = holding(region, scan, [c.item.box for c in choices[:1] if c.plausible])
        return Result(
            **vars(_pruned(scan, query, region, bool(choices) and choices[0].plausible)),
            matches=tuple(
                self._match(c.item, scan, c.score * search.share, c.anchors, c.label)
                for c in choices
            ),
            description=description,
            wants_all=query.parse.wants_all,
            room=scan,
            parse=query.parse,
            ignored=tuple(dict.fromkeys(word for words in query.ignored for word in words.split())),
        )

    def prune(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Region:
        """Return the region that a sentence is about, in the file's frame."""
        return self.pruning(sentence, viewpoint=viewpoint).region

    def pruning(
        self,
        sentence: str,
        *,
        viewpoint: Sequence[float] | None = None,
        after: Result | Sequence[str] | None = None,
    ) -> Pruned:
        """Like `prune`, with whether the region holds a plausible target, and the notes."""
        each, building = [], self.building
        parse, earlier = self._read(building, sentence, viewpoint, after)
        if parse.destination and parse.is_in_hand:
            parse = parse.destination
        if parse.spot and building.point_count:
            spot = self._answer(building, parse, viewpoint, earlier, 1)
            return Pruned(spot.query, spot.found, spot.region, spot.frame, spot.notes)
        asked = self._asking(building, parse, viewpoint, earlier)
        for scan, query in (asked.in_room(search.room) for search in asked.searches()):
            found = bool(query.plausible.any()) and not parse.why_nothing_is_meant()
            region = self._region(self._lone_pruner or self.pruner, scan, query)
            each.append(_pruned(scan, query, region, found))
        return each[0] if len(each) == 1 else replace(each[0], region=_around(each))

    def crop(self, region: Region) -> Scan:
        """Return the input's points in a region, with all their fields, in the file's frame.

        If the input is a mesh too coarse for its corners to stand for it, samples of its faces
        follow them.
        """
        points = self._file_points()
        rows = region.rows_within(points.xyz, self._tolerance)
        if points.source_rows is not None and (is_own := points.source_rows >= 0).mean() >= 0.5:
            rows = rows[is_own[rows]]
        return points.select(rows)

    def points_of(self, *matches: Match) -> Scan:
        """Return the points of these objects, in the file's frame."""
        # A match from before an update refers to the points of its own time.
        points = self._file_points(*(match.scan for match in matches[:1]))
        own = np.zeros(len(points), bool)
        for match in matches:
            rows = match.item.rows if match.scan.file_points is points else None
            own[match.box.rows_within(points.xyz, self._tolerance) if rows is None else rows] = True
        return points.select(own)

    def picture(self, result: Result) -> Image:
        """Draw the room from above with the region, beside a close view of the match."""
        from pruneground.answers.pictures.answer import draw_answer

        return draw_answer(result.room, result)

    def plan(self, matches: Sequence[Match] | None = None) -> Image:
        """Draw each room from above, and label its objects, or only these."""
        from pruneground.answers.pictures.inventory import draw_plan

        return draw_plan(self.building, self.objects if matches is None else matches)

    def graph(self, matches: Sequence[Match] | None = None) -> dict[str, Any]:
        """Return the rooms, the objects or only these, and their relations, as JSON values."""
        return exports.graph(self.building, self.objects if matches is None else matches)

    def glb(self, matches: Sequence[Match] | None = None) -> bytes:
        """Return a GLB file with a named box for each object, or for only these."""
        return exports.boxes_as_glb(self.objects if matches is None else matches)

    def pipeline_picture(self, result: Result) -> Image:
        """Draw each stage on one page: what a VLM is shown, the region, the rewrite, the answer."""
        from pruneground.answers.pictures.pipeline import draw_pipeline

        return draw_pipeline(result.room, result, self._options)

    def _asking(
        self,
        building: Building,
        parse: Parse,
        speaker: Sequence[float] | None,
        earlier: Result | None,
    ) -> Asking:
        if earlier and earlier.meant:  # which a second look may have found
            building = building.with_object(earlier.meant[0].item, earlier.room)
        speaker = self._options["viewpoint"] if speaker is None else speaker
        return asking(building, self._scorer, parse, speaker, self._renamed)

    def _region(self, pruner: Pruner | None, scan: PreparedScan, query: Query) -> Region:
        if pruner is None:
            return Region.whole(scan.room)
        region = pruner.prune(scan, query)
        if not self._options["safeguards"]:
            smallest = min(*region.size[:2], SMALLEST_SIDE)
            return Region.over(region.low, region.high, scan.room, smallest)
        return widened(Region.over(region.low, region.high, scan.room), scan, query)

    @property
    def _tolerance(self) -> float:
        """A micrometre in the file's unit, by which a point on a box's face is inside it."""
        return 1e-6 / self.prepared.frame.metres_per_unit

    def _file_points(self, room: PreparedScan | None = None) -> Scan:
        if (points := (room or self.prepared).file_points) is None:
            raise InputError("a list of objects has no points; give it together with its scan")
        return points

    def _seen_closely(self) -> Iterator[tuple[PreparedScan, SceneObject]]:
        if looks := self._looks:
            yield from (
                (room, own) for room in self.last_building.rooms for own in looks.found(room)
            )


def _pruned(scan: PreparedScan, query: Query, region: Region, found: bool) -> Pruned:
    return Pruned(query.text, found, scan.frame.box_to_file(region), scan.frame, tuple(query.notes))


def _around(answers: Sequence[Pruned]) -> Region:
    """Return one region around those of several rooms."""
    corners = np.concatenate([answer.region.corners() for answer in answers])
    return Region(**vars(Box.along(answers[0].region.rotation, corners)))


def _distinct(matches: Iterable[Match]) -> tuple[Match, ...]:
    """Keep the first of each id, since two rooms may share an object."""
    first: dict[int | str, Match] = {}
    for match in matches:
        first.setdefault(match.id, match)
    return tuple(first.values())
