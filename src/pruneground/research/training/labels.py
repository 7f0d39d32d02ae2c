"""The labels that the networks learn."""

from collections import Counter

import numpy as np

from pruneground.geometry.arrays import Ints
from pruneground.geometry.objects import SceneObject
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.synthetic.furniture import KINDS

OTHER = "object"
LEAST_EXAMPLES = 15


def common_labels(data: Dataset) -> list[str]:
    """Return the labels with enough training examples to learn. The first stands for all others."""
    counts = Counter(
        noun_key(item.label or OTHER)
        for scene in data.scenes("train")
        for item in data.objects[scene]
    )
    least = LEAST_EXAMPLES if counts.total() > 5000 else 1
    common = {label for label, count in counts.items() if count >= least}
    return [OTHER, *sorted((common | set(KINDS) | {"wall", "floor"}) - {OTHER})]


def label_numbers(objects: list[SceneObject], labels: list[str]) -> Ints:
    """Return each object's place in `labels`."""
    return places_of([item.label or OTHER for item in objects], labels)


def places_of(names: list[str], labels: list[str]) -> Ints:
    """Return each name's place in `labels`. A rare "pizza box" counts as a "box"."""
    places = {label: place for place, label in enumerate(labels)}
    keys = map(noun_key, names)
    return np.array([places.get(key, places.get(key.split(" ")[-1], 0)) for key in keys], int)
