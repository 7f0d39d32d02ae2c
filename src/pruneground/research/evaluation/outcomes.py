"""Ask sentences through the public pipeline, and hold each answer against the truth."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from pruneground.answers.result import Match, Result
from pruneground.base.errors import MissingExtraError, VlmError
from pruneground.base.models import Models
from pruneground.base.progress import Progress, silent
from pruneground.base.workers import WorkerLostError, Workers
from pruneground.geometry.arrays import Floats, Ints, Mask, bounds
from pruneground.geometry.box import Box, iou
from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.language.description import Description
from pruneground.language.kinds import ACCEPTABLE_FIT, PLAUSIBLE
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.evaluation.inputs import Source
from pruneground.research.evaluation.metrics import Rate, rate
from pruneground.research.evaluation.records import NO_TARGET, Sentence
from pruneground.scene import Scene

LOOSE, TIGHT = 0.25, 0.5  # IoU
FAULTS = (
    "missed",
    "wrong word",
    "wrong name",
    "wrong anchor",
    "wrong instance",
    "refused",
    "loose",
)
PADDINGS = (-0.25, -0.1, 0.0, 0.1, 0.25, 0.5, 1.0)  # on each side of a region, of its width
_KEPT = 0.75  # of the target's points
_FOOTPRINT = np.mgrid[-0.475:0.5:0.05, -0.475:0.5:0.05, 0:1].reshape(3, -1).T


@dataclass(frozen=True)
class Outcome:
    """How one sentence went.

    Attributes:
        failed: Whether the scan or the sentence gave an error.
        score: The best match's.
        chosen: Its id.
        box: Its box along the file's axes.
        overlap: Its IoU with the target. Among true boxes, 1 if it is the target.
        padded: For each of `PADDINGS`, whether the region holds the target, and its share of
            the floor.
        fault: The first of `FAULTS` that explains a wrong or loose answer.
        seconds: How long the answer took.
    """

    sentence: Sentence
    failed: bool = True
    found: bool = False
    score: float = 0.0
    chosen: int | str | None = None
    box: Box | None = None
    overlap: float = 0.0
    region: Region | None = None
    description: Description | None = None
    notes: tuple[str, ...] = ()
    padded: tuple[tuple[bool, float], ...] = ((False, 1.0),) * len(PADDINGS)
    fault: str | None = None
    seconds: float = field(default=0.0, compare=False)

    def kept(self, padding: float = 0.0) -> bool:
        return self.padded[PADDINGS.index(padding)][0]

    def reaches(self, item: SceneObject) -> bool:
        """Whether the region takes in any part of a true object's box."""
        if self.region is None:
            return True
        seen = Box.along(self.region.rotation, item.box.corners())
        apart = np.abs((seen.center - self.region.center) @ self.region.rotation)
        return bool((apart < (seen.size + self.region.size) / 2)[:2].all())

    def area(self, padding: float = 0.0) -> float:
        return self.padded[PADDINGS.index(padding)][1]

    def is_right(self, least_overlap: float = LOOSE) -> bool:
        """A right box under "not found" is no answer that a user could act on."""
        return self.found and self.overlap >= least_overlap


def share(outcomes: Sequence[Outcome], measure: Callable[[Outcome], float]) -> Rate:
    """Return a measure's mean in percent, with its interval."""
    return rate([*map(measure, outcomes)], [outcome.sentence.scene for outcome in outcomes])


def by_dataset(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """Return each data set's outcomes, in the order of their names."""
    names = sorted({outcome.sentence.dataset for outcome in outcomes})
    return {name: [o for o in outcomes if o.sentence.dataset == name] for name in names}


@dataclass(frozen=True)
class _Job:
    """All that a worker needs to judge one scene."""

    open_scene: Callable[[], Scene]
    file: Path | None
    has_true_boxes: bool
    true: list[SceneObject]
    asked: list[tuple[Sentence, SceneObject | None]]


def ask(
    data: Dataset,
    source: Source,
    sentences: Sequence[Sentence],
    workers: Workers,
    details: Models | None,
    progress: Progress = silent,
) -> list[Outcome]:
    """Return an outcome for every sentence, scene by scene, whatever goes wrong with it.

    Only a model that cannot be asked stops the run. Given the models in use as `details`, regions
    and faults are judged too.
    """
    by_scene = defaultdict(list)
    for sentence in sentences:
        is_known = sentence.target != NO_TARGET and data.objects.get(sentence.scene) != []
        target = data.target(sentence) if is_known else None
        by_scene[sentence.scene].append((sentence, target))
    jobs = (
        _Job(source.openers[n], source.files.get(n), source.has_true_boxes, data.objects[n], own)
        for n, own in by_scene.items()
    )
    outcomes: list[Outcome] = []
    for job, done in workers.each(partial(_outcomes, details.folder if details else None), jobs):
        lost = (Outcome(sentence) for sentence, _ in job.asked)
        outcomes += lost if isinstance(done, WorkerLostError) else done
        progress(f"Measuring on {source.name}", len(outcomes) / len(sentences))
    return sorted(outcomes, key=lambda outcome: outcome.sentence.scene)


def _outcomes(models: Path | None, job: _Job) -> list[Outcome]:
    try:
        room = _Room(job, job.open_scene())
    except Exception:
        return [Outcome(sentence) for sentence, _ in job.asked]
    outcomes, parser = [], Parser.of(Models.at(models)) if models else None
    for sentence, target in job.asked:
        start = time.perf_counter()
        try:
            result = room.scene.ground(sentence.text)
        except (VlmError, MissingExtraError):
            raise
        except Exception:
            outcomes.append(Outcome(sentence))
        else:
            seconds = time.perf_counter() - start
            outcomes.append(replace(room.judged(sentence, target, result, parser), seconds=seconds))
    return outcomes


@dataclass
class _Room:
    job: _Job
    scene: Scene

    def judged(
        self, sentence: Sentence, target: SceneObject | None, result: Result, parser: Parser | None
    ) -> Outcome:
        outcome = Outcome(sentence, False, result.found, notes=result.notes)
        outcome = replace(outcome, region=result.region, description=result.description)
        for best in result.matches[:1]:
            outcome = replace(outcome, score=best.score, chosen=best.id, box=best.aabb)
        if target is None:
            return outcome
        overlaps = self._overlaps(result.matches[:1], target)
        outcome = replace(outcome, overlap=float(overlaps.max(initial=0)))
        if parser is None:
            return outcome
        points = self._points_of(target)
        regions = (self._padded(result.region, padding) for padding in PADDINGS)
        padded = tuple(
            (
                float(own.covers(points).mean()) > _KEPT,
                min(float(own.size[:2].prod() / self._floor.size[:2].prod()), 1),
            )
            for own in regions
        )
        return replace(outcome, padded=padded, fault=self._fault(outcome, target, parser))

    def _padded(self, region: Region, padding: float) -> Region:
        """Return a region with its sides moved out, as far as the floor goes."""
        if not padding:
            return region
        axes, reach = region.rotation, region.size * (0.5 + padding)
        floor = bounds(self._floor.corners() @ axes)
        low, high = np.clip([region.center @ axes - reach, region.center @ axes + reach], *floor)
        return Region(axes @ (low + high) / 2, high - low, axes)

    def _fault(self, outcome: Outcome, target: SceneObject, parser: Parser) -> str | None:
        if outcome.overlap >= LOOSE:
            return "refused" if not outcome.found else "loose" if outcome.overlap < TIGHT else None
        layout, fit = self.scene.building.layout, parser.lexicon.fit
        parse = parser.parse(outcome.sentence.text, layout.names)
        if not (showing := self._showing(target)).any():
            return "missed"
        if fit(parse.target_name, noun_key(target.label or "")) < ACCEPTABLE_FIT / 2:
            return "wrong word"
        chances = parser.kinds.chances(layout, parse.target_name)
        if chances[showing].max() < max(float(chances.max()) / 4, PLAUSIBLE):
            return "wrong name"
        anchors = set(parse.describe().anchors) - STRUCTURE
        is_lost = any(self._lost_anchor(name, target, parser) for name in anchors)
        return "wrong anchor" if is_lost else "wrong instance"

    def _lost_anchor(self, name: str, target: SceneObject, parser: Parser) -> bool:
        """Whether the true object of this kind nearest the target was missed or misnamed."""
        true, fit = self.job.true, parser.lexicon.fit
        kind = [o for o in true if fit(name, noun_key(o.label or "")) >= ACCEPTABLE_FIT]
        if not kind:
            return False
        nearest = min(kind, key=lambda o: float(lengths(o.box.center - target.box.center)))
        chances = parser.kinds.chances(self.scene.building.layout, name)
        return not (chances[self._showing(nearest)] >= PLAUSIBLE).any()

    def _overlaps(self, matches: Sequence[Match], true: SceneObject) -> Floats:
        if self.job.has_true_boxes:
            return np.array([match.id == true.id for match in matches], float)
        corners = np.array([(m.aabb.low, m.aabb.high) for m in matches]).reshape(-1, 2, 3)
        return iou(corners[:, 0], corners[:, 1], true.box.low, true.box.high)

    def _showing(self, true: SceneObject) -> Mask:
        return self._overlaps(self._candidates, true) >= LOOSE

    @cached_property
    def _candidates(self) -> list[Match]:
        return [Match.of(item, room) for room in self.scene.building.rooms for item in room.objects]

    @cached_property
    def _floor(self) -> Box:
        """The box around all rooms, in the file's frame."""
        rooms = [room.frame.box_to_file(room.room) for room in self.scene.building.rooms]
        corners = np.concatenate([room.corners() for room in rooms])
        return Box.along(rooms[0].rotation, corners)

    def _points_of(self, target: SceneObject) -> Floats:
        """Return the target's labelled points, else those in its box, else a grid over that box."""
        box = target.box
        if self.job.file is not None:
            scan, instances = self._labelled
            own = box.contains(scan.xyz) if instances is None else instances == target.id
            if own.any():
                return scan.xyz[own]
        return box.center + _FOOTPRINT * box.size

    @cached_property
    def _labelled(self) -> tuple[Scan, Ints | None]:
        assert self.job.file is not None
        return read_labelled(self.job.file)
