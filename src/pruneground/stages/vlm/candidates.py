"""Choose which objects to offer to a VLM."""

from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box, iou
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.ranking import Ranking
from pruneground.stages.vlm.lineup import MOST_CANDIDATES

_FEWEST, _MOST_AT_A_PLACE = 4, 8
_UNLIKELY = 0.002  # of the belief
_REPEAT = 0.35  # the IoU from which a box adds nothing to a likelier one
_SLACK = 0.15  # metres by which a VLM's box may miss


class Candidate(NamedTuple):
    """An object, its share of the belief before the VLM is asked, and its likely anchors."""

    item: SceneObject
    belief: float
    anchors: tuple[SceneObject, ...] = ()


def likeliest(scan: PreparedScan, ranking: Ranking) -> list[Candidate]:
    """Return the best of a ranking."""
    anchors = [dict.fromkeys(own.values()) for own in ranking.anchors]
    kept = _varied(scan, ranking.rows, ranking.scores)[:MOST_CANDIDATES]
    return [
        Candidate(scan.objects[ranking.rows[n]], belief, tuple(scan.objects[a] for a in anchors[n]))
        for place, (n, belief) in enumerate(kept)
        if place < _FEWEST or belief >= _UNLIKELY
    ]


def at_place(scan: PreparedScan, place: Box, kinds: Floats) -> list[Candidate]:
    """Return things of any kind whose outlines, seen from above, are most like a place's."""
    layout = scan.layout
    low, high = layout.low[:, :2] - _SLACK, layout.high[:, :2] + _SLACK
    fits = iou(low, high, place.low[:2] - _SLACK, place.high[:2] + _SLACK)
    merits = fits * np.sqrt(layout.scores) * (1 + 3 * np.sqrt(kinds))
    merits *= [0.3 if item.label in STRUCTURE else 1 for item in scan.objects]
    rows = np.argsort(-merits)[: min((merits > 0).sum(), 4 * _MOST_AT_A_PLACE)]
    kept = _varied(scan, rows, merits[rows])[:_MOST_AT_A_PLACE]
    return [Candidate(scan.objects[rows[n]], belief) for n, belief in kept]


def _varied(scan: PreparedScan, rows: Ints, scores: Floats) -> list[tuple[int, float]]:
    """Return places in `rows` with their shares of the scores. A repeat gives up its share."""
    low, high = scan.layout.low[rows] - 0.02, scan.layout.high[rows] + 0.02
    shares: dict[int, float] = {}
    for place, share in enumerate(((scores + 1e-9) / (scores + 1e-9).sum()).tolist()):
        overlaps = iou(low[place], high[place], low, high)
        first = next((own for own in shares if overlaps[own] > _REPEAT), place)
        shares[first] = shares.get(first, 0) + share
    return [*shares.items()]
