"""What pruning removes, and what it keeps."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from pruneground.research.evaluation.outcomes import PADDINGS, Outcome, share
from pruneground.research.experiments.cost import measured
from pruneground.research.experiments.lab import Lab
from pruneground.research.experiments.report import Curves, Row, Table
from pruneground.stages.options import SceneOptions

_KEPT, _AREA = "Targets kept, %", "Area kept, %"
_METHOD = (
    "A target is kept if over 75% of it lies in the region, after any widening."
    " Area is the region's share of the scan's bounding rectangle."
)
_FALLBACKS = "For an unusable reply, the built-in pruner's region counts, or as published the room."
# The costly stages have no say in the region.
_PRUNER_ALONE = SceneOptions(reformulator=None, grounder="builtin", open_vocabulary=False)
_NO_VLM = "add `--vlm Qwen/Qwen2.5-VL-3B-Instruct`, or another model."


def candidates(lab: Lab) -> Table:
    rows: list[Row] = []
    for trial in lab.trials(lab.inputs):
        hard = [o for o in trial.outcomes if False in (o.sentence.unique, o.sentence.easy)]
        counts = [_rivals(lab, outcome) for outcome in hard or trial.outcomes]
        before, after = (round(fmean(column), 2) for column in zip(*counts, strict=True))
        subset = "overall" if not hard else "hard" if trial.has_true_boxes else "multiple"
        rows.append(
            trial.heading()
            | {"Subset": subset, "Sentences": len(counts), "Before": before, "After": after}
        )
    method = (
        "The mean number of other true objects with the target's label."
        " One is removed when no part of its box lies in the region."
    )
    return Table("Candidates before and after pruning", method, rows)


def recall(lab: Lab) -> Table:
    rows: list[Row] = [
        trial.heading() | {"Padding, %": round(100 * padding)} | _kept(trial.outcomes, padding)
        for trial in lab.trials(lab.inputs)
        for padding in PADDINGS
    ]
    method = f"{_METHOD} Padding moves each side of the region by that share of its width."
    curves = Curves(_AREA, _KEPT, ("Data set", "Input"))
    return Table("Target recall against area", method, rows, curves)


def views(lab: Lab) -> Table:
    title = "Target recall against views and depth"
    if lab.options.get("vlm") is None:
        return Table(title, _METHOD, not_run=f"only a VLM looks at views; {_NO_VLM}")
    rows: list[Row] = []
    for images, depth in (("colour", False), ("colour and depth", True)):
        for count in range(1 if depth else 0, 5):
            changes: SceneOptions = {"pruner": "vlm", "vlm_views": count, "vlm_depth": depth}
            rows += [{"Images": images, "Oblique views": count, **r} for r in _pruned(lab, changes)]
    curves = Curves("Oblique views", _KEPT, ("Data set", "Images"))
    return Table(title, f"{_METHOD} {_FALLBACKS}", rows, curves)


def vlms(lab: Lab) -> Table:
    pruners: dict[str, SceneOptions] = {"none": {"pruner": None}, "built-in": {"pruner": "builtin"}}
    if vlm := lab.options.get("vlm"):
        pruners[vlm if isinstance(vlm, str) else vlm.name] = {"pruner": "vlm"}
    pruners |= {name: {"pruner": "vlm", "vlm": name, "vlm_boxes": None} for name in lab.other_vlms}
    rows: list[Row] = []
    for name, changes in pruners.items():
        cost = measured(lab, changes | _PRUNER_ALONE, lab.workers(lab.options | changes))
        taken = round(cost["prune"].milliseconds, 1) if "prune" in cost else None
        rows += [{"Pruner": name, **row, "Time, ms": taken} for row in _pruned(lab, changes)]
    missing = None if vlm else f"a VLM; {_NO_VLM} `--compare-vlm MODEL` adds more."
    return Table("Pruners compared", f"{_METHOD} {_FALLBACKS}", rows, not_run=missing)


def _pruned(lab: Lab, changes: SceneOptions) -> list[Row]:
    trials = lab.trials(["scans"], **changes | _PRUNER_ALONE)
    return [
        {
            "Data set": trial.dataset,
            "Sentences": len(trial.outcomes),
            **_kept(trial.outcomes),
            "Unusable replies": sum(map(_fell_back, trial.outcomes)),
        }
        for trial in trials
    ]


def _fell_back(outcome: Outcome) -> bool:
    return any(
        note.endswith(("the built-in pruner was used.", "nothing was pruned."))
        for note in outcome.notes
    )


def _kept(outcomes: Sequence[Outcome], padding: float = 0.0) -> Row:
    measures = {_KEPT: Outcome.kept, _AREA: Outcome.area}
    return {name: share(outcomes, partial(own, padding=padding)) for name, own in measures.items()}


def _rivals(lab: Lab, outcome: Outcome) -> tuple[int, int]:
    """Count the target's namesakes in the room, and those that reach into the region."""
    target, objects = lab.data.target(outcome.sentence), lab.data.objects[outcome.sentence.scene]
    rivals = [item for item in objects if item.label == target.label and item is not target]
    return len(rivals), sum(map(outcome.reaches, rivals))
