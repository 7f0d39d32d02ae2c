"""Make one object of those that two tiles both found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from pruneground.geometry.arrays import Ints
from pruneground.geometry.objects import STRUCTURE, SceneObject

_COMPARED = 2_000_000  # of the scan's points
_NESTED, _SAME = 0.5, 0.4  # of the smaller one's points, and of both's


@dataclass(frozen=True)
class Sighting:
    """An object as one tile saw it.

    Attributes:
        item: In its room's frame, with the rows of the whole scan.
        own: The share of its points that lie in the tile proper.
        is_cut: Whether it reaches the edge of what the tile saw.
    """

    item: SceneObject
    room: int
    tile: int
    own: float
    is_cut: bool

    @property
    def rows(self) -> Ints:
        assert self.item.rows is not None
        return self.item.rows


def merged(sightings: Sequence[Sighting], points: int) -> list[tuple[Sighting, set[int]]]:
    """Return the best sighting of each object, and the rooms that saw it.

    An object that was cut gets the rows of its other pieces, though not yet the box around them.
    """
    step = points // _COMPARED + 1
    samples = [own.rows[own.rows % step == 0] // step for own in sightings]
    sizes = np.array([len(sample) for sample in samples])
    members = csr_array(
        (np.ones(sizes.sum(), np.int32), np.concatenate(samples), np.r_[0, np.cumsum(sizes)]),
        (len(sightings), points // step + 1),
    )
    overlaps = members @ members.T
    merits = [own.item.score * (0.5 + own.own) * (0.5 if own.is_cut else 1) for own in sightings]
    taken, kept = np.zeros(len(sightings), bool), []
    for number in np.argsort(np.negative(merits), kind="stable"):
        if taken[number]:
            continue
        best, rooms, taken[number] = sightings[number], {sightings[number].room}, True
        run = slice(*overlaps.indptr[number : number + 2])
        for other, shared in zip(overlaps.indices[run], overlaps.data[run], strict=True):
            rival = sightings[other]
            if taken[other] or rival.tile == best.tile:
                continue
            is_alike = rival.item.label == best.item.label
            is_same = shared > _SAME * (sizes[number] + sizes[other] - shared)
            if is_same or (is_alike and shared > _NESTED * min(sizes[number], sizes[other])):
                taken[other] = True
                rooms.add(rival.room)
                if best.is_cut and is_alike and best.item.label not in STRUCTURE:
                    rows = np.union1d(best.rows, rival.rows)
                    best = replace(best, item=replace(best.item, rows=rows))
        kept.append((best, rooms))
    return kept
