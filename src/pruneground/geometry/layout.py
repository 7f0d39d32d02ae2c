"""A room's objects as columns, for arithmetic on all of them at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject

SIDES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
_ROOMS_APART = 8.0  # metres
_COMPANY = 400  # objects


@dataclass(frozen=True, eq=False)
class Layout:
    """One row per object, in the room frame. Unknown values are NaN.

    Attributes:
        low: (N, 3) least x, y and z.
        high: (N, 3) greatest x, y and z.
        sides: (N, 3) the object's own length, width and height.
        rgb: (N, 3) mean colour from 0 to 255.
        squareness: (N,) from 0 for round to 1 for rectangular.
        facings: (N, 2) the way each faces, and 0 if that is unknown.
        scores: (N,) belief that each is an object.
        names: Every label in use.
        label_probabilities: (N, names) each object's chance of each label.
        room: (2, 2) the least and greatest x and y of the room, or (2, N, 2) of each one's own.
    """

    low: Floats
    high: Floats
    sides: Floats
    rgb: Floats
    squareness: Floats
    facings: Floats
    scores: Floats
    names: tuple[str, ...]
    label_probabilities: Floats
    room: Floats

    @classmethod
    def of(cls, objects: Sequence[SceneObject], room: Box | None = None) -> Layout:
        """Gather objects. Without `room`, the room is the rectangle around them."""
        guesses = [item.label_probabilities or {item.label or "object": 1.0} for item in objects]
        columns = {name: n for n, name in enumerate(sorted({name for g in guesses for name in g}))}
        probabilities = np.zeros((len(objects), len(columns)))
        for row, guess in zip(probabilities, guesses, strict=True):
            row[[columns[name] for name in guess]] = list(guess.values())
        low = np.array([item.box.low for item in objects]).reshape(-1, 3)
        high = np.array([item.box.high for item in objects]).reshape(-1, 3)
        sizes = np.array([item.box.size for item in objects]).reshape(-1, 3)
        corners = (low.min(axis=0), high.max(axis=0)) if room is None else (room.low, room.high)
        return cls(
            low=low,
            high=high,
            sides=own_sides(sizes),
            rgb=np.array([[np.nan] * 3 if o.rgb is None else o.rgb for o in objects]).reshape(
                -1, 3
            ),
            squareness=np.array([item.squareness for item in objects], float),
            facings=np.array([[0, 0] if o.facing is None else o.facing for o in objects]).reshape(
                -1, 2
            ),
            scores=np.array([item.score for item in objects]),
            names=tuple(columns),
            label_probabilities=probabilities,
            room=np.array(corners)[:, :2],
        )

    @classmethod
    def joined(cls, layouts: Sequence[Layout]) -> Layout:
        """Line several rooms up along x, so far apart that nothing in one is near another's."""
        names = {
            name: n for n, name in enumerate(sorted({n for own in layouts for n in own.names}))
        }
        probabilities = np.zeros((sum(map(len, layouts)), len(names)), order="F")
        moved, start, edge = [], 0, 0.0
        for own in layouts:
            rows = slice(start, start := start + len(own))
            probabilities[rows, [names[name] for name in own.names]] = own.label_probabilities
            shift = np.array([edge - own.room[0, 0], 0, 0])
            room = np.tile(own.room + shift[:2], (len(own), 1, 1))
            moved.append(replace(own, low=own.low + shift, high=own.high + shift, room=room))
            edge += float(np.ptp(own.room[:, 0])) + _ROOMS_APART
        plain = (f.name for f in fields(cls) if f.name not in ("names", "label_probabilities"))
        columns = {name: np.concatenate([getattr(own, name) for own in moved]) for name in plain}
        columns["room"] = columns["room"].swapaxes(0, 1)
        return cls(**columns, names=tuple(names), label_probabilities=probabilities)

    def select(self, rows: Ints) -> Layout:
        """Return the layout of these rows, each in the room that it was in."""
        columns = (field.name for field in fields(self) if field.name not in ("names", "room"))
        room = self.room if self.room.ndim == 2 else self.room[:, rows]
        return replace(self, room=room, **{name: getattr(self, name)[rows] for name in columns})

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def centers(self) -> Floats:
        return (self.low + self.high) / 2

    @cached_property
    def colours(self) -> Floats:
        """(N, 3) the `colour_axes` of each."""
        return colour_axes(self.rgb)

    @cached_property
    def wall_gaps(self) -> Floats:
        """(N, 4) distances to the room's edge on each of its `SIDES`."""
        gaps = np.hstack([self.room[1] - self.high[:, :2], self.low[:, :2] - self.room[0]])
        return np.maximum(gaps, 0)

    @cached_property
    def corner_gaps(self) -> Floats:
        """(N,) distance to the room's nearest corner."""
        return np.hypot(*self.wall_gaps.reshape(-1, 2, 2).min(axis=1).T)

    @cached_property
    def off_center(self) -> Floats:
        """(N, 2) position relative to the middle of the room."""
        return self.centers[:, :2] - self.room.mean(axis=0)

    @cached_property
    def company(self) -> Ints:
        """(N, K) the rows that each is compared with: all of them, or in a crowd the nearest."""
        if len(self) <= _COMPANY:
            return np.tile(np.arange(len(self)), (len(self), 1))
        from scipy.spatial import cKDTree

        return cKDTree(self.centers).query(self.centers, _COMPANY // 2)[1]

    def gaps(self, one: Ints, other: Ints) -> Floats:
        """Return (..., 3) clearances between pairs of rows, negative where their boxes overlap."""
        low = np.maximum(self.low.take(one, axis=0), self.low.take(other, axis=0))
        return low - np.minimum(self.high.take(one, axis=0), self.high.take(other, axis=0))


def own_sides(sizes: Floats) -> Floats:
    """Reorder (N, 3) box sizes as length, width and height."""
    return np.column_stack([sizes[:, :2].max(axis=1), sizes[:, :2].min(axis=1), sizes[:, 2]])


def lengths(vectors: Floats) -> Floats:
    """Return the length along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def colour_axes(rgb: Floats) -> Floats:
    """Return (N, 3) brightness and two axes of hue. More light moves only the first."""
    mix = np.array([[1 / 3, 3, 0], [1 / 3, -3, 3], [1 / 3, 0, -3]])
    return np.nan_to_num(np.log(rgb / 255 + 0.08) @ mix + [0.7, 0, 0])
