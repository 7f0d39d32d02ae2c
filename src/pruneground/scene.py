"""A prepared scan with its three stages: the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pruneground.errors import InputError
from pruneground.formats.objects_json import objects_from
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.models import Models
from pruneground.perception.detector import Detector
from pruneground.prepare.building import prepare_objects, prepare_scan
from pruneground.prepare.files import prepare_file
from pruneground.prepare.prepared import PreparedScan
from pruneground.progress import Progress, silent
from pruneground.result import Match, Pruned, Result
from pruneground.spatiallm import Precision
from pruneground.stages import Grounder, Pruner, Query, Reformulator
from pruneground.stages.named import NamedStages, StageName
from pruneground.stages.prune.widening import widened
from pruneground.stages.scoring.scorer import Scorer
from pruneground.vlm.settings import VlmOptions, VlmSettings

if TYPE_CHECKING:
    from PIL.Image import Image

_CLEAR_OBJECT = 0.3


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
    cache: bool


class Scene:
    """A room that answers sentences. Make one with `load`, `from_points` or `from_objects`.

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
        **vlm_options: The fields of `VlmSettings`.
    """

    def __init__(
        self,
        prepared: PreparedScan,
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
        cache: bool = True,
        **vlm_options: Unpack[VlmOptions],
    ) -> None:
        self.prepared = prepared
        self._viewpoint, self._safeguards = viewpoint, safeguards
        self._scorer = Scorer(Models.at(models))
        self._vlm_settings = VlmSettings(**vlm_options)
        named = NamedStages(self._scorer, self._vlm_settings, safeguards, cache, open_vocabulary)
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
        xyz: ArrayLike,
        rgb: ArrayLike | None = None,
        *,
        faces: ArrayLike | None = None,
        detector: Detector | None = None,
        **options: Unpack[SceneOptions],
    ) -> Scene:
        """Prepare (N, 3) points in metres with z up. Colours run to 255, or to 1 as floats."""
        scan, models = Scan.from_arrays(xyz, rgb, faces), Models.at(options.get("models"))
        return cls(prepare_scan(scan, detector, models), **options)

    @classmethod
    def from_objects(
        cls, objects: Iterable[Mapping[str, Any] | SceneObject], **options: Unpack[SceneOptions]
    ) -> Scene:
        """Use your own detector's boxes, given like the entries of `objects.json`."""
        return cls(
            prepare_objects(objects_from(objects), Models.at(options.get("models"))), **options
        )

    @property
    def objects(self) -> tuple[Match, ...]:
        """The objects in the scene. A match may also be a fainter candidate, not listed here."""
        clear = (o for o in self.prepared.objects if o.rows is None or o.score >= _CLEAR_OBJECT)
        return tuple(Match.of(item, self.prepared) for item in clear)

    def ground(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Result:
        """Find the object that a sentence means.

        Args:
            sentence: Free-form English.
            viewpoint: The speaker's x, y, z in the file's frame, and optionally their heading in
                degrees anticlockwise from +x. Without one they face the middle of the room.
        """
        scan, query = self.prepared, self._query(sentence, viewpoint)
        region = self._region(query)
        if self.reformulator is None:
            description = query.parse.describe()
        else:
            description = self.reformulator.reformulate(scan, query, region)
        choices = self.grounder.ground(scan, query, region, description)
        return Result(
            **vars(self._pruned(query, region, bool(choices) and choices[0].plausible)),
            matches=tuple(Match.of(c.item, scan, c.score, c.anchors, c.label) for c in choices),
            description=description,
            wants_all=query.parse.wants_all,
        )

    def prune(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Region:
        """Return the region that a sentence is about, in the file's frame."""
        return self.pruning(sentence, viewpoint=viewpoint).region

    def pruning(self, sentence: str, *, viewpoint: Sequence[float] | None = None) -> Pruned:
        """Like `prune`, with whether the region holds a plausible target, and the notes."""
        query = self._query(sentence, viewpoint)
        found = bool(self._scorer.plausible_targets(self.prepared, query).any())
        return self._pruned(query, self._region(query), found)

    def crop(self, region: Region) -> Scan:
        """Return the input's points in a region, with all their fields, in the file's frame.

        If the input is a mesh too coarse for its corners to stand for it, samples of its faces
        follow them.
        """
        points = self._file_points()
        is_own = points.origins() >= 0
        return points.select(region.covers(points.xyz) & (is_own | (is_own.mean() < 0.5)))

    def points_of(self, *matches: Match) -> Scan:
        """Return the points of these objects, in the file's frame."""
        points = self._file_points()
        own = np.zeros(len(points), bool)
        for match in matches:
            own[match.box.contains(points.xyz) if match.item.rows is None else match.item.rows] = (
                True
            )
        return points.select(own)

    def picture(self, result: Result) -> Image:
        """Draw the room from above with the region, beside a close view of the match."""
        from pruneground.pictures.answer import draw_answer

        return draw_answer(self.prepared, result)

    def pipeline_picture(self, result: Result) -> Image:
        """Draw each stage on one page: what a VLM is shown, the region, the rewrite, the answer."""
        from pruneground.pictures.pipeline import draw_pipeline

        return draw_pipeline(self.prepared, result, self._vlm_settings, self._safeguards)

    def _query(self, sentence: str, viewpoint: Sequence[float] | None) -> Query:
        parse = self._scorer.parser.parse(sentence, self.prepared.layout.names)
        notes = [*self.prepared.notes, *(f'Read "{a}" as "{b}".' for a, b in parse.corrections)]
        viewpoint = self._viewpoint if viewpoint is None else viewpoint
        if viewpoint is None:
            return Query(parse, None, notes)
        if len(viewpoint) == 3:
            notes.append("With no heading given, you are taken to face the middle of the room.")
        return Query(
            parse, Viewpoint.in_room(viewpoint, self.prepared.frame, self.prepared.room), notes
        )

    def _region(self, query: Query) -> Region:
        scan = self.prepared
        if self.pruner is None:
            return Region.whole(scan.room)
        region = self.pruner.prune(scan, query)
        region = Region.over(region.low, region.high, scan.room)
        if not self._safeguards:
            return region
        return widened(region, scan, query, self._scorer.plausible_targets(scan, query))

    def _pruned(self, query: Query, region: Region, found: bool) -> Pruned:
        frame = self.prepared.frame
        return Pruned(query.text, found, frame.box_to_file(region), frame, tuple(query.notes))

    def _file_points(self) -> Scan:
        if self.prepared.file_points is None:
            raise InputError("a list of objects has no points; give it together with its scan")
        return self.prepared.file_points


def load(
    path: str | Path,
    *,
    objects: str | Path | None = None,
    detector: Detector | None = None,
    progress: Progress = silent,
    **options: Unpack[SceneOptions],
) -> Scene:
    """Open a scan, or an `objects.json` that stands in for one.

    Args:
        path: A PLY cloud or mesh in metres with z up, or a JSON list of boxes.
        objects: A JSON list of boxes in the scan's frame, to use in place of detection.
        detector: Your own detector. Its results are not cached.
        progress: Told how far preparing has come.
        **options: The stages and other keywords of `Scene`.

    Raises:
        InputError: If a file cannot be used.
    """
    prepared = prepare_file(
        Path(path),
        objects_path=None if objects is None else Path(objects),
        detector=detector,
        models=Models.at(options.get("models")),
        use_cache=options.get("cache", True),
        progress=progress,
    )
    return Scene(prepared, **options)
