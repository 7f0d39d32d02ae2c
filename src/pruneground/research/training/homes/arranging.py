"""Arrange a room: things go against its walls or in the open, each with what belongs around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from random import Random
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box, turn_about_z
from pruneground.research.training.homes.kinds import ROOMS, Kind, drawn, metres

_TRIES, _DEEPEST = 14, 4
_TOUCH = 0.025  # metres by which boxes may overlap
_QUARTER = np.pi / 2
_MATCHING = 0.8  # the chance that a large thing is of the same design as the last of its kind


@dataclass(frozen=True, eq=False)
class Item:
    """A thing that stands on `base` and faces +y, before it is turned anticlockwise."""

    kind: Kind
    size: Floats
    design: int
    base: Floats = field(default_factory=lambda: np.zeros(3))
    turn: float = 0
    is_at_wall: bool = False
    is_sunk: bool = False

    @cached_property
    def box(self) -> Box:
        return Box(self.base + self.size * [0, 0, 0.5], self.size, turn_about_z(self.turn))

    def by(self, other: "Item", x: float, y: float, z: float, turn: float = 0) -> "Item":
        """Return it at a place in another's frame."""
        base = other.base + other.box.rotation @ [x, y, z]
        return replace(self, base=base, turn=other.turn + turn)


class Wall(NamedTuple):
    """It faces the room as an `Item` with this `turn` would."""

    middle: Floats
    length: float
    turn: float


class Arrangement:
    """A room with a corner at the origin. Some lack the opposite corner, as an L does."""

    def __init__(self, random: Random) -> None:
        self._random, self._last = random, dict[str, Item]()
        (plan,) = random.choices([*ROOMS.values()], [own["share"] for own in ROOMS.values()])
        sizes = [metres(plan["size"], random) for _ in range(2)]  # small rooms are the commoner
        self.size = np.r_[min(sizes, key=np.prod), random.uniform(2.35, 3)]
        self.items: list[Item] = []
        self._mess, self._taken = random.expovariate(1) + 0.5, np.zeros((0, 2, 3))
        (x, y, z), notch = self.size, self.size[:2] * [random.uniform(0.1, 0.4) for _ in "xy"]
        corners, self.notch = [(0, 0), (x, 0), (x, y), (0, y)], self.size[:2]
        if random.random() < 0.35:
            a, b = self.notch = self.size[:2] - notch
            corners[2:3] = [(x, b), (a, b), (a, y)]
            self._taken = np.array([[[a, b, 0], [x, y, z]]])
        self.walls = [
            Wall(np.r_[(a + b) / 2, 0], float(np.hypot(*(b - a))), np.arctan2(*(b - a)[::-1]))
            for a, b in zip(np.array(corners), np.roll(corners, -1, axis=0), strict=True)
        ]
        # Large things choose their places before small ones fill the gaps.
        leaders = [
            own for kind in drawn(plan["things"], random, self._mess) for own in self._led(kind)
        ]
        for leader in leaders:
            self._accompany(leader, ("above", "below", "over", "under", "within", "on"), 0)

    def _led(self, kind: Kind) -> Iterator[Item]:
        """Place a thing or a row of them, with the furniture that stands around each."""
        random, start = self._random, len(self.items)
        place, item = random.choice(kind.place.split()), self._new(kind)
        tries = (self._alone(self._new(kind) if n % 4 == 3 else item, place) for n in range(_TRIES))
        if not (
            first := next((own for own in tries if self._add(own, margin=place == "open")), None)
        ):
            return
        gap = metres(kind.gap, random)[0]
        if place == "grid":
            self._fill_grid(first, gap)
        else:
            step = (first.size[0] + gap) * random.choice([-1, 1])
            for number in range(1, random.randint(*map(int, (kind.row.split("-") * 2)[:2]))):
                if not self._add(first.by(first, step * number, 0, 0)):
                    break
        for own in self.items[start:]:
            self._accompany(own, ("cover", "sunk", "hinged", "beside", "before", "around"), 0)
        yield from self.items[start:]

    def _fill_grid(self, first: Item, gap: float) -> None:
        random = self._random
        across = random.choice([0.01, gap]) if first.kind.before else gap
        steps = first.size[:2] + np.array([across, max(gap, 0.9)])
        reach = range(-2, 3) if len(self.items) < 8 else range(2)
        for x, y in product(reach, reach):
            if (x or y) and random.random() < 0.85:
                self._add(first.by(first, x * steps[0], y * steps[1], 0), inset=0.35)

    def _new(self, kind: Kind, host: Item | None = None) -> Item:
        random, last = self._random, self._last.get(kind.name)
        size = metres(kind.size, random)
        is_furniture = size.max() > 0.55 or bool(kind.spot) or "chair" in kind.name
        if last and size.all() and random.random() < (_MATCHING if is_furniture else 0.15):
            return last
        size = np.where(size > 0, size, host.size if host and not size[0] else size[0])
        lift = np.array([0, 0, metres(kind.lift, random)[0]])
        item = Item(kind, size, random.getrandbits(32), lift)
        if "cabinet" not in kind.name or kind.row != "1":
            self._last[kind.name] = item
        return item

    def _alone(self, item: Item, place: str) -> Item:
        random, (width, depth, _) = self._random, item.size
        if place in ("wall", "corner"):
            (wall,) = random.choices(self.walls, [own.length for own in self.walls])
            free = wall.length / 2 - width / 2 - 0.01
            along = random.uniform(-free, free)
            if place == "corner" or random.random() < 0.2:
                along = random.choice([-1, 1]) * (free - random.expovariate(20))
            out = 0 if item.base[2] > 0.3 else random.expovariate(35)
            if recess := metres(item.kind.recess, random)[0]:
                out = -min(recess, depth - 0.01)
            base = wall.middle + turn_about_z(wall.turn) @ [along, depth / 2 + out, item.base[2]]
            return replace(item, base=base, turn=wall.turn, is_at_wall=free > -0.02)
        turn = _QUARTER * random.randrange(4) + random.gauss(0, 0.7 if place == "loose" else 0.03)
        spot = self.size[:2] * [
            random.betavariate(*[1 if place == "loose" else 3] * 2) for _ in "xy"
        ]
        if place == "middle":
            spot = self.size[:2] / 2 + [random.gauss(0, 0.15) for _ in "xy"]
            turn = _QUARTER * (self.size[1] > self.size[0]) + random.gauss(0, 0.015)
            item = replace(item, size=np.minimum(item.size, [self.size[:2].max() - 1.5, 9, 9]))
        return replace(item, base=np.r_[spot, item.base[2]], turn=turn)

    def _add(
        self, item: Item, host: Item | None = None, *, margin: bool = False, inset: float = 0
    ) -> bool:
        """Add a thing if it is in the room and meets nothing but its host."""
        low, high = item.box.low + _TOUCH, item.box.high - _TOUCH
        low[2], high[2] = item.base[2] + 0.004, item.base[2] + item.size[2] - 0.004
        room = np.array([0.35, 0.35, 0]) * (margin and bool(item.kind.around))
        edge = room + np.array([inset, inset, 0])
        if item.kind.recess != "0":
            edge -= np.abs(item.box.rotation[:, 1]) * item.size[1]
        if (low < edge - 1e-6).any() or (high > self.size - edge + 1e-6).any():
            return False
        meets = ((low - room < self._taken[:, 1]) & (high + room > self._taken[:, 0])).all(axis=1)
        if host is not None:
            meets &= ~self._taken_by(host)
        if item.kind.recess != "0" and (self.notch < self.size[:2]).all():
            meets[0] = (item.base[:2] > self.notch + 0.2).all()
        if meets.any() and not (host and item.kind.shape == "curtain" and item.size[2] > 1.3):
            return False
        self.items.append(item)
        boxes = [[item.box.low, item.box.high]]
        if reach := item.kind.clear / 100:
            ahead = replace(item, size=item.size * [0.9, 0, 1] + [0, reach, 0])
            free = ahead.by(item, 0, (item.size[1] + reach) / 2, 0).box
            boxes.append([free.low, free.high])
        self._taken = np.concatenate([self._taken, boxes])
        return True

    def _taken_by(self, host: Item) -> Mask:
        """Mark the boxes that hold a host's middle: its own, and those of what carries it."""
        point = host.base + np.array([0, 0, 0.002 - 0.01 * (host.kind.shape == "counter")])
        inside = (point > self._taken[:, 0]) & (point < self._taken[:, 1] + 0.02)
        is_own = (np.abs(self._taken.mean(axis=1) - host.box.center) < 1e-6).all(axis=1)
        return inside.all(axis=1) | is_own

    def _accompany(self, host: Item, ways: tuple[str, ...], depth: int) -> None:
        for way in ways if depth < _DEEPEST else ():
            kinds = drawn(getattr(host.kind, way), self._random, self._mess)
            if way in ("above", "below", "over") and not host.is_at_wall:
                continue
            place: Callable[[Item, Item, int, int], Item] = getattr(self, f"_{way}")
            first = self._random.randrange(2)
            for number, kind in enumerate(kinds):
                item, count = self._new(kind, host), kinds.count(kind)
                for attempt in range(3):
                    turn = number + first + attempt * (way == "beside")
                    if self._add(placed := place(item, host, turn, count), host):
                        self._accompany(placed, ways, depth + 1)
                        break

    # Each way of going with a host places the thing with this `number`, of `count` like it.

    def _cover(self, item: Item, host: Item, number: int, count: int) -> Item:
        return item.by(host, 0, 0.02, host.size[2])

    def _sunk(self, item: Item, host: Item, number: int, count: int) -> Item:
        x = self._random.uniform(-1, 1) * max(host.size[0] - item.size[0] - 0.1, 0) / 2
        z = (host.kind.rest / 100 or host.size[2]) - item.size[2] * 0.7
        return replace(item.by(host, x, 0.01, z), is_sunk=True)

    def _hinged(self, item: Item, host: Item, number: int, count: int) -> Item:
        side, angle = (-1) ** number, self._random.triangular(0.5, 1.9, 1.55)
        x, y = item.size[0] / 2 * np.cos(angle), item.size[0] / 2 * np.sin(angle)
        host_box = self._taken_by(host).nonzero()[0][-1:] + 1
        self._taken[host_box[host_box < len(self._taken)]] = -1  # the door swings there
        return item.by(
            host, side * (host.size[0] / 2 - 0.06 - x), host.size[1] / 2 + y, 0, -side * angle
        )

    def _beside(self, item: Item, host: Item, number: int, count: int) -> Item:
        gap = metres("0-2" if host.kind.cover or item.kind.cover else item.kind.gap, self._random)[
            0
        ]
        x = (-1) ** number * ((host.size[0] + item.size[0]) / 2 + gap)
        y = (item.size[1] - host.size[1]) / 2 * (-1 if item.kind.is_flush else 1)
        y += host.size[1] * (host.kind.recess != "0")
        placed = item.by(host, x, y, item.base[2] - host.base[2])
        return replace(placed, is_at_wall=host.is_at_wall)

    def _before(self, item: Item, host: Item, number: int, count: int) -> Item:
        x = ((number % count + 0.5) / count - 0.5) * host.size[0]
        return self._facing(item, host, x, host.size[1] / 2, 0)

    def _around(self, item: Item, host: Item, number: int, count: int) -> Item:
        width, depth, _ = host.size
        if abs(width - depth) < 0.01:
            return self._facing(item, host, 0, depth / 2, 2 * np.pi * number / count)
        places = max(int(width / (item.size[0] + 0.1)), 1)
        if (number := number % (2 * places + 2)) >= 2 * places:
            return self._facing(item, host, 0, width / 2, _QUARTER + np.pi * number)
        x = ((number // 2 + 0.5) / places - 0.5) * width
        return self._facing(item, host, x, depth / 2, np.pi * number)

    def _facing(self, item: Item, host: Item, x: float, edge: float, side: float) -> Item:
        """Put a thing at one side of a host. A seat may be pushed in or pulled out."""
        random, is_seat = self._random, item.kind.shape in ("chair", "swivel", "stool")
        out = item.size[1] / 2 + random.uniform(0.25, 0.5)
        if is_seat:
            out = random.expovariate(1 / (0.1 + 0.12 * self._mess)) - 0.1
        a, b, _ = turn_about_z(side) @ [x + random.gauss(0, 0.06), edge + out, 0]
        askew = random.gauss(0, 0.08 + 0.9 * min(max(out, 0), 0.6) if is_seat else 0.04)
        return item.by(host, a, b, -host.base[2], side + np.pi + askew)

    def _above(self, item: Item, host: Item, number: int, count: int) -> Item:
        x = self._random.uniform(-1, 1) * max(host.size[0] - item.size[0], 0) / 4
        placed = item.by(host, x, (item.size[1] - host.size[1]) / 2, item.base[2] - host.base[2])
        return replace(placed, is_at_wall=True)

    def _below(self, item: Item, host: Item, number: int, count: int) -> Item:
        return item.by(host, 0, (item.size[1] + host.size[1]) / 2, item.base[2] - host.base[2])

    def _over(self, item: Item, host: Item, number: int, count: int) -> Item:
        x = (-1) ** number * max(host.size[0] - item.size[0], 0) / 2
        out = host.size[1] / 2 + (item.size[1] / 2 if host.kind.recess != "0" else -0.05)
        height = min(item.size[2], self.size[2] - item.base[2] - 0.02)
        fitted = replace(item, size=np.r_[item.size[:2], height])
        return fitted.by(host, x, out, item.base[2] - host.base[2])

    def _under(self, item: Item, host: Item, number: int, count: int) -> Item:
        low = replace(item, size=np.minimum(item.size, host.size - 0.08))
        return low.by(host, (-1) ** number * (host.size[0] - item.size[0] - 0.14) / 2, 0.03, 0)

    def _within(self, item: Item, host: Item, number: int, count: int) -> Item:
        small = replace(item, size=np.minimum(item.size, [host.size[0] - 0.06, host.size[1], 0.3]))
        x = self._random.uniform(-1, 1) * (host.size[0] - small.size[0] - 0.05) / 2
        z = self._random.random() * (host.size[2] - small.size[2])
        return replace(small.by(host, x, (host.size[1] - small.size[1]) / 2, z), is_sunk=True)

    def _on(self, item: Item, host: Item, number: int, count: int) -> Item:
        random, is_soft = self._random, host.kind.shape in ("sofa", "bed", "chair")
        free = np.maximum(host.size - item.size - (0.25 if is_soft else 0.04), 0) / 2
        x, y, turn = random.uniform(-1, 1), random.uniform(-1, 1), random.gauss(0, 0.5)
        if item.kind.spot:
            x = ((number % count + 0.5) / count - 0.5) * 2.6 + random.gauss(0, 0.3)
            y, turn = random.uniform(0.6, 1) * (-1 if item.kind.spot == "back" else 1), turn / 4
        z = min(host.kind.rest / 100 or 9, host.size[2])
        turn *= item.size[:2].max() < 0.45 or is_soft or item.kind.name == "monitor"
        return item.by(host, float(np.clip(x, -1, 1)) * free[0], y * free[1], z, turn)
