"""Measure how many of the objects listed in the val scans are real and rightly named.

.venv/bin/python benchmarks/inventory.py DATA
"""

import sys
from collections.abc import Iterator

import numpy as np

import pruneground
from pruneground.base.models import Models
from pruneground.geometry.box import iou
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.language.parser import Parser
from pruneground.language.words import noun_key
from pruneground.research.evaluation.dataset import Dataset

GOAL, OVERLAP, FIT = 0.75, 0.25, 0.2


def marks(scene: pruneground.Scene, truth: list[SceneObject]) -> Iterator[tuple[float, bool]]:
    """Yield each listed thing's score, and whether it is right. A true object counts once."""
    lexicon, true, free = Parser.of(Models.at()).lexicon, Layout.of(truth), np.ones(len(truth))
    for match in sorted(scene.objects, key=lambda match: -match.score):
        if match.label not in STRUCTURE:
            fits = [lexicon.fit(noun_key(match.label), noun_key(o.label or "")) for o in truth]
            is_named = (np.array(fits) >= FIT) & (match.label != "object")
            overlaps = iou(match.aabb.low, match.aabb.high, true.low, true.high) * is_named * free
            is_right = overlaps.max() >= OVERLAP
            free[overlaps.argmax()] *= not is_right
            yield match.score, is_right


def main(data: Dataset) -> bool:
    scenes = ((pruneground.load(path), data.objects[s]) for s, path in data.scans("val").items())
    scores, right = np.array([mark for own in scenes for mark in marks(*own)]).T
    for least in (0, 0.3, 0.5, 0.7):
        own = right[scores >= least]
        print(f"--min-score {least}: {own.sum():.0f} right of {len(own)}, {own.mean():.0%}")
    return bool(right.mean() >= GOAL)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Dataset(sys.argv[1])))
