"""A recipe for each model. Needs the `train` extra."""

from collections.abc import Collection

from pruneground.base.errors import InputError, needing
from pruneground.base.models import Terms
from pruneground.research.evaluation.dataset import Dataset, is_scannets
from pruneground.research.training.run import Run

_VERSION = 7  # of what a run keeps in its folder
_ON_SCANNET = ("scanrefer", "nr3d", "sr3d")


def terms_of(data: Dataset) -> Terms:
    """Return the terms of data that is known to come from ScanNet. Other data is the user's own."""
    is_downloaded = any(map(is_scannets, data.scans("train").values()))
    has_sentences = any(own.dataset.lower() in _ON_SCANNET for own in data.sentences("train"))
    return Terms.NON_COMMERCIAL if is_downloaded or has_sentences else Terms.OPEN


def train_models(data: Dataset, run: Run, names: Collection[str]) -> None:
    """Run the named recipes. Each reads earlier models from the run's folder, or the package."""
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
        run.claim(f"{_VERSION} {data.fingerprint('train')}")
        for name in (name for name in recipes if name in names):
            recipes[name](data, run)
