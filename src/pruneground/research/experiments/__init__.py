"""The paper's experiments, for any choice of stages. Needs the `experiments` extra."""

from collections.abc import Callable, Collection, Iterator

from pruneground.api import check_options
from pruneground.base.errors import InputError, needing
from pruneground.base.output import make_folder
from pruneground.research.experiments.lab import Lab
from pruneground.research.experiments.report import Table, save


def run_experiments(lab: Lab, names: Collection[str]) -> Iterator[Table]:
    """Yield the named tables, each once it is saved in the lab's folder."""
    with needing("experiments", "running the experiments"):
        from pruneground.research.experiments import accuracy, anchors, cost, plots, pruning, study

    check_options(lab.options)
    if lab.options.get("grounder", "auto") == "auto":  # the tables are of the paper's stages
        lab.options = lab.options | {"grounder": "builtin"}
    if not lab.data.sentences(lab.split):
        raise InputError(f"{lab.data.root} has no {lab.split} sentences")
    lab.data.target(lab.data.sentences(lab.split)[0])  # a hidden split has none
    make_folder(lab.folder)
    # The cost comes first, while this process holds no large model beside the one measured.
    experiments: dict[str, Callable[[Lab], Table]] = {
        "cost": cost.time_and_memory,
        "main": accuracy.main_results,
        "ablation": accuracy.ablation,
        "looks": accuracy.second_looks,
        "candidates": pruning.candidates,
        "recall": pruning.recall,
        "views": pruning.views,
        "vlms": pruning.vlms,
        "anchors": anchors.added_anchors,
        "grounders": accuracy.other_grounders,
        "study": study.rating_sheet,
    }
    for name in (name for name in experiments if name in names):
        table = experiments[name](lab)
        if table.curves and table.rows:
            plots.draw(table, lab.folder / f"{name}.png")
        save(table, lab.folder, name, lab.settings())
        yield table
