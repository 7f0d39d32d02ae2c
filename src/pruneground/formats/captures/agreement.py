"""Find the reading of a capture's poses and depth scale under which its frames agree."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from pruneground.base.errors import InputError
from pruneground.formats.captures.candidates import Candidate, best_candidate
from pruneground.formats.captures.capture import Capture
from pruneground.formats.captures.overlap import Fit, Overlap, View, compared_pairs
from pruneground.formats.trajectories import CONVENTIONS, camera_to_world
from pruneground.geometry.arrays import Floats

_USUAL_STEPS = (1000, 5000, 6553.5, 10_000, 512, 256, 100)
_UNITS = {0.001: "millimetres", 0.01: "centimetres", 0.0254: "inches", 0.3048: "feet"}
# Shares of contradictions. Poses that drift rarely reach 0.3, and wrong ones are mostly over 0.6.
_WRONG, _WRONG_SEQUENCE = 0.4, 0.3
_ZOOMS = (0.65, 0.75, 0.87, 1.15, 1.3)


class Reading(NamedTuple):
    """How a capture is read.

    Attributes:
        poses: (N, 4, 4) camera-to-world matrices, with y down and z forward.
        steps: The depth images' units in one unit of those poses.
        metres_per_unit: None if neither the depth nor the poses are in a unit that is known.
    """

    poses: Floats
    steps: float
    metres_per_unit: float | None
    notes: tuple[str, ...]


class _Scale(NamedTuple):
    """The depth images' units in a metre, and the metres in a unit of the poses."""

    steps: float
    unit: float


def agreed_reading(
    capture: Capture,
    spelt: dict[str, Floats],
    view: Callable[[int], View],
    steps: float,
    is_scale_given: bool,
    convention: str | None,
) -> Reading:
    """Take the stated reading, unless the frames agree far better under another.

    Args:
        spelt: The poses as matrices, for each order in which their numbers make sense.
        view: Decodes a frame by its number, with `steps` to the metre.
        convention: The user's own, which is obeyed even if the frames disagree.
    """
    conventions = [convention] if convention else dict.fromkeys([capture.poses, *CONVENTIONS])
    candidates = [
        Candidate(order, own, camera_to_world(spelt[order], own))
        for order, own in product(spelt, conventions)
    ]
    best, notes = candidates[0], []
    sequences, view = [frame.sequence for frame in capture.frames], cache(view)
    if pairs := compared_pairs(best.poses, sequences):
        usual = list(_usual_scales(steps, is_scale_given))
        best = best_candidate(Overlap(view, pairs), candidates, usual)
        if best.fit.clashes(_WRONG):
            if not convention:
                raise InputError(
                    "the frames disagree where they overlap; check --intrinsics and "
                    "--depth-scale, or say with --poses how the poses are meant"
                )
            notes.append("The frames disagree where they overlap, and were fused as --poses says.")
        poses = _stretched(best.poses, best.stretch)
        _check_sequences(view, poses, sequences, sorted({n for pair in pairs for n in pair}))
        if capture.is_camera_assumed:
            _check_focal_length(view, pairs, poses)
    return _explained(best, candidates[0].convention, steps, is_scale_given, notes)


def _explained(
    best: Candidate, stated: str, steps: float, is_scale_given: bool, notes: list[str]
) -> Reading:
    scales = _usual_scales(steps, is_scale_given)
    # Overlap tells only the ratio of the two units, so one of them is taken to be as stated.
    trusts_depth = is_scale_given or best.stretch < 0.1
    odd = _Scale(steps, best.stretch) if trusts_depth else _Scale(steps * best.stretch, 1)
    scale, is_metric = scales.get(best.stretch, odd), trusts_depth or best.stretch in scales
    if best.order:
        notes.append(f"The poses were taken to be {best.order}.")
    if best.convention != stated:
        meaning = CONVENTIONS[best.convention]
        notes.append(f"The poses were taken to be {meaning}; --poses overrides that.")
    if scale.steps != steps:
        unit = "the metre" if is_metric else "the poses' unit"
        notes.append(
            f"Depth was taken to have {scale.steps:,.5g} steps to {unit}; "
            "--depth-scale overrides that."
        )
    if scale.unit != 1:
        unit = _UNITS.get(scale.unit, f"units of about {scale.unit:.3g} m")
        notes.append(f"The poses were taken to be in {unit}. Answers are in metres.")
    return Reading(
        _stretched(best.poses, scale.unit), scale.steps, 1 if is_metric else None, tuple(notes)
    )


def _usual_scales(steps: float, is_given: bool) -> dict[float, _Scale]:
    """Key pairs of usual units by how far they stretch the poses against the stated depth."""
    others = () if is_given or steps == 1 else _USUAL_STEPS
    scales = [
        *(_Scale(steps, unit) for unit in (1, *_UNITS)),
        *(_Scale(own, 1) for own in others),
        *(_Scale(own, 0.001) for own in others[:3]),
    ]
    return {round(own.steps * own.unit / steps, 9): own for own in reversed(scales)}


def _stretched(poses: Floats, factor: float) -> Floats:
    stretched = poses.copy()
    stretched[:, :3, 3] *= factor
    return stretched


def _check_sequences(
    view: Callable[[int], View], poses: Floats, sequences: list[str], numbers: list[int]
) -> None:
    for name in list(dict.fromkeys(sequences))[1:]:
        pairs = [
            (a, b) for a, b in combinations(numbers, 2) if sequences[a] != sequences[b] == name
        ]
        if pairs and Overlap(view, pairs).fit(poses).clashes(_WRONG_SEQUENCE):
            raise InputError(
                f"{name} does not share a world frame with the sequences before it; "
                "open one sequence's folder"
            )


def _check_focal_length(
    view: Callable[[int], View], pairs: list[tuple[int, int]], poses: Floats
) -> None:
    def fit(zoom: float) -> Fit:
        def zoomed(number: int) -> View:
            return View(view(number).depth, view(number).intrinsics * [zoom, zoom, 1, 1])

        return Overlap(zoomed, pairs).fit(poses)

    if max(map(fit, _ZOOMS)).beats(fit(1)):
        raise InputError("the frames do not fit their layout's usual camera; give --intrinsics")
