"""How often the answer is right: as a whole, and with stages left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.objects import SMALL
from pruneground.geometry.region import Region
from pruneground.language.description import Description
from pruneground.language.parser import Parser
from pruneground.perception.prepared import PreparedScan
from pruneground.research.evaluation.benchmarks import SUBSETS
from pruneground.research.evaluation.metrics import rate
from pruneground.research.evaluation.outcomes import TIGHT, Outcome, share
from pruneground.research.experiments.lab import WITH_POINTS, Lab, Trial
from pruneground.research.experiments.report import Row, Table
from pruneground.stages.options import SceneOptions, grounder_of
from pruneground.stages.protocols import Choice, Query
from pruneground.stages.spatiallm.prompts import wording_of

_RIGHT = (
    "In percent. `Right` is Acc@0.25 or, among true boxes, the share of right choices."
    ' "Not found" counts as wrong.'
)
_CHANGE = "`Change` is in `Right`, against the row above on the same sentences."


class StatementsAlone:
    """Gives the grounder the sentence's statements in place of the sentence."""

    def reformulate(self, scan: PreparedScan, query: Query, region: Region) -> Description:
        stated = query.parse.describe()
        return replace(stated, text=wording_of(stated))


@dataclass(frozen=True)
class NounAlone:
    """A grounder that knows no relations: it takes the region's surest object of the kind."""

    models: str | Path | None

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        chances = Parser.of(Models.at(self.models)).kinds.chances(scan.layout, description.target)
        chances = chances * region.covers(scan.layout.centers)
        best = np.argsort(-chances, kind="stable")[:1]
        return [Choice(scan.objects[row], float(chances[row])) for row in best]


def main_results(lab: Lab) -> Table:
    rows = []
    more = () if lab.needs_points else ("detections", "boxes")
    for trial in lab.trials([*lab.inputs, *more]):
        for subset, belongs in SUBSETS.items():
            if own := [outcome for outcome in trial.outcomes if belongs(outcome.sentence)]:
                heading = trial.heading() | {"Subset": subset}
                rows.append(heading | _accuracy(trial._replace(outcomes=own)))
    return Table("Main results", _RIGHT, rows)


def ablation(lab: Lab) -> Table:
    plain: SceneOptions = {"reformulator": None}
    if lab.raw_grounder:
        plain["grounder"] = lab.raw_grounder
    steps: dict[str, SceneOptions] = {
        "grounder alone": plain | {"pruner": None, "second_look": False},
        "+ pruning": plain,
    }
    if lab.rewrites_by_vlm:
        steps["+ simplification"] = {"vlm_rewrite": "simplify"}
        steps["+ augmentation"] = {"vlm_rewrite": "augment"}
    else:
        steps["+ reformulation"] = {}
        if grounder_of(lab.options) == "builtin":
            steps["statements in place of the sentence"] = {"reformulator": StatementsAlone()}
    return Table("Module ablation", f"{_RIGHT} {_CHANGE}", [*_compared(lab, lab.inputs, steps)])


def second_looks(lab: Lab) -> Table:
    steps: dict[str, SceneOptions] = {
        "no second look": {"second_look": False},
        "a second look without pruning": {"pruner": None},
        "a second look where pruning points": {},
    }
    rows: list[Row] = []
    for step, own in steps.items():
        for trial in lab.trials(("scans", "shapes"), **own | {"cache": False}):
            small = [
                o for o in trial.outcomes if lab.data.target(o.sentence).box.size.max() <= SMALL
            ]
            for subset, outcomes in (("all", trial.outcomes), ("small", small)):
                if outcomes:
                    times = 1000 * np.array([outcome.seconds for outcome in outcomes])
                    row = trial.heading() | {"Targets": subset, "Stages": step}
                    row |= _accuracy(trial._replace(outcomes=outcomes))
                    row["Mean, ms"] = round(float(times.mean()), 1)
                    rows.append(row | {"99th percentile, ms": round(np.quantile(times, 0.99))})
    rows.sort(key=lambda row: (str(row["Input"]), str(row["Targets"])))
    method = f"{_RIGHT} Small targets are at most {SMALL} m long. A room keeps its looks."
    return Table("What the second look gains and costs", method, rows)


def other_grounders(lab: Lab) -> Table:
    grounders = {name: SceneOptions(grounder=name) for name in lab.other_grounders}
    baseline = {"noun alone": SceneOptions(grounder=NounAlone(lab.options.get("models")))}
    rows: list[Row] = []
    for name, own in (baseline | grounders).items():
        own |= {"open_vocabulary": False}
        steps: dict[str, SceneOptions] = {"whole room": own | {"pruner": None}, "pruned": own}
        rows += [{"Grounder": name, **row} for row in _compared(lab, WITH_POINTS, steps)]
    method = f"{_RIGHT} {_CHANGE} `noun alone` takes the surest object of the target's kind."
    missing = None if grounders else "a checkpoint; add `--compare-grounder CHECKPOINT`."
    return Table("Pruning in front of another grounder", method, rows, not_run=missing)


def _compared(lab: Lab, inputs: Sequence[str], steps: dict[str, SceneOptions]) -> Iterator[Row]:
    for trials in zip(*(lab.trials(inputs, **own) for own in steps.values()), strict=True):
        for number, (step, trial) in enumerate(zip(steps, trials, strict=True)):
            row = trial.heading() | {"Stages": step}
            yield row | _accuracy(trial) | (_change(trials[number - 1], trial) if number else {})


def _accuracy(trial: Trial) -> Row:
    outcomes = trial.outcomes
    return {
        "Sentences": len(outcomes),
        "Failed": sum(outcome.failed for outcome in outcomes),
        "Right": share(outcomes, Outcome.is_right),
        "Acc@0.5": None if trial.has_true_boxes else share(outcomes, lambda o: o.is_right(TIGHT)),
    }


def _change(before: Trial, after: Trial) -> Row:
    pairs = zip(before.outcomes, after.outcomes, strict=True)
    gains = [int(new.is_right()) - int(old.is_right()) for old, new in pairs]
    change = rate(gains, [outcome.sentence.scene for outcome in after.outcomes])
    effect = "helps" if change.low > 0 else "hurts" if change.high < 0 else "none shown"
    return {"Change": change, "Effect": effect}
