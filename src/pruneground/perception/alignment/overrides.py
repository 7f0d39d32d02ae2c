"""The up direction and the unit, as users state them."""

import re
from collections.abc import Sequence

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, rounded

type Up = str | Sequence[float] | Floats
type Unit = str | float

UNITS = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254, "feet": 0.3048}
UNIT_NAMES = {metres: name for name, metres in UNITS.items()}
_SPELLINGS = (
    "m|met(re|er)s?",
    "cm|centimet(re|er)s?",
    "mm|millimet(re|er)s?",
    "in|inch(es)?",
    "ft|feet|foot",
)


def up_from(given: Up) -> Floats:
    """Return the unit vector that "y", "-z", "0,1,0.1" or three numbers stand for."""
    if isinstance(given, str) and (axis := re.fullmatch(r"([-+]?)([xyz])", given.strip().lower())):
        return np.eye(3)["xyz".index(axis[2])] * (-1 if axis[1] == "-" else 1) + 0.0
    try:
        vector = np.array(given.split(",") if isinstance(given, str) else given, np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(0)
    if vector.shape != (3,) or not 1e-9 < np.abs(vector).max() < 1e9:
        raise InputError(f"up is an axis such as y or -z, or a direction X,Y,Z; not {given!r}")
    return vector / np.linalg.norm(vector)


def unit_from(given: Unit) -> float:
    """Return the metres in a unit that is named, or given as that number."""
    for spelling, metres in zip(_SPELLINGS, UNITS.values(), strict=True):
        if re.fullmatch(spelling, str(given).strip().lower()):
            return metres
    try:
        metres = float(given)
    except (TypeError, ValueError):
        metres = 0
    if not 1e-9 < metres < 1e9:
        raise InputError(f"a unit is m, cm, mm, in, ft or its length in metres; not {given!r}")
    return metres


def up_name(up: Floats) -> str:
    """Return a direction as `up_from` reads it."""
    if np.abs(up).max() < 1:
        return ",".join(map(str, rounded(up.round(3))))
    return "-" * int(up.sum() < 0) + "xyz"[np.abs(up).argmax()]
