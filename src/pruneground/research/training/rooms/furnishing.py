"""Fill a room's boxes with real objects from other rooms, or with furniture models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box, turn_about_z
from pruneground.geometry.objects import STRUCTURE
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.labels import OTHER
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.rooms.stock import Stock, palette_of
from pruneground.research.training.rooms.things import Thing, sheet, waves, within

_FLAT = 0.35  # metres; a thicker wall has a corner or a recess
_MOVABLE = ("chair", "stool", "can", "bin", "backpack", "bag", "box", "suitcase", "basket", "shoes")
_SHADOWS = {"wall": [0.15, 0.15, 0], "floor": [0, 0, 0.15]}
_IN_WALLS = ("door", "doors", "window", "picture", "mirror", "whiteboard")


class Place(NamedTuple):
    """Where a thing goes. `lean` says where its mean point lies in the box."""

    label: str
    box: Box
    lean: Floats | None = None
    facing: Floats | None = None
    palette: Floats | None = None


def places_in(data: Dataset, scene: str) -> list[Place]:
    """Return the true boxes of a scene."""
    places = []
    for item in data.objects[scene]:
        centroid, facing = data.poses[scene][item.id]
        lean = None if centroid is None else item.box.lean(centroid)
        palette = palette_of(item, data.palettes.get(scene, {}))
        places.append(Place(item.label or OTHER, item.box, lean, facing, palette))
    return places


@dataclass(frozen=True)
class Furnisher:
    """`modelled` is the share of things that come from the catalogue, if it has one that fits."""

    stock: Stock
    random: np.random.Generator
    catalogue: Catalogue | None = None
    modelled: float = 0.0

    def furnished(self, places: Sequence[Place]) -> list[Thing]:
        middle = np.mean([place.box.center for place in places], axis=0)
        things = [own for place in places if (own := self._filled(place, middle))]
        return _without_hidden(things, things)

    def rearranged(self, things: Sequence[Thing], swapped: float) -> list[Thing]:
        """Swap a share of a real room's things for others, and nudge what people move."""
        middle, kept, new = np.mean([thing.center for thing in things], axis=0), [], []
        for thing in things:
            if thing.label not in ("", *STRUCTURE) and self.random.random() < swapped:
                lean = (thing.xyz.mean(axis=0) - thing.center) / thing.size
                place = Place(thing.label, Box(thing.center, thing.size), lean, None, thing.palette)
                new.append(self._filled(place, middle) or thing)
            elif thing.label.endswith(_MOVABLE) and self.random.random() < 2 * swapped:
                turn = turn_about_z(self.random.normal(0, 0.35))
                shift = self.random.normal(0, [0.06, 0.06, 0])
                kept.append(thing.moved(turn, thing.center - thing.center @ turn + shift))
            else:
                kept.append(thing)
        return kept + new

    def _filled(self, place: Place, middle: Floats) -> Thing | None:
        random, (label, box, lean, _, palette), thing = self.random, place, None
        is_modelled = random.random() < self.modelled
        if label in STRUCTURE:
            # Another room's floor or wall has its holes in the wrong places.
            if box.size.min() < _FLAT and (is_modelled or random.random() < 0.6):
                thing = _flat(place, random, is_ragged=not is_modelled)
        elif is_modelled and self.catalogue:
            thing = self.catalogue.like(label, box, _front(place, middle), random)
        if not (thing := thing or self.stock.like(label, box, lean, random)):
            small = self.stock.small
            if box.size.max() > 0.6 or not small:
                return None
            thing = small[random.integers(len(small))].fitted(box.center, box.size)
        keeps_colours = thing.rgb is not None and random.random() < 0.7
        return replace(thing, palette=palette, rgb=thing.rgb if keeps_colours else None)


def _flat(place: Place, random: np.random.Generator, *, is_ragged: bool) -> Thing:
    box = place.box
    across = np.arange(3) == box.size.argmin()
    shift = across * box.size * (0 if place.lean is None else place.lean)
    thing = sheet(place.label, box.low + shift, box.high + shift, random)
    if not is_ragged:
        return thing
    bumps, shade = waves(thing.xyz, 0.65, 2, random).T
    thing = replace(thing, xyz=thing.xyz + np.float32(0.008 * bumps[:, None] * across))
    return thing.select(shade <= max(random.uniform(0.5, 2.5), shade.min()))


def _front(place: Place, middle: Floats) -> Floats:
    """A seat leans towards its back. Other things stand with their broad side to the room."""
    if place.facing is not None:
        return place.facing
    if place.label.endswith("chair") and place.lean is not None and place.lean[:2].any():
        return -place.lean[:2]
    across = place.box.size[:2].argmax() if place.label == "bed" else place.box.size[:2].argmin()
    return np.copysign(np.eye(2)[across], (middle - place.box.center)[:2])


def _without_hidden(things: Sequence[Thing], others: Sequence[Thing]) -> list[Thing]:
    """Leave out what a scanner would not have seen, under or behind a smaller thing."""
    hiding = [
        own
        for own in others
        if own.label not in STRUCTURE and (own.hides or own.is_raised or own.label in _IN_WALLS)
    ]
    kept = []
    for thing in things:
        reach, seen = np.array(_SHADOWS.get(thing.label, [0, 0, 0])), np.ones(len(thing.xyz), bool)
        for other in hiding:
            low, high = other.corners[0] - reach, other.corners[1] + reach
            if thing.label == "wall":  # only straight behind it
                along = np.arange(3) == thing.size[:2].argmax()
                low, high = low + reach * along, high - reach * along
            is_carried = other.is_raised and other.size.prod() < thing.size.prod() / 4
            meets = (low < thing.corners[1]).all() and (high > thing.corners[0]).all()
            if meets and (reach.any() or is_carried):
                seen &= ~within(thing.xyz, low, high)
        if seen.any():
            kept.append(thing if seen.all() else thing.select(seen))
    return kept
