"""A recipe for each model. Needs the `train` extra."""

from collections.abc import Collection
from pathlib import Path

from pruneground.base.errors import InputError, needing
from pruneground.base.progress import Progress
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.run import Run

_VERSION = 5  # of what a run keeps in its folder


def train_models(
    data: Dataset, output: Path, names: Collection[str], length: float, progress: Progress
) -> None:
    """Run the named recipes. Each reads earlier models from `output`, or else the package."""
    if not data.scenes("train"):
        raise InputError(f"{data.root} has no objects in its train split")
    with needing("train", "training"):
        from pruneground.research.training import (
            aligner,
            language,
            namer,
            perception,
            sight_calibration,
            words,
        )

        recipes = {
            "words": words.train_words,
            "namer": namer.train_namer,
            "perception": perception.train_perception,
            "language": language.train_language,
            "aligner": aligner.train_aligner,
            "sight": sight_calibration.train_sight,
        }
        run = Run(output, length, progress)
        run.claim(f"{_VERSION} {data.fingerprint('train')}")
        for name in (name for name in recipes if name in names):
            recipes[name](data, run)
