"""Choose among the ways to read a capture's poses, by how well its frames then agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pruneground.formats.captures.overlap import Fit, Overlap
from pruneground.geometry.arrays import Floats

_STRETCHES = np.geomspace(5e-4, 50, 41)
_DOUBTFUL = 0.15  # the share of contradictions; good poses have under 0.05
_EXACT = 1.3  # score for each point that is near; the errors are then about 1%
_FAR_APART = 5  # depths between the cameras of a pair
_SHALLOW, _DEEP = 0.5, 6  # metres; indoors, the median depth lies between

# Floors and walls meet by chance under some of so many readings, so the less likely one is, the
# more score it must gain. One pair of frames that agree well gains about 1.
_ANY, _OTHER_ORDER, _ODD_SCALE = 0.15, 0.5, 1.5
_EXPLAINED = 0.3
_UNPROMPTED, _UNPROMPTED_SCALE = 1.5, 2.5  # where nothing speaks against the stated reading


class Candidate(NamedTuple):
    """One reading of the poses.

    Attributes:
        order: How their numbers are ordered, if not as usual.
        poses: (N, 4, 4) camera-to-world matrices, with y down and z forward.
        stretch: The factor that brings their positions into the unit of the depth.
    """

    order: str
    convention: str
    poses: Floats
    stretch: float = 1
    fit: Fit = Fit(0, 0, 0)


def best_candidate(overlap: Overlap, candidates: list[Candidate], usual: list[float]) -> Candidate:
    """Return the first candidate, unless another is proven better. Usual stretches are favoured."""
    stated, *_ = tried = [own._replace(fit=overlap.fit(own.poses)) for own in candidates]
    is_far_apart = overlap.baseline(stated.poses) > _FAR_APART * overlap.depth
    is_suspect = (
        is_far_apart or stated.fit.clashes(_DOUBTFUL) or not _SHALLOW < overlap.depth < _DEEP
    )
    # With jittery poses, or of a flat wall, frames agree best if the cameras do not move at all.
    unmoved = overlap.fit(np.broadcast_to(np.eye(4), stated.poses.shape))
    rival = stated.fit if is_far_apart else max(stated.fit, unmoved)
    for own in list(tried):
        stretched = _best_stretched(overlap, own, usual)
        if stretched.fit.beats(max(overlap.fits(own.poses, [1] if is_far_apart else [0, 1]))):
            tried.append(stretched)

    def is_proven(own: Candidate) -> bool:
        needed = _ANY + _OTHER_ORDER * (own.order != stated.order)
        needed += _ODD_SCALE * (own.stretch not in usual)
        needed += 0 if is_suspect else _UNPROMPTED + _UNPROMPTED_SCALE * (own.stretch != 1)
        gained = own.fit.score - max(stated.fit.score, 0)
        # It must explain what was contradicted, and not just pull the frames apart.
        needed = max(needed, _EXPLAINED * stated.fit.through)
        return gained > needed and own.fit.beats(rival) and not own.fit.clashes(_DOUBTFUL)

    proven = list(filter(is_proven, tried))
    top = max((own.fit for own in proven), default=stated.fit)
    return next((own for own in proven if not top.beats(own.fit)), stated)


def _best_stretched(overlap: Overlap, candidate: Candidate, usual: list[float]) -> Candidate:
    def best_of(stretches: Sequence[float] | Floats) -> Candidate:
        fit, stretch = max(zip(overlap.fits(candidate.poses, stretches), stretches, strict=True))
        return candidate._replace(stretch=float(stretch), fit=fit)

    known, free = best_of(usual), best_of(_STRETCHES)
    for step in (1.06, 1.01):
        free = best_of(free.stretch * step ** np.arange(-3, 4))
    # Where the poses drift, some odd stretch always fits a little better than the true one.
    is_exact = free.fit.score > _EXACT * free.fit.near
    return (
        free if free.fit.beats(known.fit) and (is_exact or known.fit.clashes(_DOUBTFUL)) else known
    )
