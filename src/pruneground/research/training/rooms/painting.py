"""Colour things as a scanner's camera would see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.geometry.arrays import Floats, sigmoid
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.rooms.stock import kind_of, palette_of
from pruneground.research.training.rooms.things import Thing, waves

_FEWEST_PALETTES = 12
_GREY = np.array([[0.5, 0.5, 0.5, 1]])


class Painter:
    """Knows the colours that real things of each kind have."""

    def __init__(self, data: Dataset) -> None:
        self._of_kind = defaultdict(list)
        for scene in data.scenes("train"):
            for item in data.objects[scene]:
                if (palette := palette_of(item, data.palettes.get(scene, {}))) is not None:
                    self._of_kind[kind_of(item.label)].append(palette)
        self._any = [own for palettes in self._of_kind.values() for own in palettes] or [_GREY]

    def painted(
        self, things: Sequence[Thing], random: np.random.Generator, *, swapped: float, flat: bool
    ) -> list[Thing]:
        """Paint what has no colours. A share of things get the palette of another of their kind.

        An exact palette would let a network recognise the object instead of its kind.
        """
        done, shared = [], dict[str, Floats]()
        for thing in things:
            palette, kind = thing.palette, kind_of(thing.label)
            if palette is None or random.random() < swapped:
                known = self._of_kind.get(kind, [])
                known = known if len(known) >= _FEWEST_PALETTES else self._any
                # A room's walls, or its chairs, tend to match.
                palette = shared.setdefault(kind, known[random.integers(len(known))])
                if kind != "wall" and random.random() < 0.35:
                    palette = known[random.integers(len(known))]
            rgb = _pattern(thing, palette, random, flat) if thing.rgb is None else thing.rgb
            tint = np.exp(swapped * (random.normal(0, 0.12) + random.normal(0, 0.03, 3)))
            done.append(replace(thing, rgb=rgb * tint.astype(np.float32)))
        return done


def _pattern(thing: Thing, palette: Floats, random: np.random.Generator, flat: bool) -> Floats:
    """Spread a palette over a thing by height, in blotches and in panels."""
    palette = palette[np.argsort(palette[:, :3].sum(axis=1))]
    shares = palette[:, 3] / palette[:, 3].sum()
    if flat and random.random() < 0.75:
        colour = palette[random.choice(len(shares), p=shares), :3] * random.uniform(1, 1.4)
        return np.tile(colour.astype(np.float32), (len(thing.xyz), 1))
    xyz, extent = thing.xyz - np.float32(thing.center), float(thing.size.max())
    panels = np.sin(xyz * np.float32(random.uniform(2, 14, 3) / extent) + random.uniform(0, 7, 3))
    fields = np.c_[
        waves(xyz, extent / 4, 1, random),
        waves(xyz, random.uniform(0.03, 0.2), 1, random),
        xyz[:, 2] / thing.size[2] * 3,
        np.sign(panels),
    ]
    panelled = 0.5 if random.random() < 0.5 else 0.05
    mix = random.normal([0, 0, 0.4, 0, 0, 0], [1, 0.33, 0.7, panelled, panelled, panelled])
    field = fields @ mix
    rank = sigmoid((field - field.mean()) / (field.std() + 1e-6) * 1.7)
    ends, blur = np.cumsum(shares), random.uniform(0.1, 0.5) * shares
    stops = np.c_[ends - shares + blur, ends - blur].ravel()
    channels = [np.interp(rank, stops, np.repeat(own, 2)) for own in palette[:, :3].T]
    grain = 1 + 0.12 * (rank - 0.5) + random.uniform(0, 0.06) * fields[:, 1]
    return (np.stack(channels, axis=1) * grain[:, None]).astype(np.float32)
