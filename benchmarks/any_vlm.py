"""Measure any VLM on ScanRefer, through a folder of saved requests.

    .venv/bin/python benchmarks/any_vlm.py DATA FOLDER

Each run scores the replies that are in FOLDER/replies, and leaves the requests that still need one
in FOLDER/requests. Answer those and run it again, until none are left. Nothing in the folder tells
the true boxes or the built-in order.
"""

from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated

import typer

from pruneground.base.models import Models
from pruneground.base.workers import Workers
from pruneground.research.evaluation.benchmarks import askable
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.inputs import sources
from pruneground.research.evaluation.outcomes import TIGHT, Outcome, ask, share
from pruneground.research.evaluation.saved_requests import SavedRequests
from pruneground.research.experiments.report import Table

STAGES = {
    "built in": {"pruner": "builtin", "reformulator": "builtin"},
    "choosing": {},
    "choosing below 0.5": {"vlm_below": 0.5},
    "choosing below 0.4": {"vlm_below": 0.4},
    "grounder alone": {"pruner": None, "reformulator": None, "second_look": False},
    "LGSP": {"reformulator": None},
    "LGSP with a margin": {"reformulator": None, "vlm_margin": 0.05},
    "LGSP and simplifying": {"vlm_rewrite": "simplify"},
    "LGSP and augmenting": {"pruner": "vlm"},
    "LGSP as published": {"reformulator": None, "safeguards": False},
}
MEASURES = {
    "Acc@0.25": Outcome.is_right,
    "Acc@0.5": partial(Outcome.is_right, least_overlap=TIGHT),
    "Targets kept": Outcome.kept,
    "Area kept": Outcome.area,
}


def main(
    data: Path,
    folder: Path,
    only: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(STAGES)}.")] = None,
    count: Annotated[int, typer.Option(help="Sentences, drawn at random.")] = 250,
    skip: Annotated[int, typer.Option(help="Leave out this many first, to try prompts.")] = 0,
    name: Annotated[str, typer.Option(help="The model's, which tells how it boxes.")] = "saved",
) -> None:
    dataset, rows, waiting = Dataset(data), [], 0
    for stages in only or STAGES:
        vlm = SavedRequests(folder, name)
        (source,) = sources(dataset, ["scans"], "val", {"vlm": vlm, **STAGES[stages]})
        every = [s for s in askable(dataset.sentences("val"), source) if s.dataset == "scanrefer"]
        drawn = Random(0).sample(every, len(every))[skip : skip + count]
        outcomes = ask(dataset, source, drawn, Workers(), Models.at())
        row = {"Stages": stages, "Sentences": len(drawn), "Waiting": vlm.unanswered}
        row["Failed"] = sum(own.failed for own in outcomes) - vlm.unanswered
        if not vlm.unanswered:
            row |= {title: share(outcomes, measure) for title, measure in MEASURES.items()}
            row["Asked"] = round(100 * len(vlm.sentences) / len({own.text for own in drawn}))
            row["Calls"] = round(len(vlm.tokens) / len(drawn), 2)
            row["Tokens"] = round(sum(vlm.tokens) / len(drawn))
        rows.append(row)
        waiting += vlm.unanswered
    method = "In percent. Calls and tokens are means for a sentence, and tokens are estimates."
    print(Table("A VLM on ScanRefer", method, rows).to_markdown())
    raise typer.Exit(bool(waiting))


if __name__ == "__main__":
    typer.run(main)
