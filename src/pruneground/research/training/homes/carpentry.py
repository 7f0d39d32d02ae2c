"""Make a thing of each shape from rounded solids, in a new design each time."""

from itertools import product
from random import Random

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.research.synthetic.solids import BALL, BLOCK, CUSHION, CYLINDER, Solid
from pruneground.research.training.rooms.things import Thing, waves

_DARK, _METAL, _WHITE = (np.full(3, shade) for shade in (0.13, 0.55, 0.85))
_SIDES = (-1, 1)


class Carpenter:
    """A shape stands on the origin and faces +y. Its maker has its name, with "_" for spaces."""

    def __init__(self, size: Floats, colour: Floats, spacing: float, design: int) -> None:
        self._size = size
        self._colour, self._spacing = colour, spacing
        self._chooser, self._random = Random(design), np.random.default_rng(design)
        self._between, self._parts = self._chooser.uniform, list[Floats]()
        self._trim = self._chooser.choice([colour, _DARK, _METAL, np.array([0.45, 0.3, 0.18])])

    def made(self, shape: str, label: str) -> Thing:
        getattr(self, "_" + shape.replace(" ", "_"))(*self._size)
        points = np.concatenate(self._parts, dtype=np.float32)
        thing = Thing(label, points[:, :3], points[:, 3:])
        return thing.fitted(self._size * [0, 0, 0.5], self._size)

    def _may(self, chance: float) -> bool:
        return self._chooser.random() < chance

    def _any_colour(self) -> Floats:
        return (self._between(0.1, 0.75) + self._random.normal(0, 0.1, 3)).clip(0.03, 0.95)

    def _add(
        self,
        base: tuple[float, float, float],
        size: tuple[float, float, float],
        colour: Floats | None = None,
        shape: tuple[float, float] = BLOCK,
        *,
        lean: float = 0,
        soft: float = 0,
        is_open: bool = False,
    ) -> None:
        """Add a solid. It may `lean` back, be dented by `soft` metres, or be open at the top."""
        x, y, z = np.maximum(size, 0.008)
        xyz = Solid((0, 0, 0), (x, y, z), (0, 0, 0), shape).sample(self._spacing, self._random)
        if is_open:
            xyz[:, 2] = z - xyz[:, 2]
        xyz[:, 1] -= lean * xyz[:, 2]
        if soft:
            xyz += soft * waves(xyz, self._between(0.06, 0.2), 3, self._random)
        rgb = np.tile(self._colour if colour is None else colour, (len(xyz), 1))
        self._parts.append(np.c_[xyz + base, rgb])

    def _legs(self, w: float, d: float, h: float) -> None:
        thick, inset = self._between(0.02, 0.06), self._between(0.03, 0.07)
        for a, b in product(_SIDES, _SIDES):
            self._add((a * (w / 2 - inset), b * (d / 2 - inset), 0), (thick, thick, h), self._trim)

    def _foot(self, reach: float, h: float) -> None:
        self._add((0, 0, 0), (0.06, 0.06, h), _DARK, CYLINDER)
        for size in ((reach, 0.05, 0.06), (0.05, reach, 0.06)):
            self._add((0, 0, 0.02), size, _DARK)

    def _seat(self, w: float, d: float, h: float, arms: float) -> None:
        level, thick = self._between(0.43, 0.5), self._between(0.03, 0.1)
        has_arms, lean = self._may(arms), self._between(0.03, 0.25)
        wide, edge = w - 0.08 * has_arms, (self._between(3, 12), 5)
        self._add((0, 0.03, level - thick), (wide, d - 0.08, thick), None, edge)
        start = level + (self._between(0.05, 0.2) if self._may(0.5) else 0)
        size = (wide * self._between(0.8, 1), thick * 0.6 + 0.02, h - start)
        self._add((0, 0.1 - d / 2, start), size, None, (8, self._between(3, 12)), lean=lean)
        bend = self._between(0, 1.6)
        self._parts[-1][:, 1] += bend * self._parts[-1][:, 0] ** 2
        for side in _SIDES:
            self._add(
                (side * wide * 0.4, 0.1 - d / 2, level), (0.03, 0.03, start - level), self._trim
            )
            if has_arms:
                self._add(
                    (side * (w / 2 - 0.03), 0, level + 0.18), (0.06, d * 0.6, 0.035), self._trim
                )
                self._add((side * (w / 2 - 0.03), 0.08, level), (0.03, 0.04, 0.18), self._trim)

    def _chair(self, w: float, d: float, h: float) -> None:
        self._seat(w, d, h, 0.7 if w > 0.52 else 0.1)
        self._legs(w, d, 0.42)

    def _swivel(self, w: float, d: float, h: float) -> None:
        self._trim = _DARK
        self._seat(w, d * 0.92, h, 0.75)
        self._foot(w * 0.95, 0.42)

    def _sofa(self, w: float, d: float, h: float) -> None:
        arm = self._between(0.06, 0.24) * min(w, 1) * self._may(0.88)
        floor, soft = self._between(0, 0.16), self._between(0.002, 0.012)
        edge, back = (self._between(6, 25), self._between(4, 14)), self._between(0.14, 0.3) * d
        self._add((0, 0, floor), (w, d * 0.96, 0.32 - floor), None, edge)
        self._add((0, back / 2 - d / 2, floor), (w - arm, back, h - floor), None, edge, soft=soft)
        count = max(round((w - 2 * arm) / self._between(0.55, 0.9)), 1)
        wide, has_cushions = (w - 2 * arm) / count, self._may(0.6)
        for x in (np.arange(count) - (count - 1) / 2) * wide:
            self._add((x, back / 2, 0.28), (wide, d - back, 0.17), None, CUSHION, soft=soft)
            if has_cushions:
                size = (wide, 0.16, h - 0.42)
                self._add((x, back + 0.08 - d / 2, 0.42), size, None, CUSHION, lean=0.25, soft=soft)
        top = min(self._between(0.54, 0.72), h)
        for side in _SIDES if arm else ():
            self._add((side * (w - arm) / 2, 0, floor), (arm, d, top - floor), None, edge)
        self._legs(w, d, floor)

    def _sectional(self, w: float, d: float, h: float) -> None:
        self._sofa(d - 0.7, 0.9, h)
        side = self._chooser.choice(_SIDES)
        for part in self._parts:
            part[:, :2] = np.c_[side * (w / 2 - 0.45 - part[:, 1]), part[:, 0] + d / 2 - 0.1]
        self._sofa(w, 0.9, h)

    def _pouf(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h), None, (self._chooser.choice([2, 6, 12]), 7))

    def _stool(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, h - 0.06), (w, d, 0.06), None, (self._chooser.choice([2, 2, 8]), 6))
        self._legs(w * 0.9, d * 0.9, h - 0.05)

    def _table(self, w: float, d: float, h: float) -> None:
        thick, style = self._between(0.02, 0.06), self._chooser.random()
        self._add(
            (0, 0, h - thick), (w, d, thick), None, (self._chooser.choice([60, 60, 20, 4]), 30)
        )
        if style < 0.65:
            self._legs(w - 0.04, d - 0.04, h - thick)
        for side in _SIDES if style >= 0.65 else ():
            size = (0.05, d * self._chooser.choice([0.1, 0.7]), h - thick)
            self._add((side * w * 0.36, 0, 0), size, self._trim)
        if style < 0.25:
            self._add((0, 0, h - 0.12), (w - 0.1, d - 0.1, 0.09))
        if h < 0.65 and self._may(0.4):
            self._add((0, 0, 0.12), (w - 0.08, d - 0.08, 0.025))

    def _pedestal(self, w: float, d: float, h: float, outline: float = 0) -> None:
        outline = outline or self._chooser.choice([2, 30])
        self._add((0, 0, h - 0.035), (w, d, 0.035), None, (outline, 30))
        self._foot(w * 0.6, h - 0.03)

    def _round_table(self, w: float, d: float, h: float) -> None:
        self._pedestal(w, d, h, 2)

    def _small_table(self, w: float, d: float, h: float) -> None:
        self._chooser.choice([self._table, self._table, self._pedestal])(w, d, h)

    def _desk(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, h - 0.035), (w, d, 0.035))
        if self._may(0.35) and h < 0.85:
            return self._legs(w, d, h - 0.03)
        for side in _SIDES:
            wide = self._chooser.choice([0.03, 0.03, 0.42])
            self._add((side * (w - wide - 0.02) / 2, 0, 0), (wide, d - 0.04, h - 0.03))
        start = self._between(0, 0.45) * (h < 0.85)
        return self._add((0, 0.03 - d / 2, start), (w, 0.03 + (h > 0.85) * d, h - start - 0.03))

    def _bed(self, w: float, d: float, h: float) -> None:
        top, floor = min(self._between(0.5, 0.64), h), self._between(0, 0.25)
        if self._may(0.7):
            self._add((0, 0.03 - d / 2, 0), (w, 0.07, h), self._trim)
        else:
            self._size = np.array([w, d, top + 0.05])
        if self._may(0.25):
            self._add((0, d / 2 - 0.03, 0), (w, 0.05, top + 0.05), self._trim)
        self._add((0, 0, floor), (w - 0.06, d - 0.04, 0.34 - floor), self._trim)
        self._add((0, 0, 0.25), (w - 0.06, d - 0.08, top - 0.28), _WHITE, (20, 8), soft=0.004)
        cover, hang = self._between(0.55, 0.98) * d, self._between(0.1, 0.35)
        soft = self._between(0.004, 0.035)
        self._add((0, (d - cover) / 2, hang), (w, cover, top - hang), None, (14, 7), soft=soft)

    def _fronted(self, w: float, d: float, h: float, columns: int, rows: int) -> None:
        plinth, gap = self._between(0, 0.1) * (h > 0.6), self._between(0.005, 0.03)
        self._add((0, -0.03, 0), (w - 0.02, d - 0.08, plinth), _DARK)
        self._add((0, -0.01, plinth), (w, d - 0.02, h - plinth))
        self._parts[-1] = self._parts[-1][self._parts[-1][:, 1] < d / 2 - 0.025]
        wide, tall = w / columns, (h - plinth) / rows
        for column, row in product(range(columns), range(rows)):
            x, z = (column + 0.5) * wide - w / 2, plinth + row * tall
            shade = self._colour * self._between(0.93, 1.07)
            self._add((x, d / 2 - 0.015, z), (wide - gap, 0.008, tall - gap), shade)
            handle = (0.1, 0.025, 0.02) if wide > tall else (0.02, 0.025, 0.1)
            self._add(
                (x + (wide <= tall) * wide * 0.38 * (-1) ** column, d / 2, z + tall / 2),
                handle,
                self._trim,
            )

    def _cupboard(self, w: float, d: float, h: float) -> None:
        self._fronted(w, d, h, max(round(w / self._between(0.35, 0.6)), 1), 1 + self._may(0.25))

    def _drawers(self, w: float, d: float, h: float) -> None:
        self._fronted(w, d, h, 1 + (w > 1.1), max(round(h / self._between(0.18, 0.34)), 1))

    def _fridge(self, w: float, d: float, h: float) -> None:
        self._fronted(w, d, h, 1 + (w > 0.82), 1 + (h > 1 and w <= 0.82))
        for _ in range(self._chooser.choice([0, 0, 3, 7])):
            spot = (self._between(-0.3, 0.3) * w, d / 2, self._between(0.5, 0.85) * h)
            self._add(spot, (0.12, 0.01, 0.15), self._any_colour())

    def _shelves(self, w: float, d: float, h: float, books: float = 0.15) -> None:
        levels, is_closed = max(round(h / self._between(0.28, 0.45)), 1), self._may(0.7)
        for side in _SIDES:
            self._add((side * (w / 2 - 0.01), 0, 0), (0.025, d if is_closed else 0.04, h))
        if is_closed:
            self._add((0, 0.01 - d / 2, 0), (w, 0.015, h), self._colour * 0.7)
        full = self._between(0.3, 1)
        for level in range(levels + 1):
            z, x = level * (h - 0.025) / levels, 0.03 - w / 2
            self._add((0, 0, z), (w, d, 0.025))
            while level < levels and h > 0.25 and x < w / 2 - 0.12:
                wide = self._between(0.04, 0.12) if self._may(books) else self._between(0.1, 0.3)
                wide, tall = min(wide, w / 2 - x), h / levels * self._between(0.3 + books / 3, 0.85)
                if self._may(full):
                    size = (wide, d * self._between(0.65, 0.95), tall)
                    self._add((x + wide / 2, 0, z + 0.02), size, self._any_colour())
                x += wide

    def _books(self, w: float, d: float, h: float) -> None:
        self._shelves(w, d, h, 0.9)

    def _spines(self, w: float, d: float, h: float) -> None:
        for x in np.arange(0, w, 0.05):
            self._add((x, 0, 0), (0.05, d, h * self._between(0.75, 1)), self._any_colour())

    def _piano(self, w: float, d: float, h: float) -> None:
        self._add((0, -d * 0.2, 0), (w, d * 0.6, h))
        self._add((0, d * 0.3, 0.62), (w, d * 0.4, 0.12), self._chooser.choice([_WHITE, None]))
        self._legs(w, d, 0.62)

    def _counter(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, 0.04))
        self._add((0, 0.01 - d / 2, 0), (w, 0.02, h))

    def _hollow(self, w: float, d: float, h: float, rim: float, depth: float) -> None:
        """Add a level rim at the height `h`, and a bowl that hangs from it."""
        edge = self._chooser.choice([2.5, 5, 10])
        self._add((0, 0, h - 0.02), (w, d, 0.02), None, (12, 30))
        across = np.abs(self._parts[-1][:, :2]) / [w / 2 - rim, d / 2 - rim]
        self._parts[-1] = self._parts[-1][(across**edge).sum(axis=1) > 0.9]
        size = (w - 2 * rim, d - 2 * rim, depth)
        self._add((0, 0, h - depth), size, self._colour * 0.88, (edge, 9), is_open=True)

    def _basin(self, w: float, d: float, h: float) -> None:
        self._hollow(w, d, h * 0.72, 0.035, h * 0.72)
        self._add((0, 0.04 - d / 2, h * 0.72), (0.05, 0.06, h * 0.28), _METAL)

    def _washbasin(self, w: float, d: float, h: float) -> None:
        self._basin(w, d, h)
        self._add((0, 0, 0), (w, d, h * 0.7), None, (8, 5), is_open=True)

    def _tub(self, w: float, d: float, h: float) -> None:
        self._hollow(w, d, h, 0.08, h - 0.06)
        self._add((0, 0, 0), (w, d, h), is_open=True)

    def _stall(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h), is_open=True)
        self._parts[-1] = self._parts[-1][self._parts[-1][:, 1] < d / 2 - 0.02]

    def _toilet(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (0.24, d * 0.7, 0.3), None, (3, 20))
        self._add((0, d / 2 - 0.25, 0.2), (0.38, 0.5, 0.22), None, (2.3, 5), is_open=self._may(0.5))
        self._add((0, 0.1 - d / 2, 0.3), (w if h > 0.6 else 0.15, 0.2, h - 0.3), None, (8, 14))

    def _stove(self, w: float, d: float, h: float) -> None:
        self._machine(w, d, 0.9)
        self._add((0, 0.04 - d / 2, 0.9), (w, 0.08, h - 0.9))
        for a, b in product(_SIDES, _SIDES):
            self._add((a * w / 4, b * d / 5, 0.9), (0.2, 0.2, 0.02), _DARK, CYLINDER)

    def _machine(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d - 0.01, h), None, (25, 25))
        size = (w * self._between(0.55, 0.9), 0.02, h * self._between(0.15, 0.6))
        self._add((0, d / 2, (h - size[2]) * self._between(0.4, 0.9)), size, _DARK, (8, 4))

    def _copier(self, w: float, d: float, h: float) -> None:
        waist = h * self._between(0.6, 0.78)
        self._fronted(w, d, waist, 1 + (w > 0.9), 3)
        self._add((0, -0.04, waist), (w * 0.6, d * 0.8, h * 0.1), _DARK)
        x, wide = self._between(-0.1, 0.1) * w, min(w * 0.85, 0.65)
        self._add((x, 0, waist + h * 0.08), (wide, d * 0.9, h * 0.92 - waist), None, (12, 8))

    def _frame(self, w: float, d: float, h: float, colour: Floats | None = None) -> None:
        thick = self._between(0.03, 0.09)
        for side in _SIDES:
            self._add((side * (w - thick) / 2, 0, 0), (thick, d, h), colour)
        self._add((0, 0, h - thick), (w, d, thick), colour)

    def _door(self, w: float, d: float, h: float) -> None:
        y = self._between(-0.4, 0.2) * d
        self._add((0, y, 0), (w - 0.04, 0.02, h - 0.03))
        if d > 0.09:
            self._frame(w, d, h, self._chooser.choice([None, _WHITE, self._trim]))
        x = self._chooser.choice(_SIDES) * (w / 2 - 0.13) * (w < 1.2)
        self._add((x, y + 0.03, 0.95), (0.12, 0.05, 0.05), _METAL)
        if self._may(0.3):
            self._add((0, y + 0.01, 1.2), (self._between(0.15, 0.5), 0.02, 0.5), self._any_colour())

    def _window(self, w: float, d: float, h: float) -> None:
        self._frame(w, d, h, _WHITE * self._between(0.7, 1))
        self._add((0, 0, 0), (w, d, 0.04), _WHITE * 0.9)
        for x in np.linspace(-w / 2, w / 2, max(round(w / self._between(0.5, 1.2)), 1) + 1)[1:-1]:
            self._add((x, 0.03 - d / 2, 0), (0.06, 0.05, h))
        if self._may(0.5):
            self._add((0, 0.03 - d / 2, h / 2), (w, 0.05, 0.05))
        pane = self._between(0.08, 0.95) * np.array([0.95, 1, 1.05])
        self._add((0, -d / 2, 0), (w, 0.01, h), pane, soft=self._between(0, 0.012))

    def _framed(self, w: float, d: float, h: float) -> None:
        self._add((0, -d / 4, 0), (w, d / 2, h))
        self._frame(w, d, h, self._trim)
        self._add((0, 0, 0), (w, d, 0.03), self._trim)
        face = self._parts[0]
        blots = waves(face[:, :3], self._between(0.04, 0.3), 3, self._random)
        is_plain = self._colour.min() > 0.6 or w > 1.5
        face[:, 3:] *= np.exp((blots[:, :1] + blots / 3) * (0.04 if is_plain else 0.4))

    def _curtain(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w * 1.6, 0.01, h), soft=0.004)
        cloth = self._parts[-1]
        folds = (
            cloth[:, 0] * self._between(10, 30) + waves(cloth[:, :3], 0.4, 1, self._random)[:, 0]
        )
        cloth[:, 1] += np.sin(folds) * min(d, 0.12) / 2 + np.sin(cloth[:, 0] * 3) * d / 3
        cloth[:, 3:] *= 1 + 0.15 * np.sin(folds)[:, None]

    def _radiator(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h), None, (30, 12))
        self._parts[-1][:, 3:] *= 1 + self._between(0, 0.2) * np.sin(self._parts[-1][:, :1] * 90)

    def _panel(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h))

    def _block(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h), None, (25, 25), is_open=h < 0.5 and self._may(0.12))

    def _bin(self, w: float, d: float, h: float) -> None:
        edge = (self._chooser.choice([2, 2, 5, 10]), 25)
        self._add((0, 0, 0), (w, d, h), None, edge, is_open=self._may(0.75), soft=0.003)
        self._parts[-1][:, :2] *= 1 - self._between(0, 0.3) * (1 - self._parts[-1][:, 2:3] / h)
        if h > 0.25 and self._may(0.4):
            liner = self._chooser.choice([_WHITE, _DARK])
            self._parts[-1][self._parts[-1][:, 2] > h * 0.8, 3:] = liner

    def _jar(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w, d, h), None, (2, self._between(3, 12)))

    def _lump(self, w: float, d: float, h: float) -> None:
        shape = (self._between(2, 5), self._between(2, 5))
        self._add((0, 0, 0), (w, d, h), None, shape, soft=min(w, d, h) * self._between(0.04, 0.14))

    def _pillow(self, w: float, d: float, h: float) -> None:
        thick, long = self._between(0.12, 0.19), float(np.hypot(d, h))
        self._add((0, 0, -thick / 2), (w, long, thick), None, (5, 2.3), soft=0.008)
        tilt, (y, z) = np.arctan2(h - 0.12, d - 0.12), self._parts[-1][:, 1:3].T.copy()
        cos, sin = np.cos(tilt), np.sin(tilt)
        self._parts[-1][:, 1:3] = np.c_[y * cos + z * sin, z * cos - y * sin]

    def _screen(self, w: float, d: float, h: float) -> None:
        neck = self._between(0.05, 0.14)
        self._add((0, 0, 0), (w * 0.4, d, 0.02), None, (4, 30))
        self._add((0, -0.03, 0), (0.07, 0.04, h * 0.5))
        self._add((0, 0.02, neck), (w, 0.04, h - neck), lean=self._between(0, 0.12))

    def _laptop(self, w: float, d: float, h: float) -> None:
        self._add((0, 0.03, 0), (w, d - 0.06, 0.02))
        self._add((0, 0.06 - d / 2, 0), (w, 0.012, h), _DARK, lean=0.3)

    def _lamp(self, w: float, d: float, h: float) -> None:
        shade, stem = min(h * 0.45, self._between(0.14, 0.32)), self._between(0.02, 0.04)
        self._add((0, 0, 0), (w * 0.6, d * 0.6, 0.03), self._trim, CYLINDER)
        stem += self._between(0, 0.12) * (h < 1)
        self._add((0, 0, 0), (stem, stem, h - shade), self._trim, (2, 5))
        self._add((0, 0, h - shade), (w, d, shade), None, CYLINDER, is_open=True)
        top = self._parts[-1]
        top[:, :2] *= 1 - self._between(-0.3, 0.5) * (top[:, 2:3] - h + shade) / shade

    def _plant(self, w: float, d: float, h: float) -> None:
        self._add((0, 0, 0), (w * 0.45, d * 0.45, h * 0.28), self._any_colour(), CYLINDER)
        for _ in range(9):
            base = (
                self._between(-0.3, 0.3) * w,
                self._between(-0.3, 0.3) * d,
                self._between(0.25, 0.8) * h,
            )
            shade = self._colour * self._between(0.6, 1.3)
            self._add(base, (w * 0.4, d * 0.4, h * 0.18), shade, BALL, soft=0.03)
