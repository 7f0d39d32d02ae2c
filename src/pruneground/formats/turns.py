"""How a listed box is turned: a matrix, a quaternion, or an angle about up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import turn_about_z
from pruneground.geometry.frame import axes_around

_UPRIGHT = 0.9  # the cosine of a box's tilt


class Turn(NamedTuple):
    """A turn that the file does not spell out in full.

    Attributes:
        values: One angle, or the four parts of a quaternion.
        form: "degrees", "radians", "xyzw" or "wxyz"; empty if the file does not say.
    """

    values: Floats
    form: str = ""


def matrices(turns: Sequence[Turn], up: Floats) -> list[Floats]:
    """Return each turn's matrix. What one leaves unsaid, the whole list settles."""
    unsaid = [turn.values for turn in turns if not turn.form]
    is_beyond_a_circle = any(abs(own[0]) > 2 * np.pi + 0.01 for own in unsaid if len(own) == 1)
    forms = {
        1: "degrees" if is_beyond_a_circle else "radians",
        4: _order([own for own in unsaid if len(own) == 4], up),
    }
    return [_matrix(values, form or forms[len(values)], up) for values, form in turns]


def _order(quaternions: list[Floats], up: Floats) -> str:
    """Return the order under which the boxes stand upright."""
    kept_up = {
        order: min((up @ _matrix(own, order, up) @ up for own in quaternions), default=1)
        for order in ("xyzw", "wxyz")
    }
    best = max(kept_up, key=kept_up.__getitem__)
    if kept_up[best] < _UPRIGHT:
        raise InputError(
            'the order of the quaternions is unclear; write each as {"x", "y", "z", "w"}'
        )
    return best


def _matrix(values: Floats, form: str, up: Floats) -> Floats:
    if len(values) == 1:
        axes = axes_around(up)
        return (
            axes @ turn_about_z(np.radians(values[0]) if form == "degrees" else values[0]) @ axes.T
        )
    from scipy.spatial.transform import Rotation

    return Rotation.from_quat(values, scalar_first=form == "wxyz").as_matrix()
