"""Tell which newly detected objects are the ones that were known in the same place."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from pruneground.geometry.box import iou
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE, SceneObject

SAME = 0.25  # the IoU from which two sightings are of one object
_GROWN = 0.45  # the IoU that it counts as, if all of an object's points went to another


def overlaps(ones: Sequence[SceneObject], others: Sequence[SceneObject]) -> np.ndarray:
    """Return the IoU of each pair of one room's objects. Flat things are given some depth."""
    low, high = (
        np.array([getattr(o.box, end) for o in (*ones, *others)]).reshape(-1, 3) + pad
        for end, pad in (("low", -0.03), ("high", 0.03))
    )
    count = len(ones)
    return iou(low[:count, None], high[:count, None], low[count:], high[count:])


def succession(old: Sequence[SceneObject], new: Sequence[SceneObject]) -> np.ndarray:
    """Like `overlaps`, but it also counts that a glimpse grew into a whole object."""
    if not (old and new):
        return overlaps(old, new)
    rows = [np.asarray(item.rows) for item in (*old, *new)]
    sizes = np.array([len(own) for own in rows])
    entries = np.ones(sizes.sum(), np.int32), np.concatenate(rows), np.r_[0, sizes.cumsum()]
    members = csr_array(entries)
    shared = (members[: len(old)] @ members[len(old) :].T).toarray()
    return np.maximum(overlaps(old, new), _GROWN * shared / sizes[: len(old), None])


def paired(
    old: Sequence[SceneObject],
    new: Sequence[SceneObject],
    shared: np.ndarray,
    corrected: Collection[int | str],
) -> Iterator[tuple[int, int]]:
    """Yield places in `old` and `new` that are one object. The surest on both sides pair first."""
    if not (old and new):
        return
    layout = Layout.of([*old, *new])
    roots = np.sqrt(layout.label_probabilities)
    sure = np.array([1 + 9 * (o.id in corrected) + 3 * o.is_listed for o in old])
    weights = np.outer(sure * layout.scores[: len(old)], layout.scores[len(old) :])
    weights *= [1 + 3 * item.is_listed for item in new]
    alike = roots[: len(old)] @ roots[len(old) :].T
    merits = shared * weights * (0.3 + alike) * (shared > SAME)
    # A name must not pass from a vase to the table whose points took it in.
    rows = [n for n, item in enumerate(old) if item.id in corrected]
    merits[rows] *= (alike[rows] > 0.5) | (overlaps([old[n] for n in rows], new) > SAME)
    is_taken = np.zeros(len(old), bool), np.zeros(len(new), bool)
    for place in np.argsort(-merits, axis=None)[: np.count_nonzero(merits)].tolist():
        one, other = divmod(place, len(new))
        if not (is_taken[0][one] or is_taken[1][other]):
            is_taken[0][one] = is_taken[1][other] = True
            yield one, other


def is_a_thing(item: SceneObject) -> bool:
    return item.is_listed and item.label not in STRUCTURE
