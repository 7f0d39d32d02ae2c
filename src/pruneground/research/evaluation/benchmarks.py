"""Tabulate how often the pipeline is right on a data set, and why it is not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Unpack

from pruneground.api import check_options
from pruneground.base.errors import InputError
from pruneground.base.models import Models
from pruneground.base.output import make_folder
from pruneground.base.progress import Progress, silent
from pruneground.base.workers import Workers
from pruneground.language.kinds import ACCEPTABLE_FIT
from pruneground.language.lexicon import Lexicon
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key
from pruneground.research.evaluation import outside
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.inputs import INPUTS, Source, sources
from pruneground.research.evaluation.metrics import Rate, rate
from pruneground.research.evaluation.outcomes import FAULTS, TIGHT, Outcome, ask, by_dataset, share
from pruneground.research.evaluation.records import NO_TARGET, Sentence
from pruneground.research.evaluation.submissions import write_predictions
from pruneground.stages.options import SceneOptions

type _Measures = dict[str, Callable[[Outcome], float]]

BY_IDENTITY = ("nr3d", "sr3d")  # these choose among true boxes, so they need no IoU
SUBSETS: dict[str, Callable[[Sentence], bool]] = {
    "overall": lambda s: True,
    "unique": lambda s: s.unique is True,
    "multiple": lambda s: s.unique is False,
    "easy": lambda s: s.easy is True,
    "hard": lambda s: s.easy is False,
    "view-dependent": lambda s: s.view_dependent is True,
    "view-independent": lambda s: s.view_dependent is False,
}
_NOT_FOUND: _Measures = {"not found": lambda o: not o.found}
_SCORE_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)
_MOST_ABSENT = 1000  # sentences for each input and data set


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
    details: bool = False,
    predictions: Path | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
    **options: Unpack[SceneOptions],
) -> list[Row]:
    """Return the report for each of these `INPUTS` that the data set has.

    `details` adds rows on faults, pruning, scores, and sentences about absent kinds.
    `predictions` is a folder for the answers. A split whose truth is hidden gives only those.
    """
    check_options(options)
    is_hidden = not any(data.objects[scene] for scene in data.scenes(split))
    if is_hidden and data.sentences(split) and not predictions:
        raise InputError(
            f"the {split} split has no true boxes; save its answers with --predictions"
        )
    if predictions:
        make_folder(predictions)
    models = Models.at(options.get("models")) if details and not is_hidden else None
    rows, asked = list[Row](), 0
    for source in sources(data, inputs, split, options):
        sentences = askable(data.sentences(split), source)
        if models is not None:
            sentences += _absent(data, source, sentences, split, Parser.of(models).lexicon)
        outcomes = ask(data, source, sentences, workers or Workers(), models, progress)
        asked += len(outcomes)
        for dataset, own in by_dataset(outcomes).items():
            if predictions:
                real = [outcome for outcome in own if outcome.sentence.target != NO_TARGET]
                name = f"{dataset}-{split}-{source.name}"
                write_predictions(predictions, name, real, by_id=source.has_true_boxes)
            if is_hidden:
                continue
            groups = [*_accuracies(own, source), *(_details(own) if details else ())]
            rows += [_row(source.name, dataset, *group) for group in groups if group[1]]
    if "outside" in inputs and not data.fold:
        progress("Measuring on the outside sets", 0)
        asked += len(marked := [*outside.marks(data, split, workers or Workers(), options)])
        rows += _outside_rows(marked)
    if not asked:
        raise InputError(f"{data.root} has no {split} sentences for {' or '.join(inputs)}")
    return rows


def _outside_rows(marks: list[outside.Mark]) -> Iterator[Row]:
    for dataset, measure in sorted({(mark.dataset, mark.measure) for mark in marks}):
        own = [mark for mark in marks if (mark.dataset, mark.measure) == (dataset, measure)]
        measured = rate([mark.value for mark in own], [mark.place for mark in own])
        yield Row("outside", dataset, "overall", {measure: measured}, 0)


def askable(sentences: list[Sentence], source: Source) -> list[Sentence]:
    """Return the sentences that can be measured on an input."""
    return [
        s
        for s in sentences
        if s.scene in source.openers
        and (source.has_true_boxes or s.dataset not in BY_IDENTITY)
        and (source.name != "shapes" or s.target != 0)  # shape files lack object 0
    ]


def _absent(
    data: Dataset, source: Source, sentences: list[Sentence], split: str, lexicon: Lexicon
) -> list[Sentence]:
    """Move sentences to rooms that hold nothing of their target's kind."""
    scenes, random = [scene for scene in data.scenes(split) if scene in source.openers], Random(0)
    held = {scene: {noun_key(o.label or "") for o in data.objects[scene]} for scene in scenes}

    @cache
    def lacking(kind: str) -> list[str]:
        return [s for s in scenes if all(lexicon.fit(kind, k) < ACCEPTABLE_FIT for k in held[s])]

    moved = []
    for dataset in sorted({sentence.dataset for sentence in sentences}):
        own = [sentence for sentence in sentences if sentence.dataset == dataset]
        for sentence in random.sample(own, min(len(own), _MOST_ABSENT)):
            if rooms := lacking(noun_key(data.target(sentence).label or "")):
                moved.append(replace(sentence, scene=random.choice(rooms), target=NO_TARGET))
    return moved


def _accuracies(
    outcomes: list[Outcome], source: Source
) -> Iterator[tuple[str, list[Outcome], _Measures]]:
    measures: _Measures = {"accuracy": Outcome.is_right}
    if not source.has_true_boxes:
        measures = {"acc@0.25": Outcome.is_right, "acc@0.5": lambda o: o.is_right(TIGHT)}
    for subset, belongs in SUBSETS.items():
        own = [o for o in outcomes if o.sentence.target != NO_TARGET and belongs(o.sentence)]
        yield subset, own, measures | _NOT_FOUND


def _details(outcomes: list[Outcome]) -> Iterator[tuple[str, list[Outcome], _Measures]]:
    true = [outcome for outcome in outcomes if outcome.sentence.target != NO_TARGET]
    for fault in FAULTS:
        yield f"fault: {fault}", true, {"share": partial(_has_fault, fault)}
    yield "pruning", true, {"kept": Outcome.kept, "area": Outcome.area}
    yield (
        "absent",
        [o for o in outcomes if not o.failed and o.sentence.target == NO_TARGET],
        _NOT_FOUND,
    )
    for low, high in pairwise(_SCORE_BANDS):
        band = [o for o in true if o.found and low < _score(o) <= high]
        yield f"score {low} to {high}", band, {"mean score": _score, "right": Outcome.is_right}


def _has_fault(fault: str, outcome: Outcome) -> bool:
    return outcome.fault == fault


def _score(outcome: Outcome) -> float:
    return outcome.score


def _row(
    source: str, dataset: str, subset: str, outcomes: list[Outcome], measures: _Measures
) -> Row:
    rates = {name: share(outcomes, measure) for name, measure in measures.items()}
    return Row(source, dataset, subset, rates, sum(o.failed for o in outcomes))
