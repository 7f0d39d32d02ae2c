"""Random arrangements of furniture."""

from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import shared_volume, turn_about_z
from pruneground.research.synthetic.furniture import KINDS
from pruneground.research.synthetic.rooms import Piece, Room
from pruneground.research.synthetic.solids import Triple

_MOUNTED_AT = {"picture": 1.3, "window": 0.9}
_LEADERS = (
    *("bed", "couch", "table", "desk", "tv stand", "door", "window", "bookshelf", "cabinet"),
    *("armchair", "picture", "picture", "lamp", "plant", "trash can", "chair", "window"),
)


def random_room(seed: int, size: Triple | None = None) -> Room:
    """Return a room with furniture along its walls and, where it fits, a table in the open."""
    random = np.random.default_rng(seed)
    size = size or (random.uniform(3.2, 7), random.uniform(3.2, 6), random.uniform(2.3, 2.8))
    pieces: list[Piece] = []
    for label in _LEADERS:
        if random.random() < (0.6 if label == "bed" else 0.25):
            continue
        group = _group(label, random)
        for _ in range(12):
            placed = _place(group, size, random)
            if all(_fits(piece, pieces, size) for piece in placed):
                pieces += placed
                break
    wall, floor = (_vary(rgb, random) for rgb in ((205, 200, 190), (140, 125, 105)))
    return Room(size, pieces, wall, floor)


def _triple(values: Floats) -> Triple:
    return float(values[0]), float(values[1]), float(values[2])


def _vary(rgb: Triple, random: np.random.Generator) -> Triple:
    return _triple(
        np.clip(np.array(rgb) * random.uniform(0.7, 1.2) + random.normal(0, 8, 3), 0, 255)
    )


def _piece(label: str, random: np.random.Generator, base: Triple, turn: float = 0) -> Piece:
    kind = KINDS[label]
    any_colour = _triple(random.uniform(30, 170) + random.uniform(-30, 60, 3))
    size = _triple(np.array(kind.size) * random.uniform([0.8, 0.9, 0.92], [1.2, 1.1, 1.08]))
    return Piece(label, base, turn, _vary(kind.rgb or any_colour, random), size)


def _group(label: str, random: np.random.Generator) -> list[Piece]:
    """Return a piece at the origin, followed by those that go with it."""
    leader = _piece(label, random, (0, 0, _MOUNTED_AT.get(label, 0) * random.uniform(0.9, 1.1)))
    w, d, h = leader.box.size
    gap = random.uniform(0, 0.35)
    companions: dict[str, list[tuple[str, Triple, float]]] = {
        "bed": [
            *(("pillow", (side * w / 4, 0.35 - d / 2, 0.57), 0) for side in (-1, 1)),
            *(("nightstand", (side * (w / 2 + 0.35), 0.25 - d / 2, 0), 0) for side in (-1, 1)),
        ],
        "couch": [
            *(("pillow", (side * w / 4, 0.1, 0.45), 0) for side in (-1, 1)),
            ("coffee table", (0, d / 2 + 0.6 + gap, 0), 0),
        ],
        "desk": [("monitor", (gap - 0.2, -0.1, h), 0), ("chair", (0, d / 2 + gap, 0), 180)],
        "tv stand": [("tv", (0, 0, h), 0)],
        "table": [
            ("chair", (x, y, 0), turn + random.normal(0, 8))
            for x, y, turn in (
                *((side * w / 4, -d / 2 - gap, 0) for side in (-1, 1)),
                *((side * w / 4, d / 2 + gap, 180) for side in (-1, 1)),
                *((side * (w / 2 + gap), 0, side * 90) for side in (-1, 1)),
            )
        ],
    }
    chosen = [entry for entry in companions.get(label, []) if random.random() < 0.75]
    return [leader, *(_piece(name, random, base, turn) for name, base, turn in chosen)]


def _place(group: list[Piece], size: Triple, random: np.random.Generator) -> list[Piece]:
    """Turn the group and move it: a table anywhere, the rest with their backs to a wall."""
    turn = 90 * int(random.integers(4))
    rotation = turn_about_z(np.radians(turn))
    spot = random.uniform(0, size) * [1, 1, 0]
    if group[0].label != "table":
        forward, depth = rotation[:, 1], group[0].box.size[1]
        axis = np.abs(forward).argmax()
        clearance = depth / 2 + (0 if depth < 0.1 else random.uniform(0.01, 0.12))
        spot[axis] = clearance if forward[axis] > 0 else size[axis] - clearance
    return [replace(p, base=_triple(rotation @ p.base + spot), turn=p.turn + turn) for p in group]


def _fits(piece: Piece, others: list[Piece], size: Triple) -> bool:
    low, high = piece.box.low, piece.box.high
    inside = bool((low > -0.01).all() and (high < np.array(size) + 0.01).all())
    return inside and not any(
        shared_volume(low - 0.05, high + 0.05, other.box.low, other.box.high) for other in others
    )
