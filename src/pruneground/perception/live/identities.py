"""Give out ids, and give a moved object its own back."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct

from pruneground.geometry.layout import own_sides
from pruneground.geometry.objects import SceneObject

_UNSURE = "object"  # small things are often named otherwise each time
_REMEMBERED = 200
_SIZE_SLACK, _SIZE_SHARE, _COLOUR_SLACK = 0.08, 0.25, 40  # metres, of each side, and of 255
_NUDGED = 0.6  # metres, within which a move is plain even among twins


class Trace(Struct):
    """What is remembered of an object that is gone. `center` is in the file's frame, in metres."""

    id: int | str
    label: str
    sides: list[float]
    rgb: list[float]
    center: list[float]

    @classmethod
    def of(cls, item: SceneObject, metres_per_unit: float) -> "Trace":
        center = (item.file_box or item.box).center * metres_per_unit
        rgb = [0.0] * 3 if item.rgb is None else item.rgb.tolist()
        sides = own_sides(item.box.size[None])[0].tolist()
        return cls(item.id, (item.is_listed and item.label) or _UNSURE, sides, rgb, center.tolist())

    def is_like(self, other: "Trace") -> bool:
        slack = _SIZE_SLACK + _SIZE_SHARE * np.maximum(self.sides, other.sides)
        return bool(
            (self.label == other.label or _UNSURE in (self.label, other.label))
            and (np.abs(np.subtract(self.sides, other.sides)) <= slack).all()
            and np.abs(np.subtract(self.rgb, other.rgb)).max() <= _COLOUR_SLACK
        )

    def distance(self, other: "Trace") -> float:
        return float(np.linalg.norm(np.subtract(self.center, other.center)))


class Identities(Struct):
    """No id is given twice.

    Attributes:
        missing: The objects whose places were seen empty.
        arrived: The ids of those that appeared in places that had been empty.
    """

    next_id: int = 0
    missing: list[Trace] = []
    arrived: list[int | str] = []

    def fresh(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def reunited(
        self, present: Sequence[Trace], kept: Collection[int | str]
    ) -> dict[int | str, int | str]:
        """Return the earlier id of each arrival that was plainly moved. Those `kept` stay as is.

        A move is plain if nothing else that came or went looks the same, or it is a short one.
        """
        alive, waiting = {own.id for own in present}, {*self.arrived} - {*kept}
        self.missing = [own for own in self.missing if own.id not in alive]
        arrivals = [*{own.id: own for own in present if own.id in waiting}.values()]
        pairs = [(new, old) for new in arrivals for old in self.missing if old.is_like(new)]
        pairs.sort(key=lambda pair: pair[0].distance(pair[1]))
        earlier: dict[int | str, int | str] = {}
        for new, old in pairs:
            rivals = [
                (a, b) for a, b in pairs if a.id not in earlier and b.id not in earlier.values()
            ]
            rivals = [(a, b) for a, b in rivals if a is new or b is old]
            is_free = new.id not in earlier and old.id not in earlier.values()
            if is_free and (len(rivals) == 1 or new.distance(old) < _NUDGED):
                earlier[new.id] = old.id
        self.arrived = [own for own in self.arrived if own not in earlier][-_REMEMBERED:]
        lost = [own for own in self.missing if own.id not in earlier.values()]
        self.missing = [
            own for n, own in enumerate(lost, -len(lost)) if n >= -_REMEMBERED or own.id in kept
        ]
        return earlier
