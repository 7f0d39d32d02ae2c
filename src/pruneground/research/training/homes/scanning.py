"""Build an arranged room, and scan it as someone with a depth camera would."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.box import Box, turn_about_z
from pruneground.geometry.voxels import one_per_voxel
from pruneground.language.synonyms import COLOURS
from pruneground.research.training.homes.arranging import Arrangement, Item
from pruneground.research.training.homes.carpentry import Carpenter
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.rooms.things import Thing, gathered, sheet, waves

_COLOURS = {
    "wood": "brown brown brown tan tan",
    "white": "white white white white beige",
    "dark": "black black black black gray",
    "grey": "gray gray silver",
    "card": "brown tan",
    "fabric": "black black gray gray brown brown beige blue blue red green white purple orange",
    "any": "black white gray brown beige blue red green yellow orange pink purple",
}
_MODELLED = 0.35  # of the designs that a furniture model could stand for
_RANGE = 3.6  # metres


class Built(NamedTuple):
    """A thing in its place, the way that it faces, and the name of its colour if it has one."""

    thing: Thing
    facing: Floats | None = None
    colour: str = ""


class Scanned(NamedTuple):
    """`owners` number the `things`, which are as they were built."""

    xyz: Floats
    rgb: Floats
    owners: Ints
    things: list[Built]


def scanned(seed: int, catalogue: Catalogue, spacing: float) -> Scanned:
    """Return a scan of one room, or now and then of two or three in a row."""
    chooser, random = Random(seed), np.random.default_rng(seed)
    things, eyes, start = list[Built](), [], 0.0
    for _ in range(chooser.choices([1, 2, 3], [90, 8, 2])[0]):
        room, shift = Arrangement(chooser), np.array([start, 0, 0])
        for own in _built(room, catalogue, spacing, chooser):
            things.append(own._replace(thing=own.thing.moved(np.eye(3), shift)))
        eyes += [eye + shift for eye in _eyes(room, chooser)]
        if (start := start + room.size[0] + 0.3) > 6:
            break
    xyz, owners = gathered([own.thing for own in things])
    rgb = np.concatenate([np.asarray(own.thing.rgb) for own in things], dtype=np.float32)

    low, voxel = xyz.min(axis=0) - 0.2, 1.4 * spacing
    cells = (xyz - low) / np.float32(voxel)
    filled = np.zeros(cells.max(axis=0).astype(int) + 8, bool)
    filled[*cells.astype(int).T] = True
    # People seldom point a scanner high, or into every corner.
    top = chooser.triangular(1.5, 3.2, 2.3) + 0.25 * waves(xyz, 1, 1, random)[:, 0]
    is_scanned = xyz[:, 2] < top
    for _ in range(chooser.choice([0, 0, 1, 1, 2])):
        along = xyz @ turn_about_z(chooser.randrange(4) * np.pi / 2 + chooser.gauss(0, 0.2))[0]
        along += 0.15 * waves(xyz, 0.5, 1, random)[:, 0]
        is_scanned &= along < np.quantile(along[::50], chooser.uniform(0.72, 0.95))
    rows = np.flatnonzero(is_scanned)
    rows = rows[one_per_voxel(xyz[rows], spacing)]
    rows = rows[
        _seen(cells[rows], ((eyes - low) / voxel).astype(np.float32), filled, _RANGE / voxel)
    ]
    xyz, rgb, kept = _fused(xyz[rows], rgb[rows], spacing, random)
    return Scanned(xyz[kept], rgb[kept], owners[rows][kept], things)


def _fused(
    xyz: Floats, rgb: Floats, spacing: float, random: np.random.Generator
) -> tuple[Floats, Floats, Mask]:
    """Fusing frames rounds edges, blurs colours, and loses thin things."""
    apart, near = cKDTree(xyz, balanced_tree=False).query(xyz, 10)
    kept = apart[:, -1] < spacing * random.uniform(2.6, 4.5)
    xyz = xyz + (xyz[near].mean(axis=1) - xyz) * random.uniform(0.6, 1)
    xyz += waves(xyz, 0.12, 3, random) * random.uniform(0.001, 0.004)
    xyz += waves(xyz, 1, 3, random) * random.uniform(0.002, 0.012)
    light = waves(xyz, 0.8, 1, random) * 0.13 + waves(xyz, 0.15, 1, random) * 0.05
    light += np.minimum(xyz[:, 2:], 1) * random.uniform(0, 0.25) + random.normal(-0.22, 0.12)
    warmth = np.array([1, 0, -1.5]) * random.normal(0.04, 0.04)
    return (
        xyz,
        ((rgb + rgb[near[:, 1:4]].sum(axis=1)) / 4 * np.exp(light + warmth)).clip(0, 1),
        kept,
    )


def _eyes(room: Arrangement, chooser: Random) -> Iterator[Floats]:
    tall = [own.box for own in room.items if own.box.high[2] > 0.85]
    wanted = int(3 + room.size[:2].prod() * chooser.uniform(0.2, 0.6))
    for attempt in range(wanted * 3):
        spot = room.size[:2] * [chooser.uniform(0.15, 0.85) for _ in "xy"]
        eye = np.r_[spot, chooser.uniform(1.1, 1.75)]
        is_free = not any((np.abs(eye - box.center) < box.reach + 0.2).all() for box in tall)
        if (is_free and not (spot > room.notch - 0.2).all()) or not attempt:
            yield eye
            if not (wanted := wanted - 1):
                return


@njit(cache=True, nogil=True, fastmath=True)
def _seen(points: Floats, eyes: Floats, filled: Mask, reach: float) -> Mask:
    """Mark the points from which an eye can be reached through empty voxels."""
    seen = np.zeros(len(points), np.bool_)
    for row in range(len(points)):
        x, y, z = points[row]
        for eye in eyes:
            a, b, c = eye[0] - x, eye[1] - y, eye[2] - z
            length = (a * a + b * b + c * c) ** 0.5
            step = 2.5 if length < reach else -1.0
            while 0 < step < length:
                part = step / length
                is_hit = filled[int(x + a * part), int(y + b * part), int(z + c * part)]
                step = -1.0 if is_hit else step + 0.9
            if step > 0:
                seen[row] = True
                break
    return seen


def _built(room: Arrangement, catalogue: Catalogue, spacing: float, chooser: Random) -> list[Built]:
    random, things = np.random.default_rng(chooser.getrandbits(32)), list[Built]()
    paint = _colour(chooser.choice(["white"] * 5 + ["any"]), chooser)[1] * 0.6 + 0.3
    ground = _colour(chooser.choice(["wood", "grey", "fabric", "white"]), chooser)[1] * 0.7 + 0.1
    ground = (ground + ground.mean()) / 2 if chooser.random() < 0.5 else ground
    floor = sheet("floor", np.zeros(3), room.size * [1, 1, 0], random)
    shell = [floor.select(~(floor.xyz[:, :2] > room.notch).all(axis=1))]
    for wall in room.walls:
        box = Box(
            wall.middle + room.size * [0, 0, 0.5],
            np.r_[wall.length, 0, room.size[2]],
            turn_about_z(wall.turn),
        )
        shell.append(sheet("wall", box.low, box.high, random))
    skirting = chooser.choice([1, 1, 0.4, 1.2])
    for own in shell:
        own = own.select(one_per_voxel(own.xyz, spacing)) if spacing > 0.03 else own
        shade = np.where(own.xyz[:, 2:] < 0.1, skirting, 1) * paint
        grain = 1 + chooser.uniform(0, 0.1) * waves(own.xyz, 0.04, 1, random)
        things.append(Built(replace(own, rgb=shade if own.label == "wall" else ground * grain)))

    made, colours = dict[tuple[int, bytes], Built](), dict[str, tuple[str, Floats]]()
    for item in room.items:
        if (key := (item.design, item.size.tobytes())) not in made:
            colour, family = (
                _colour(chooser.choice(item.kind.colours.split()), chooser),
                item.kind.like,
            )
            if family or item.kind.name in ("door", "kitchen cabinet", "kitchen counter"):
                colour = colours.setdefault(family or item.kind.name, colour)
            made[key] = _made(item, colour, catalogue, spacing)
        thing = made[key].thing.moved(item.box.rotation.T, item.base)
        if chooser.random() < item.kind.holes:
            inner = replace(item.box, size=item.size - [0.14, -1, 0.14]).contains(thing.xyz)
            thing = thing.select(
                ~inner | (waves(thing.xyz, 0.3, 1, random)[:, 0] > chooser.uniform(-0.5, 2))
            )
        things = [_cut(own, item) for own in things]
        things.append(Built(thing, item.box.rotation[:2, 1], made[key].colour))
    return [own for own in things if len(own.thing.xyz)]


def _cut(other: Built, item: Item) -> Built:
    """Take out the wall behind what hangs on it or is set into it, and the top around a sink."""
    thing, box = other.thing, item.box
    if thing.label == "wall" and (item.is_at_wall or item.kind.recess != "0"):
        if item.kind.shape in ("table", "desk", "chair", "lamp", "plant", "panel", "pedestal"):
            return other
        box = replace(box, size=box.size + np.array([-0.02, 0.1, -0.02]))
    elif item.is_sunk and thing.label not in ("wall", "floor"):
        box = replace(box, size=box.size - [0.03, 0.03, 0])
    else:
        return other
    if (
        not len(thing.xyz)
        or (box.low > thing.corners[1]).any()
        or (box.high < thing.corners[0]).any()
    ):
        return other
    return other._replace(thing=thing.select(~box.contains(thing.xyz)))


def _made(item: Item, colour: tuple[str, Floats], catalogue: Catalogue, spacing: float) -> Built:
    (name, rgb), label = colour, item.kind.label
    random, box = np.random.default_rng(item.design), Box(item.size * [0, 0, 0.5], item.size)
    # A few models of a kind would soon be known by heart.
    share = min(len(catalogue.of(label)) / 12, 1) * _MODELLED * (not item.kind.cover)
    share = 1 if label == "bicycle" else share * (item.kind.shape not in ("swivel", "basin"))
    if random.random() < share and (model := catalogue.like(label, box, np.array([0, 1]), random)):
        model = model.select(one_per_voxel(model.xyz, spacing * 0.7))
        if random.random() < 0.3 or label == "plant":
            return Built(model)
        shade = np.asarray(model.rgb).mean(axis=1, keepdims=True) + 0.3
        return Built(replace(model, rgb=shade / shade.mean() * rgb), None, name)
    carpenter = Carpenter(item.size, rgb, spacing * 0.85, item.design)
    return Built(carpenter.made(item.kind.shape, label), None, name)


def _colour(family: str, chooser: Random) -> tuple[str, Floats]:
    name = chooser.choice(_COLOURS.get(family, family).split())
    rgb = np.array(COLOURS[name]) / 255 * [chooser.gauss(1, 0.04) for _ in "rgb"]
    rgb = rgb.mean() + (rgb - rgb.mean()) * chooser.uniform(0.45, 1.05)
    low, high = {"white": (0.85, 1.05), "black": (0.7, 2)}.get(name, (0.6, 1.35))
    return name, (rgb * chooser.uniform(low, high)).clip(0.02, 0.97)
