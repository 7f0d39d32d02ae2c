"""The built-in pruner."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.region import SMALLEST_SIDE, Region
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Query
from pruneground.stages.ranking import Ranking

_PRICE = 0.68  # the belief that is worth searching the whole floor for
_SIGHTED_DISCOUNT = 0.03
_MARGIN = 0.05  # metres
_ANCHOR_REACH = 0.2  # metres around the best target, within which its anchors are kept too
_PLACES_PER_SIDE = 12


@dataclass(frozen=True)
class BuiltinPruner:
    """Keeps the smallest region that holds the likely targets and their near anchors.

    Attributes:
        sighted: Whether the grounder will judge adjectives by sight, and so needs more rivals.
        generous: Whether it will judge every sentence by sight.
    """

    sighted: bool = False
    generous: bool = False

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        plausible = query.plausible
        if not plausible.any():
            return Region.whole(scan.room)
        layout, ranking = scan.layout, query.ranking
        low, high = layout.low[ranking.rows, :2] - _MARGIN, layout.high[ranking.rows, :2] + _MARGIN
        needed = np.zeros(len(low), bool)
        needed[0] = needed[plausible[ranking.rows].argmax()] = True
        chances = ranking.scores
        if query.parse.wants_all:
            likely = needed | (chances > (0.03 if self.generous else 0.3))
        else:
            price = _PRICE / max(float(scan.room.size[:2].prod()), SMALLEST_SIDE**2)
            if self.generous or (self.sighted and query.parse.target.adjectives):
                price *= _SIGHTED_DISCOUNT
            likely = _worth_keeping(low, high, chances / (chances.sum() + 1e-9), needed, price)
        points = np.vstack([low[likely], high[likely], *_near_anchors(scan, ranking)])
        return Region.over(points.min(axis=0), points.max(axis=0), scan.room)


def _worth_keeping(low: Floats, high: Floats, beliefs: Floats, needed: Mask, price: float) -> Mask:
    """Mark the boxes in the rectangle that holds the most belief, less a `price` for its area."""
    holds, widths = [], []
    for starts, ends in zip(low.T, high.T, strict=True):
        first, last = -_places(-starts, needed)[:, None], _places(ends, needed)
        inside = (starts >= first[..., None]) & (ends <= last[:, None])
        holds.append(inside.reshape(-1, len(beliefs)))
        widths.append(np.maximum(last - first, SMALLEST_SIDE).ravel())
    gains = (holds[0] * beliefs) @ holds[1].T - price * np.outer(*widths)
    along_x, along_y = np.unravel_index(gains.argmax(), gains.shape)
    return np.asarray(holds[0][along_x] & holds[1][along_y])


def _places(edges: Floats, needed: Mask) -> Floats:
    """Return the places that a side may take: a few of the edges, from the needed ones outwards."""
    beyond = np.sort(edges[edges >= edges[needed].max()])
    if len(beyond) <= _PLACES_PER_SIDE:
        return beyond
    return beyond[np.linspace(0, len(beyond) - 1, _PLACES_PER_SIDE, dtype=int)]


def _near_anchors(scan: PreparedScan, ranking: Ranking) -> list[Floats]:
    """Return corners of the parts of the best target's anchors that lie close to it."""
    low, high, best = scan.layout.low[:, :2], scan.layout.high[:, :2], ranking.rows[0]
    corners = []
    for row in ranking.anchors[0].values():
        near_low = np.maximum(low[row], low[best] - _ANCHOR_REACH)
        near_high = np.minimum(high[row], high[best] + _ANCHOR_REACH)
        if (near_low < near_high).all() and scan.objects[row].label not in STRUCTURE:
            corners += [near_low, near_high]
    return corners
