"""Furniture made of solids. Each piece stands on the origin and faces +y."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from pruneground.research.synthetic.solids import BALL, CUSHION, CYLINDER, Solid, Triple

_DARK: Triple = (35, 35, 38)
_METAL: Triple = (170, 170, 175)
_WOOD: Triple = (115, 80, 50)
_WHITE: Triple = (232, 230, 222)
_SPINES: list[Triple] = [(150, 50, 45), (50, 80, 130), (210, 190, 140), (60, 110, 80), (70, 60, 60)]


def _legs(width: float, depth: float, height: float, rgb: Triple) -> list[Solid]:
    corners = product((0.04 - width / 2, width / 2 - 0.04), (0.04 - depth / 2, depth / 2 - 0.04))
    return [Solid((x, y, 0), (0.05, 0.05, height), rgb) for x, y in corners]


def _table(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    return [Solid((0, 0, h - 0.04), (w, d, 0.04), rgb), *_legs(w - 0.06, d - 0.06, h - 0.04, rgb)]


def _chair(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    seat = Solid((0, 0, 0.42), (w, d, 0.07), rgb, CUSHION)
    back = Solid((0, 0.03 - d / 2, 0.45), (w, 0.06, h - 0.45), rgb, CUSHION)
    return [seat, back, *_legs(w, d, 0.44, _WOOD)]


def _couch(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    arms = [Solid((side * (w / 2 - 0.1), 0, 0), (0.2, d, 0.62), rgb, CUSHION) for side in (-1, 1)]
    back = Solid((0, 0.12 - d / 2, 0), (w - 0.1, 0.24, h), rgb, CUSHION)
    return [Solid((0, 0, 0), (w - 0.1, d, 0.45), rgb, CUSHION), back, *arms]


def _bed(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    headboard = Solid((0, 0.03 - d / 2, 0), (w, 0.06, h), _WOOD)
    frame = Solid((0, 0, 0), (w, d, 0.28), _WOOD)
    return [headboard, frame, Solid((0, 0, 0.2), (w, d, 0.38), rgb, (16, 5))]


def _cabinet(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    knobs = [Solid((x, d / 2, h * 0.6), (0.03, 0.03, 0.1), _METAL) for x in (-0.05, 0.05)]
    return [Solid((0, 0, 0), (w, d, h), rgb), *knobs]


def _bookshelf(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    solids = [Solid((side * w / 2, 0, 0), (0.03, d, h), rgb) for side in (-1, 1)]
    solids += [Solid((0, -d / 2, 0), (w, 0.02, h), rgb)]
    solids += [Solid((0, 0, level * (h - 0.03) / 5), (w, d, 0.03), rgb) for level in range(6)]
    for level, place in product(range(5), range(int(w / 0.07) - 2)):
        pick = (level * 3 + place * place) % 5
        base = (0.06 + place * 0.07 - w / 2, -0.02, level * (h - 0.03) / 5 + 0.03)
        solids.append(Solid(base, (0.07, d * 0.7, 0.19 + 0.02 * pick), _SPINES[pick]))
    return solids


def _screen(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    foot = Solid((0, 0, 0), (w * 0.4, d, 0.02), rgb)
    neck = Solid((0, 0, 0), (0.06, 0.04, 0.12), rgb)
    return [foot, neck, Solid((0, 0, 0.1), (w, 0.05, h - 0.1), rgb)]


def _lamp(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    foot = Solid((0, 0, 0), (w * 0.7, d * 0.7, 0.03), _DARK, CYLINDER)
    stem = Solid((0, 0, 0), (0.04, 0.04, h - 0.2), _DARK, CYLINDER)
    return [foot, stem, Solid((0, 0, h - 0.28), (w, d, 0.28), rgb, CYLINDER)]


def _plant(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    pot = Solid((0, 0, 0), (w * 0.55, d * 0.55, h * 0.33), (165, 95, 65), CYLINDER)
    return [pot, Solid((0, 0, h * 0.3), (w, d, h * 0.7), rgb, BALL, fuzz=0.025)]


def _bin(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    return [Solid((0, 0, 0), (w, d, h), rgb, (3, 40))]


def _pillow(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    return [Solid((0, 0, 0), (w, d, h), rgb, (4, 2.5))]


def _framed(w: float, d: float, h: float, rgb: Triple, frame: Triple) -> list[Solid]:
    sides = [Solid((side * (w / 2 - 0.025), 0, 0), (0.05, d, h), frame) for side in (-1, 1)]
    ends = [Solid((0, 0, z), (w, d, 0.05), frame) for z in (0, h - 0.05)]
    return [Solid((0, -d / 4, 0), (w, d / 2, h), rgb), *sides, *ends]


def _picture(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    sun = Solid((w / 6, 0, h * 0.45), (h * 0.3, 0.01, h * 0.3), (235, 205, 120), BALL)
    return [*_framed(w, d, h, rgb, _DARK), sun]


def _window(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    return [*_framed(w, d, h, rgb, _WHITE), Solid((0, 0, 0), (0.05, d, h), _WHITE)]


def _door(w: float, d: float, h: float, rgb: Triple) -> list[Solid]:
    handle = Solid((w / 2 - 0.15, 0.03, 1.0), (0.12, 0.05, 0.03), _METAL)
    return [*_framed(w, d, h, rgb, rgb), handle]


@dataclass(frozen=True)
class Kind:
    """How to build a piece, with its usual size and, where it has one, its usual colour."""

    build: Callable[[float, float, float, Triple], list[Solid]]
    size: Triple
    rgb: Triple | None = None


KINDS = {
    "armchair": Kind(_couch, (0.9, 0.85, 0.85)),
    "bed": Kind(_bed, (1.5, 2.05, 1.0)),
    "bookshelf": Kind(_bookshelf, (0.9, 0.32, 1.85), _WOOD),
    "cabinet": Kind(_cabinet, (0.9, 0.45, 1.1), _WOOD),
    "chair": Kind(_chair, (0.48, 0.5, 0.9)),
    "coffee table": Kind(_table, (1.05, 0.55, 0.42), _WOOD),
    "couch": Kind(_couch, (2.0, 0.9, 0.85)),
    "desk": Kind(_table, (1.35, 0.65, 0.74), (190, 160, 120)),
    "door": Kind(_door, (0.95, 0.08, 2.05), (150, 110, 70)),
    "lamp": Kind(_lamp, (0.38, 0.38, 1.55), (240, 225, 180)),
    "monitor": Kind(_screen, (0.55, 0.18, 0.45), _DARK),
    "nightstand": Kind(_cabinet, (0.48, 0.42, 0.56), _WOOD),
    "picture": Kind(_picture, (0.8, 0.05, 0.55)),
    "pillow": Kind(_pillow, (0.52, 0.36, 0.16)),
    "plant": Kind(_plant, (0.55, 0.55, 1.1), (60, 115, 55)),
    "table": Kind(_table, (1.5, 0.9, 0.75), (160, 120, 80)),
    "trash can": Kind(_bin, (0.3, 0.3, 0.4)),
    "tv": Kind(_screen, (1.15, 0.22, 0.78), _DARK),
    "tv stand": Kind(_cabinet, (1.5, 0.42, 0.5), _WOOD),
    "window": Kind(_window, (1.4, 0.08, 1.2), (185, 212, 235)),
}
