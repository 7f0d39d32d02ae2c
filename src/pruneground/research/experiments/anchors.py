"""Whether the anchors that a rewrite adds are really there."""

from statistics import fmean

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.box import Box
from pruneground.language.kinds import ACCEPTABLE_FIT
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key
from pruneground.research.evaluation.metrics import rate
from pruneground.research.experiments.lab import WITH_POINTS, Lab, Trial
from pruneground.research.experiments.report import Row, Table

_NEAR = 1.0  # metres between two boxes


def added_anchors(lab: Lab) -> Table:
    parser = Parser.of(Models.at(lab.options.get("models")))
    rows = [_row(lab, trial, parser) for trial in lab.trials(WITH_POINTS)]
    method = (
        "The mean number of anchors in a sentence and in its rewrite. An added anchor is verified"
        " if a true object that its name fits reaches into the region, and near if such an object"
        " is also within 1 m of the true target."
    )
    return Table("Added anchors verified", method, rows)


def _row(lab: Lab, trial: Trial, parser: Parser) -> Row:
    def fits(name: str, label: str) -> bool:
        return parser.lexicon.fit(parser.lexicon.noun_in(name), noun_key(label)) >= ACCEPTABLE_FIT

    before, after, verified, near, scenes = [], [], [], [], []
    for outcome in trial.outcomes:
        if (rewrite := outcome.description) is None:
            continue
        sentence, target = outcome.sentence, lab.data.target(outcome.sentence)
        stated = parser.parse(sentence.text).describe().anchors
        before.append(len(stated))
        after.append(len(rewrite.anchors))
        inside = [o for o in lab.data.objects[sentence.scene] if outcome.reaches(o)]
        for name in rewrite.anchors:
            if name not in stated and not any(fits(name, own) for own in stated):
                true = [o for o in inside if o is not target and fits(name, o.label or "")]
                verified.append(bool(true))
                near.append(any(_gap(o.box, target.box) < _NEAR for o in true))
                scenes.append(sentence.scene)
    return {
        **trial.heading(),
        "Sentences": len(before),
        "Before": round(fmean(before), 2) if before else None,
        "After": round(fmean(after), 2) if after else None,
        "Added": len(scenes),
        "Verified, %": rate(verified, scenes) if scenes else None,
        "Near, %": rate(near, scenes) if scenes else None,
    }


def _gap(one: Box, other: Box) -> float:
    apart = np.maximum(one.low - other.high, other.low - one.high)
    return float(np.linalg.norm(np.maximum(apart, 0)))
