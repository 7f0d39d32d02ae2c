"""Calibrate the open vocabulary on the true objects of the training scans."""

from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from pruneground.base.caching import Cache
from pruneground.base.errors import InputError
from pruneground.base.output import replacing
from pruneground.formats.objects_json import ObjectList
from pruneground.geometry.arrays import Floats, Ints, softmax
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.kinds import ACCEPTABLE_FIT
from pruneground.language.lexicon import usual_name
from pruneground.language.parser import Parser
from pruneground.language.synonyms import GROUPS, SYNONYMS
from pruneground.language.words import noun_key
from pruneground.perception.preparing import prepare_scan
from pruneground.perception.sight.calibration import SIDES, Calibration
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.evaluation.records import room_of
from pruneground.research.training.labels import OTHER, common_labels, label_numbers
from pruneground.research.training.run import Run
from pruneground.stages.builtin.embeddings import Embeddings

ENCODER = "google/siglip-base-patch16-224"
_ABSENT_REFUSED, _MOST_ROOMS = 0.95, 24


def train_sight(data: Dataset, run: Run, encoder: str = ENCODER) -> None:
    """Write `sight.npz` and `glossary.npz`. Vectors are kept in the cache, so a rerun resumes."""
    models, looks, labels = (
        run.models,
        Embeddings(encoder, cache=Cache.chosen()),
        common_labels(data),
    )
    rooms, files = [], {room_of(scene): (scene, p) for scene, p in data.scans("train").items()}
    chosen = [*files.values()][: run.scaled(_MOST_ROOMS)]
    for number, (scene, path) in enumerate(chosen):
        run.progress("Looking at objects", number / len(chosen))
        points, _ = read_labelled(path)
        (scan,) = prepare_scan(
            points, models, listed=ObjectList(data.objects[scene]), up="z", unit="m", one_room=True
        ).rooms
        things = [item for item in scan.objects if item.label not in STRUCTURE]
        if things and scan.points is not None and scan.points.rgb is not None:
            sides = np.stack([looks.of_objects(scan, things, rank) for rank in range(SIDES)], 1)
            rooms.append((sides, label_numbers(things, labels)))
    if not rooms:
        raise InputError(f"{data.root} has no coloured scans in scans/train")

    sides, truth = map(np.concatenate, zip(*rooms, strict=True))
    pictures = sides[:, 0]
    every = np.concatenate([label_numbers(data.objects[s], labels) for s in data.scenes("train")])
    counts = np.sqrt(np.bincount(every, minlength=len(labels)) + 1)
    vectors = looks.of_phrases(labels).astype(np.float16)
    priors, typical = np.log(counts / counts.sum()), pictures.mean(axis=0)
    untuned = Calibration(encoder, tuple(labels), vectors, priors, typical, 1, 0)

    def tuned(values: Floats) -> Calibration:
        return untuned._replace(sharpness=100 * values[0], typical=typical * values[1])

    def surprise(values: Floats) -> float:
        chances = softmax(tuned(values).logits(pictures, vectors) + priors)
        return -np.log(chances[np.arange(len(truth)), truth]).mean()

    fitted = tuned(minimize(surprise, [1, 0.5], bounds=[(0.01, 3), (0, 1)]).x)
    lexicon, false_alarms = Parser.of(models).lexicon, []
    for label, vector in zip(labels, vectors, strict=True):
        rivals = lexicon.fits(label, fitted.labels)[:, 0] < ACCEPTABLE_FIT
        lacking = (own for own, kinds in rooms if rivals[kinds].all())
        false_alarms += [
            fitted.odds(partial(_seen, own), len(own), vector, rivals).max() for own in lacking
        ]
    fitted = fitted._replace(threshold=float(np.quantile(false_alarms, _ABSENT_REFUSED)))
    arrays: dict[str, Any] = fitted._asdict() | {"terms": run.terms}
    with replacing(run.output / "sight.npz") as file:
        np.savez(file, **arrays)
    write_glossary(labels, looks, run)


def write_glossary(labels: list[str], looks: Embeddings, run: Run) -> None:
    """Encode the common labels and the everyday things, but not the words for groups of them."""
    common = {usual_name(noun_key(label)) for label in labels}
    names = sorted((common | (SYNONYMS.keys() - GROUPS.keys())) - {OTHER})
    with replacing(run.output / "glossary.npz") as file:
        vectors = looks.of_phrases(names).astype(np.float16)
        np.savez(file, names=names, vectors=vectors, terms=run.terms)


def _seen(sides: Floats, rows: Ints, rank: int) -> Floats:
    return sides[rows, rank]
