"""Ground with a checkpoint that cannot read a sentence, but detects by category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.region import Region
from pruneground.language.description import Description
from pruneground.language.kinds import PLAUSIBLE
from pruneground.language.words import noun_key
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.grounder import BuiltinGrounder
from pruneground.stages.protocols import Choice, Query
from pruneground.stages.spatiallm.categories import STOCK_CATEGORIES, STRUCTURAL, everyday_name
from pruneground.stages.spatiallm.crops import among_given, as_object, crops_of
from pruneground.stages.spatiallm.predictor import Predictor

_GOOD_FIT = 0.5  # of a name to a category
_ANCHOR_REACH = 1.5  # metres around the region, in which anchors are detected too


@dataclass(frozen=True)
class CategoryGrounder:
    """Detects the target's and the anchors' categories, and has the built-in grounder choose."""

    predictor: Predictor
    builtin: BuiltinGrounder

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        builtin, scorer, target = self.builtin, self.builtin.scorer, description.target
        names = {n: self._categories(n) for n in (target, *query.parse.describe().anchors)}
        if not names[target]:
            query.note(f"The checkpoint detects no {target}, so the built-in grounder was used.")
            return builtin.ground(scan, query, region, description)
        wanted = dict.fromkeys(category for own in names.values() for category in own)
        structure = [c for c in wanted if c in STRUCTURAL and c not in self._boxed]
        around = Region.over(region.low - _ANCHOR_REACH, region.high + _ANCHOR_REACH, scan.room)
        crops, boxed = crops_of(scan, query, around), [c for c in wanted if c not in structure]
        found = (
            one for c in crops for one in self.predictor.detect(c, boxed, structure=bool(structure))
        )
        detected = [as_object(n, everyday_name(f.name), f.box, crops) for n, f in enumerate(found)]

        # Anchors that lie further off, or that the checkpoint does not know, stay as perceived.
        chances = [scorer.parser.kinds.chances(scan.layout, name) for name in names if names[name]]
        replaced = (np.max(chances, axis=0) >= PLAUSIBLE) & around.covers(scan.layout.centers)
        others = [scan.objects[row] for row in np.flatnonzero(~replaced)]
        # The scorer favours a label that matches word for word, but each category was asked for.
        asked = {everyday_name(c): {name: 1.0} for name in reversed(names) for c in names[name]}
        detected = [replace(o, label_probabilities=asked.get(o.label or "", {})) for o in detected]
        mixed = replace(scan, objects=(*detected, *others))
        anew = scorer.query(mixed, query.parse, query.viewpoint, query.notes)
        choices = builtin.ground(mixed, anew, region, description)
        return among_given(scan, query, choices)

    @property
    def _boxed(self) -> Sequence[str]:
        return self.predictor.checkpoint.skills.categories or STOCK_CATEGORIES

    def _categories(self, name: str) -> list[str]:
        known = [*self._boxed, *(STRUCTURAL if self._boxed is STOCK_CATEGORIES else ())]
        fit, key = self.builtin.scorer.parser.lexicon.fit, noun_key(name)
        return [c for c in known if fit(key, noun_key(everyday_name(c))) >= _GOOD_FIT]
