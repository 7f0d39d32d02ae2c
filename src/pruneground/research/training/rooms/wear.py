"""Make generated things less regular, so that a detector cannot rely on how they were built."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats, Mask
from pruneground.research.training.rooms.things import Thing, waves

_FEWEST_POINTS = 40


def worn(things: Sequence[Thing], random: np.random.Generator) -> list[Thing]:
    """Bend, stain and cut painted things. Some rooms suffer much more than others."""
    chance = random.uniform(0.1, 0.7)
    return [own if len(own.xyz) < _FEWEST_POINTS else _worn(own, chance, random) for own in things]


def _worn(thing: Thing, chance: float, random: np.random.Generator) -> Thing:
    if random.random() < chance:
        thing = replace(thing, rgb=_stained(thing, random))
    if thing.label in ("floor", "ceiling"):
        return thing
    if random.random() < chance and thing.label != "wall":
        thing = _reshaped(thing, random)
    if random.random() < chance:
        length = random.uniform(0.05, 0.3)
        depth = min(length * random.uniform(0.02, 0.13), float(thing.size.max()) / 30)
        thing = replace(thing, xyz=thing.xyz + waves(thing.xyz, length, 3, random) * depth)
    if random.random() < chance * 0.7:
        thing = thing.select(_scanned_part(thing, random))
    return thing


def _reshaped(thing: Thing, random: np.random.Generator) -> Thing:
    """Change its proportions, and let it taper and bulge, within its box."""
    places = (thing.xyz - thing.center) / thing.size * 2
    places += (1 - places**2) * random.normal(0, [0.12, 0.12, 0.08])
    swelling = np.c_[places, places**2] @ random.normal(0, 0.06, (6, 3))
    places *= 1 + swelling * [1, 1, 0.4]
    return replace(thing, xyz=places.astype(np.float32)).fitted(thing.center, thing.size)


def _stained(thing: Thing, random: np.random.Generator) -> Floats:
    """Add what stands for labels, prints, shadows and reflections."""
    rgb = np.asarray(thing.rgb)
    fields = waves(thing.xyz, float(np.exp(random.uniform(-3.2, -0.7))), 2, random)
    other = random.uniform(0.05, 0.85) * np.exp(random.normal(0, 0.2, 3))
    covered = ((fields[:, :1] - random.uniform(0.3, 1.5)) * 4).clip(0, random.uniform(0.3, 1))
    shade = np.exp(fields[:, 1:] * random.uniform(0, 0.25))
    return ((rgb + (other - rgb) * covered) * shade).astype(np.float32)


def _scanned_part(thing: Thing, random: np.random.Generator) -> Mask:
    """A scanner misses one side of a thing, or the parts that shine."""
    lost = waves(thing.xyz, float(thing.size.max() * random.uniform(0.08, 0.3)), 1, random)[:, 0]
    if random.random() < 0.6:
        lost += (thing.xyz - thing.center) / thing.size @ random.normal([0, 0, -3], [8, 8, 4])
    return lost <= np.quantile(lost[::5], random.uniform(0.55, 0.95))
