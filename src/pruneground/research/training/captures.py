"""Turn training rooms into the scans that people bring: closed, partial, single views, buildings.

Every result is in metres with z up.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from pruneground.geometry.arrays import Floats, bounds
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject

_DENSITY = 900  # points in a square metre
_MOST_POINTS = 120_000
_PIXELS = 56  # across half of a view, for finding what is hidden


def captured(rooms: Sequence[Floats], random: np.random.Generator) -> Floats:
    """Return a scan made from one of the rooms, or from several. Their floors are at 0."""
    draw = random.random()
    if draw < 0.1:
        return _building(rooms, random)
    room = rooms[int(random.integers(len(rooms)))]
    if draw < 0.45:
        room = _enclosed(room, random, random.uniform(2.3, 3.2)) if draw < 0.32 else room
        return _viewed(room, random, 1 if random.random() < 0.7 else 4)
    if draw < 0.65:
        reach = np.abs(room - room[random.integers(len(room))]) / random.uniform(0.5, 1.6, 3)
        return room[reach[:, : 3 if draw < 0.5 else 2].max(axis=1) < 1]
    if random.random() < 0.5:
        room = _enclosed(room, random, 2.25 + random.gamma(2, 0.27))
    if random.random() < 0.3:
        along = room @ Rotation.from_euler("z", random.uniform(0, 7)).as_matrix()[0]
        room = room[along <= np.quantile(along, random.uniform(0.3, 0.8))]
    if random.random() < 0.12:
        room = room[room[:, 2] <= random.uniform(1.3, 2)]
    return room[room[:, 2] > 0.06] if random.random() < 0.07 else room


def as_blocks(objects: Sequence[SceneObject], random: np.random.Generator) -> Floats:
    """Return the room as a phone's floor-plan mode saves it: a plain block for each large thing."""
    large = [item for item in objects if item.box.size.max() > 0.5 and item.label != "ceiling"]
    boxes = [
        Box(item.box.center, item.box.size * (item.box.size > item.box.size.min()))
        if item.label in ("wall", "floor")
        else item.box
        for item in large or objects
    ]
    return np.concatenate([_faces(box.low, box.high, random) for box in boxes])


def _faces(low: Floats, high: Floats, random: np.random.Generator, sides: str = "012345") -> Floats:
    """Sample a box's faces, which are numbered from -x, +x, -y to +z."""
    parts = []
    for side in map(int, sides):
        axis = side // 2
        if side % 2 and high[axis] == low[axis]:
            continue
        count = int(np.delete(high - low, axis).prod() * _DENSITY)
        parts.append(low + random.random((count, 3)) * (high - low))
        parts[-1][:, axis] = (low, high)[side % 2][axis]
    return np.concatenate(parts)


def _enclosed(room: Floats, random: np.random.Generator, height: float) -> Floats:
    """Add a ceiling with things that hang from it, and the walls up to it."""
    low, high = np.quantile(room[::20], [0.01, 0.99], axis=0)
    high[2] = height = max(height, high[2])
    low[2] = 0 if random.random() < 0.5 else random.uniform(1, 2)
    sides = (
        "0123" + "4" * int(low[2] == 0 and random.random() < 0.5) + "5" * (random.random() < 0.8)
    )
    parts = [_faces(low, high, random, sides)]
    for _ in range(random.poisson(2) * ("5" in sides)):
        size = np.minimum(random.exponential([0.7, 0.7, 0.15]) + 0.08, (high - low) / 2)
        spot = np.r_[random.uniform(low, high - size)[:2], height - size[2]]
        spot[2] -= random.uniform(0, 0.7) * (random.random() < 0.3 and size.max() < 0.7)
        parts.append(_faces(spot, spot + size, random))
    shell = np.concatenate(parts)
    shade = np.sin(shell @ random.normal(0, 1.3, (3, 4)) + random.uniform(0, 7, 4)).sum(axis=1)
    shell = shell[shade < random.choice([9, 9, 1.5, 0.5])]
    return np.concatenate([room, shell + random.normal(0, 0.003, shell.shape)], dtype=np.float32)


def _viewed(room: Floats, random: np.random.Generator, frames: int) -> Floats:
    """Return what a depth camera sees from one place, with its noise."""
    low, high = np.quantile(room[::20], [0.02, 0.98], axis=0)
    eye = np.r_[(low + random.beta(0.7, 0.7, 3) * 0.8 * (high - low) + 0.1 * (high - low))[:2], 0]
    eye[2] = random.uniform(0.8, 1.8)
    sight = room[random.integers(len(room))] + (low + high) / 2 - 2 * eye
    parts = []
    for frame in range(frames):
        heading = np.arctan2(sight[1], sight[0]) + frame * random.uniform(0.3, 0.8)
        turn = Rotation.from_euler("ZY", [heading, random.uniform(-0.1, 0.65)]).as_matrix()
        rays = room - eye.astype(np.float32)
        depth, *across = turn.T.astype(np.float32) @ rays.T
        reach = np.maximum(depth, 1e-3) * random.uniform(0.5, 0.9)
        x, y = across[0] / reach, across[1] / reach
        seen = np.flatnonzero((depth > 0.5) & (np.abs(x) < 1) & (np.abs(y) < 0.75))
        depth, side = depth[seen], _PIXELS // 2
        # Near surfaces are sparse in the image, so each point covers a block of pixels.
        pixel = ((x[seen] + 1) * side).astype(int) * 2 * side + ((y[seen] + 1) * side).astype(int)
        nearest = np.full(4 * side * side + 2 * side + 1, np.inf, np.float32)
        np.minimum.at(nearest, pixel, depth)
        front = depth < nearest[pixel] * 1.06 + 0.05
        error = random.normal(0, random.uniform(0, 0.002), front.sum()) * depth[front]
        parts.append(eye + rays[seen[front]] * (1 + error[:, None]))
    return np.concatenate(parts)


def _building(rooms: Sequence[Floats], random: np.random.Generator) -> Floats:
    """Lay rooms out in rows, on one storey or several."""
    storeys, rows = random.choice([1, 1, 1, 2, 2, 3, 4]), random.choice([1, 1, 2, 2, 3, 5])
    columns, height = random.integers(2, 2 * rows + 2), random.uniform(2.4, 3.3)
    kinds = [rooms[n] for n in random.integers(len(rooms), size=6)]
    if random.random() < 0.6:
        kinds = [_enclosed(room, random, height) for room in kinds]
    pitch = max(height, *(np.quantile(room[::20, 2], 0.995) for room in kinds))
    pitch += random.uniform(0.1, 0.7)
    share = min(_MOST_POINTS / (storeys * rows * columns * np.mean([*map(len, kinds)])), 1)
    parts = []
    for storey in range(storeys):
        corner = np.array([0, 0, storey * pitch])
        for _ in range(rows):
            corner[0] = depth = 0
            for _ in range(columns):
                room = kinds[random.integers(len(kinds))]
                room = room[random.integers(len(room), size=int(len(room) * share) + 1)]
                low, high = bounds(room)
                parts.append(room - low * [1, 1, 0] + corner)
                corner[0] += high[0] - low[0] + 0.1
                depth = max(depth, high[1] - low[1])
            corner[1] += depth + 0.1
    return np.concatenate(parts)
