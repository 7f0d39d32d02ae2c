"""A prepared scan with its three stages: the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pruneground.alignment.overrides import FrameOptions
from pruneground.caching import Cache
from pruneground.errors import InputError
from pruneground.formats.in_memory import is_geometry, scan_of
from pruneground.formats.objects_json import objects_from
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.models import Models
from pruneground.perception.detector import Detector
from pruneground.prepare.boxes import prepare_objects
from pruneground.prepare.prepared import Building, PreparedScan
from pruneground.result import Match, Pruned, Result
from pruneground.spatiallm import Precision
from pruneground.stages import Grounder, Pruner, Query, Reformulator
from pruneground.stages.named import NamedStages, StageName
from pruneground.stages.prune.rooms import Search, searches
from pruneground.stages.prune.widening import widened
from pruneground.stages.scoring.scorer import Scorer
from pruneground.vlm.settings import VlmOptions, VlmSettings

if TYPE_CHECKING:
    from PIL.Image import Image


class SceneOptions(VlmOptions, total=False):
    """The keywords of `Scene`, which every way of making one accepts."""

    pruner: Pruner | StageName | None
    reformulator: Reformulator | StageName | None
    grounder: Grounder | str | Path
    grounder_precision: Precision
    open_vocabulary: bool
    open_model: str | Path | None
    viewpoint: Sequence[float] | None
    models: str | Path | None
    safeguards: bool
    cache: bool | Path


class OpenOptions(SceneOptions, FrameOptions, total=False):
    """Those, and the keywords that override alignment."""


class Scene:
    """A scan that answers sentences. Make one with `load`, or one of the `from_` methods.

    Args:
        prepared: The scan and its objects.
        pruner: "builtin", "vlm", your own stage, or None to search the whole room. "auto" is the
            VLM if one is named.
        reformulator: The same choices. None passes the sentence on with nothing added.
        grounder: "builtin", your own stage, or a SpatialLM checkpoint's folder or name on the hub.
        grounder_precision: The numbers that such a checkpoint computes with.
        open_vocabulary: Whether the built-in grounder also knows things by sight, with SigLIP.
        open_model: A folder with your own copy of that model, in place of the hub's.
        viewpoint: Where the speaker stands unless a call says otherwise; see `ground`.
        models: A folder written by `pruneground train`, to use in place of the shipped models.
        safeguards: False runs the method as published: views are not brightened or cut open, and
            regions and rewrites are not checked against the objects.
        cache: Whether to keep work on disk and reuse it: a file's objects, and a VLM's replies.
            A folder keeps it there, apart from the usual cache.
        **vlm_options: The fields of `VlmSettings`.
    """

    def __init__(
        self,
        prepared: Building | PreparedScan,
        *,
        pruner: Pruner | StageName | None = "auto",
        reformulator: Reformulator | StageName | None = "auto",
        grounder: Grounder | str | Path = "builtin",
        grounder_precision: Precision = "float32",
        open_vocabulary: bool = False,
        open_model: str | Path | None = None,
        viewpoint: Sequence[float] | None = None,
        models: str | Path | None = None,
        safeguards: bool = True,
        cache: bool | Path = True,
        **vlm_options: Unpack[VlmOptions],
    ) -> None:
        self.building = prepared if isinstance(prepared, Building) else Building((prepared,))
        self._viewpoint, self._safeguards = viewpoint, safeguards
        self._scorer = Scorer(Models.at(models))
        self._vlm_settings = VlmSettings(**vlm_options)
        kept = Cache.chosen(cache)
        named = NamedStages(self._scorer, self._vlm_settings, safeguards, kept, open_vocabulary)
        self.pruner = named.pruner(pruner) if isinstance(pruner, str) else pruner
        self.reformulator = (
            named.reformulator(reformulator) if isinstance(reformulator, str) else reformulator
        )
        self.grounder = (
            named.grounder(str(grounder), grounder_precision)
            if isinstance(grounder, str | Path)
            else grounder
        )
        if open_vocabulary:
            self.grounder = named.sighted(self.grounder, Models.at(models), open_model)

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
        from pruneground.prepare.preparing import prepare_scan

        scan = scan_of(xyz) if is_geometry(xyz) else Scan.from_arrays(xyz, rgb, faces)
        frame, stages = parted(options)
        models = Models.at(options.get("models"))
        return cls(prepare_scan(scan, models, detector=detector, **frame), **stages)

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
        (frame, stages), models = parted(options), Models.at(options.get("models"))
        return cls(prepare_objects(objects_from(objects), models, **frame), **stages)

    @property
    def prepared(self) -> PreparedScan:
        """The room as the stages see it. Of several, it is the largest."""
        return self.building.rooms[0]

    @property
    def objects(self) -> tuple[Match, ...]:
        """The objects in the scene. A match may also be a fainter candidate, not listed here."""
        return _distinct(
            Match.of(item, room)
            for room in self.building.rooms
            for item in room.objects
            if item.is_listed
        )

    def ground(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Result:
        """Find the object that a sentence means.

        Args:
            sentence: Free-form English.
            viewpoint: The speaker's x, y, z in the file's frame, and optionally their heading in
                degrees anticlockwise from +x. Without one they face the middle of the room.
        """
        results = [self._ground(*asked) for asked in self._queries(sentence, viewpoint)]
        found = [result for result in results if result.found] or results[:1]
        if len(found) == 1:
            return found[0]
        best = max(found, key=lambda result: result.matches[0].score)
        matches = sorted((m for result in found for m in result.matches), key=lambda m: -m.score)
        return replace(best, matches=_distinct(matches), region=_around(found))

    def _ground(self, search: Search, query: Query) -> Result:
        scan = search.room
        region = self._region(scan, query)
        if self.reformulator is None:
            description = query.parse.describe()
        else:
            description = self.reformulator.reformulate(scan, query, region)
        choices = self.grounder.ground(scan, query, region, description)
        return Result(
            **vars(_pruned(scan, query, region, bool(choices) and choices[0].plausible)),
            matches=tuple(
                Match.of(c.item, scan, c.score * search.share, c.anchors, c.label) for c in choices
            ),
            description=description,
            wants_all=query.parse.wants_all,
            room=scan,
        )

    def prune(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Region:
        """Return the region that a sentence is about, in the file's frame."""
        return self.pruning(sentence, viewpoint=viewpoint).region

    def pruning(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Pruned:
        """Like `prune`, with whether the region holds a plausible target, and the notes."""
        each = []
        for (scan, _), query in self._queries(sentence, viewpoint):
            found = bool(self._scorer.plausible_targets(scan, query).any())
            each.append(_pruned(scan, query, self._region(scan, query), found))
        return each[0] if len(each) == 1 else replace(each[0], region=_around(each))

    def crop(self, region: Region) -> Scan:
        """Return the input's points in a region, with all their fields, in the file's frame.

        If the input is a mesh too coarse for its corners to stand for it, samples of its faces
        follow them.
        """
        points = self._file_points()
        rows = region.rows_within(points.xyz, self._hair)
        if points.source_rows is not None and (is_own := points.source_rows >= 0).mean() >= 0.5:
            rows = rows[is_own[rows]]
        return points.select(rows)

    def points_of(self, *matches: Match) -> Scan:
        """Return the points of these objects, in the file's frame."""
        points = self._file_points()
        own = np.zeros(len(points), bool)
        for match in matches:
            rows = match.item.rows
            own[match.box.rows_within(points.xyz, self._hair) if rows is None else rows] = True
        return points.select(own)

    def picture(self, result: Result) -> Image:
        """Draw the room from above with the region, beside a close view of the match."""
        from pruneground.pictures.answer import draw_answer

        return draw_answer(result.room, result)

    def pipeline_picture(self, result: Result) -> Image:
        """Draw each stage on one page: what a VLM is shown, the region, the rewrite, the answer."""
        from pruneground.pictures.pipeline import draw_pipeline

        return draw_pipeline(result.room, result, self._vlm_settings, self._safeguards)

    def _queries(
        self, sentence: str, speaker: Sequence[float] | None
    ) -> list[tuple[Search, Query]]:
        """Return the rooms to search, each with the sentence as it is asked there."""
        building = self.building
        parse = self._scorer.parser.parse(sentence, building.layout.names)
        notes = [*building.notes, *(f'Read "{a}" as "{b}".' for a, b in parse.corrections)]
        speaker = self._viewpoint if speaker is None else speaker
        position = None if speaker is None else building.position_of(speaker)
        if speaker is not None and len(speaker) == 3:
            notes.append("With no heading given, you are taken to face the middle of the room.")
        if len(building.rooms) > 1 and not parse.wants_all:
            notes.append(f"The likeliest of {len(building.rooms)} rooms was searched.")

        def viewpoint(scan: PreparedScan) -> Viewpoint | None:
            if speaker is not None:
                return Viewpoint.in_room(speaker, scan.frame, scan.room)
            return Viewpoint.of_camera(scan.frame) if building.is_one_view else None

        return [
            (search, Query(parse, viewpoint(search.room), list(notes)))
            for search in searches(building, self._scorer, parse, position)
        ]

    def _region(self, scan: PreparedScan, query: Query) -> Region:
        if self.pruner is None:
            return Region.whole(scan.room)
        region = self.pruner.prune(scan, query)
        region = Region.over(region.low, region.high, scan.room)
        if not self._safeguards:
            return region
        return widened(region, scan, query, self._scorer.plausible_targets(scan, query))

    @property
    def _hair(self) -> float:
        """A micrometre in the file's unit, by which a point on a box's face is inside it."""
        return 1e-6 / self.prepared.frame.metres_per_unit

    def _file_points(self) -> Scan:
        if self.prepared.file_points is None:
            raise InputError("a list of objects has no points; give it together with its scan")
        return self.prepared.file_points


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


def parted(options: OpenOptions) -> tuple[FrameOptions, SceneOptions]:
    """Divide keywords into those for alignment and those for `Scene`."""
    stages: Any = dict(options)
    frame: Any = {key: stages.pop(key) for key in FrameOptions.__annotations__ if key in stages}
    return frame, stages
