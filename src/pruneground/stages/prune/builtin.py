"""The built-in pruner."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.region import Region
from pruneground.prepare.prepared import PreparedScan
from pruneground.stages import Query
from pruneground.stages.scoring.scorer import Scorer

_BELIEF_KEPT = 0.95
_MARGIN = 0.1  # metres
_ANCHOR_REACH = 0.5  # metres around the best target, within which its anchors are kept too


@dataclass(frozen=True)
class BuiltinPruner:
    """Keeps the smallest region that holds the likely targets and their near anchors."""

    scorer: Scorer

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        plausible = self.scorer.plausible_targets(scan, query)
        if not plausible.any():
            return Region.whole(scan.room)
        layout, ranking = scan.layout, self.scorer.rank(scan, query)
        chances = ranking.chances(query.parse.wants_all)
        if query.parse.wants_all:
            likely = chances > 0.3
        else:
            likely = np.cumsum(chances) - chances < _BELIEF_KEPT
        likely[plausible[ranking.rows].argmax()] = True
        rows = ranking.rows[likely]
        corners = [layout.low[rows] - _MARGIN, layout.high[rows] + _MARGIN]

        near_low, near_high = (
            layout.low[rows[0]] - _ANCHOR_REACH,
            layout.high[rows[0]] + _ANCHOR_REACH,
        )
        for row in ranking.anchors[0].values():
            low, high = (
                np.maximum(layout.low[row], near_low),
                np.minimum(layout.high[row], near_high),
            )
            if (low < high)[:2].all() and scan.objects[row].label not in STRUCTURE:
                corners.append(np.array([low, high]))
        points = np.concatenate(corners)
        return Region.over(points.min(axis=0), points.max(axis=0), scan.room)
