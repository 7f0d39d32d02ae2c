"""Ask a data set's sentences through the public pipeline, and tabulate how often it is right."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from pruneground.errors import InputError, VlmError
from pruneground.evaluation.dataset import Dataset, Sentence, read_labelled
from pruneground.evaluation.metrics import Rate, rate
from pruneground.evaluation.shapes import even_out
from pruneground.geometry.box import iou
from pruneground.progress import Progress, silent
from pruneground.result import Result
from pruneground.scene import Scene, SceneOptions, load

INPUTS = ("scans", "shapes", "detections", "boxes")
_BY_IDENTITY = ("nr3d", "sr3d")  # these choose among true boxes, so they need no IoU
_SUBSETS: dict[str, Callable[[Sentence], bool]] = {
    "overall": lambda s: True,
    "unique": lambda s: s.unique is True,
    "multiple": lambda s: s.unique is False,
    "easy": lambda s: s.easy is True,
    "hard": lambda s: s.easy is False,
    "view-dependent": lambda s: s.view_dependent is True,
    "view-independent": lambda s: s.view_dependent is False,
}


@dataclass(frozen=True)
class Outcome:
    """How one sentence went. Without a result, the scan or the sentence failed."""

    sentence: Sentence
    result: Result | None
    overlap: float = 0.0
    error: str | None = None

    @property
    def chose_target(self) -> bool:
        matches = () if self.result is None else self.result.matches
        return bool(matches) and matches[0].id == self.sentence.target


@dataclass(frozen=True)
class Row:
    """One line of the report."""

    source: str
    dataset: str
    subset: str
    rates: dict[str, Rate]
    failures: int


def evaluate(
    data: Dataset,
    inputs: Sequence[str] = INPUTS,
    *,
    split: str = "val",
    progress: Progress = silent,
    **options: Unpack[SceneOptions],
) -> list[Row]:
    """Return the report for each of these `INPUTS` that the data set has."""
    # A wrong option is bad input, not a failure of every sentence.
    Scene.from_objects([{"label": "chair", "center": [0, 0, 0.5], "size": [1, 1, 1]}], **options)
    rows: list[Row] = []
    for source, openers in scene_openers(data, inputs, split, options):
        by_identity = source == "boxes"
        sentences = [
            s
            for s in data.sentences(split)
            if s.scene in openers and (by_identity or s.dataset not in _BY_IDENTITY)
        ]
        if source == "shapes":
            sentences = [s for s in sentences if s.target != 0]  # shape files lack object 0
        outcomes = []
        for outcome in ask(data, sentences, openers):
            outcomes.append(outcome)
            progress(f"Measuring on {source}", len(outcomes) / len(sentences))
        rows += _tabulate(source, outcomes, by_identity)
    if not rows:
        raise InputError(f"{data.root} has no {split} sentences for {' or '.join(inputs)}")
    return rows


def scene_openers(
    data: Dataset, inputs: Sequence[str], split: str, options: SceneOptions
) -> Iterator[tuple[str, dict[str, Callable[[], Scene]]]]:
    """Yield each source's name, and a way to open each of its scenes."""
    if "scans" in inputs:
        yield (
            "scans",
            {name: partial(load, path, **options) for name, path in data.scans(split).items()},
        )
    if "shapes" in inputs:
        yield (
            "shapes",
            {
                name: partial(_open_shapes, path, options)
                for name, path in data.scans(split, "shapes").items()
            },
        )
    lists = data.detections() if "detections" in inputs else {}
    if "boxes" in inputs:
        lists["boxes"] = data.objects
    for source, scenes in lists.items():
        yield (
            source,
            {
                name: partial(Scene.from_objects, objects, **options)
                for name, objects in scenes.items()
            },
        )


def _open_shapes(path: Path, options: SceneOptions) -> Scene:
    scan, instances = read_labelled(path)
    if instances is not None:
        scan, _ = even_out(scan, instances, np.random.default_rng(0))
    return Scene.from_points(scan.xyz, **options)


def ask(
    data: Dataset,
    sentences: Sequence[Sentence],
    openers: Mapping[str, Callable[[], Scene]],
) -> Iterator[Outcome]:
    """Yield an outcome for every sentence, whatever goes wrong with it or its scene.

    Only a VLM that cannot be asked stops the run.
    """
    by_scene = defaultdict(list)
    for sentence in sentences:
        by_scene[sentence.scene].append(sentence)
    for name, own in by_scene.items():
        try:
            scene = openers[name]()
        except Exception as error:
            yield from (Outcome(sentence, None, error=str(error)) for sentence in own)
            continue
        for sentence in own:
            true = data.target(sentence).box
            try:
                result = scene.ground(sentence.text)
            except VlmError:
                raise
            except Exception as error:
                yield Outcome(sentence, None, error=str(error))
                continue
            overlaps = (iou(m.aabb.low, m.aabb.high, true.low, true.high) for m in result.matches)
            yield Outcome(sentence, result, float(next(overlaps, 0)))


def _tabulate(source: str, outcomes: list[Outcome], by_identity: bool) -> Iterator[Row]:
    measures: dict[str, Callable[[Outcome], bool]] = {"accuracy": lambda o: o.chose_target}
    if not by_identity:
        measures = {"acc@0.25": lambda o: o.overlap >= 0.25, "acc@0.5": lambda o: o.overlap >= 0.5}
    for dataset in sorted({outcome.sentence.dataset for outcome in outcomes}):
        for subset, belongs in _SUBSETS.items():
            own = [o for o in outcomes if o.sentence.dataset == dataset and belongs(o.sentence)]
            if not own:
                continue
            scenes = [outcome.sentence.scene for outcome in own]
            # A right box under "not found" is no answer that a user could act on.
            answered = [o.result is not None and o.result.found for o in own]
            rates = {
                name: rate(
                    [found and measure(o) for o, found in zip(own, answered, strict=True)], scenes
                )
                for name, measure in measures.items()
            }
            rates["not found"] = rate([not found for found in answered], scenes)
            yield Row(source, dataset, subset, rates, sum(o.result is None for o in own))
