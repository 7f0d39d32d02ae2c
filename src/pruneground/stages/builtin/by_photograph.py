"""Correct the names of a room's objects from the photographs that it was made from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.language.description import EARLIER_NAME, SPEAKER_NAME, Mention, Parse
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.language.lexicon import usual_name
from pruneground.language.synonyms import GROUPS
from pruneground.language.words import noun_key
from pruneground.perception.detection.naming import with_label
from pruneground.perception.prepared import PreparedScan
from pruneground.perception.sight.glossary import Glossary
from pruneground.stages.builtin.embeddings import Embeddings

_MOST_RIVALS, _MOST_SEARCHED = 12, 70  # objects looked at, for each noun and for one not yet found
_FOUND = 0.4  # the chance from which a noun needs no search
_LEAST_SCORE = 0.1
_NO_THINGS = ("thing", SPEAKER_NAME, EARLIER_NAME, *STRUCTURE)


def is_photographed(scan: PreparedScan) -> bool:
    """Whether it has photographs, or textures from which pictures like them can be drawn."""
    points = scan.file_points
    return points is not None and (bool(points.photographs) or points.has_textures)


@dataclass(frozen=True)
class Renamer:
    """Looks at what a sentence's nouns may mean, and at the rest only if one of them is missing."""

    embeddings: Embeddings
    glossary: Glossary
    kinds: Kinds

    def renamed(self, scan: PreparedScan, parse: Parse) -> PreparedScan:
        things = (parse.target, *(parse.mentions[n] for n in parse.anchors()), *parse.stance)
        nouns = [own for own in things if own.name not in _NO_THINGS]
        if not nouns or scan.objects_are_given or not scan.objects or not is_photographed(scan):
            return scan
        glossary, likely = self._glossary(nouns), self._chances(scan, nouns)
        rows = np.argsort(-likely)[:, :_MOST_RIVALS]
        rows = np.unique(rows[np.take_along_axis(likely, rows, 1) >= PLAUSIBLE])
        revised = self._revised(scan, rows, glossary)
        if self._chances(revised, nouns).max(axis=1).min() >= _FOUND:
            return revised
        scores = scan.layout.scores * [
            item.label not in ("floor", "ceiling") for item in scan.objects
        ]
        others = np.argsort(-scores)[: min((scores >= _LEAST_SCORE).sum(), _MOST_SEARCHED)]
        return self._revised(scan, np.union1d(rows, others), glossary)

    def _chances(self, scan: PreparedScan, nouns: list[Mention]) -> Floats:
        return np.array([self.kinds.chances(scan.layout, own) for own in nouns])

    def _glossary(self, nouns: list[Mention]) -> Glossary:
        names = {usual_name(own.name) for own in nouns if not own.kinds}
        new = sorted(names - {*self.glossary.names, *GROUPS})
        self._check(vectors := self.embeddings.of_phrases(new))
        return self.glossary.with_names(new, vectors)

    def _revised(self, scan: PreparedScan, rows: Ints, glossary: Glossary) -> PreparedScan:
        pictures = self.embeddings.of_crops(scan, [scan.objects[row] for row in rows])
        self._check(pictures.values())
        objects = (
            with_label(o, glossary.chances(pictures[o], _by_shape(o)), glossary.names)
            if o in pictures
            else o
            for o in scan.objects
        )
        return replace(scan, objects=tuple(objects))

    def _check(self, vectors: Iterable[Floats]) -> None:
        if any(len(own) != self.glossary.vectors.shape[1] for own in vectors):
            raise InputError("the open vocabulary was fitted to another model")


def _by_shape(item: SceneObject) -> Counter[str]:
    chances: Counter[str] = Counter()
    for label, chance in (item.label_probabilities or {item.label or "": 1}).items():
        chances[usual_name(noun_key(label))] += chance  # type: ignore[assignment]
    return chances
