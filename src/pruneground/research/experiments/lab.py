"""Run the pipeline with changed stages, once for each change however many tables use it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Unpack

from pruneground.base.models import Models
from pruneground.base.progress import Progress, silent
from pruneground.base.workers import Workers
from pruneground.research.evaluation.benchmarks import BY_IDENTITY, askable
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.inputs import Source, sources
from pruneground.research.evaluation.outcomes import Outcome, ask, by_dataset
from pruneground.research.evaluation.records import Sentence
from pruneground.research.experiments.report import Row
from pruneground.stages.options import SceneOptions

WITH_POINTS = ("scans", "boxed-scans")


class Trial(NamedTuple):
    """The outcomes of one data set's sentences on one input."""

    dataset: str
    source: str
    has_true_boxes: bool
    outcomes: list[Outcome]

    def heading(self) -> Row:
        """Return the cells that name it in a table."""
        return {"Data set": self.dataset, "Input": self.source}


@dataclass
class Lab:
    """What the experiments share.

    Attributes:
        folder: Where the results go.
        options: The stages under test.
        needs_points: Whether those stages cannot work on bare boxes.
        workers: Says where to run a choice of stages.
        limit: The most sentences of each data set, drawn at random.
        other_vlms: Models to compare with the one in `options`.
        other_grounders: Checkpoints to try with and without pruning.
        raw_grounder: A checkpoint that reads sentences in place of rewrites, for the ablation.
    """

    data: Dataset
    folder: Path
    options: SceneOptions = field(default_factory=SceneOptions)
    split: str = "val"
    needs_points: bool = False
    workers: Callable[[SceneOptions], Workers] = lambda options: Workers()
    limit: int | None = None
    other_vlms: Sequence[str] = ()
    other_grounders: Sequence[str] = ()
    raw_grounder: str | None = None
    progress: Progress = silent
    _done: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs on which the stages are compared."""
        return WITH_POINTS if self.needs_points else (*WITH_POINTS, "shapes", "unlabelled")

    @property
    def rewrites_by_vlm(self) -> bool:
        name = self.options.get("reformulator", "auto")
        return self.options.get("vlm") is not None and name in ("auto", "vlm")

    def settings(self) -> dict[str, Any]:
        """Return what was measured, as JSON values. A server's address may hold a password."""
        stages = {key: str(value) for key, value in self.options.items() if key != "vlm_url"}
        return {"split": self.split, "fold": self.data.fold, "limit": self.limit, **stages}

    def trials(
        self, inputs: Sequence[str], most: int | None = None, **changes: Unpack[SceneOptions]
    ) -> list[Trial]:
        """Return the trials on these inputs. Any `changes` of stages get the same sentences."""
        options, trials = self.options | changes, list[Trial]()
        for name in inputs:
            if (key := repr((name, most, sorted(options.items())))) not in self._done:
                self._done[key] = [*self._run(name, most, options)]
            trials += self._done[key]
        return sorted(trials, key=lambda trial: (trial.has_true_boxes, trial.dataset))

    def drawn(self, source: Source, most: int | None = None) -> list[Sentence]:
        """Return the sentences to ask, in each benchmark's own setting."""
        every, drawn = askable(self.data.sentences(self.split), source), list[Sentence]()
        for dataset in sorted({sentence.dataset for sentence in every}):
            if source.has_true_boxes == (dataset in BY_IDENTITY):
                own = [sentence for sentence in every if sentence.dataset == dataset]
                drawn += Random(0).sample(own, min(filter(None, (len(own), self.limit, most))))
        return drawn

    def _run(self, name: str, most: int | None, options: SceneOptions) -> Iterator[Trial]:
        models, workers = Models.at(options.get("models")), self.workers(options)
        for source in sources(self.data, [name], self.split, options):
            sentences = self.drawn(source, most)
            outcomes = ask(self.data, source, sentences, workers, models, self.progress)
            for dataset, own in by_dataset(outcomes).items():
                yield Trial(dataset, source.name, source.has_true_boxes, own)
