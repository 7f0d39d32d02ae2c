"""Add what the real rooms lack: small things on tables, rugs, ceilings and hanging lamps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import STRUCTURE
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.rooms.stock import Stock
from pruneground.research.training.rooms.things import Thing, sheet, waves, within

_SUPPORTS = ("table", "desk", "counter", "stand", "dresser", "cabinet", "cabinets", "shelf")
_ON_TOPS = {
    **dict.fromkeys(("cup", "bottle", "laptop", "plant", "object", "bowl"), 4),
    **dict.fromkeys(("vase", "lamp", "book", "box", "keyboard", "monitor"), 2),
    **dict.fromkeys(("kettle", "plate", "telephone", "stuffed animal", "coffee maker"), 1),
    **dict.fromkeys(("toaster", "candle", "fruit", "pan", "blender", "microwave", "hat"), 0.6),
    **dict.fromkeys(("speaker", "printer", "fan", "aquarium", "tray", "bag"), 0.4),
}
_ON_FLOORS = {
    **{"plant": 5, "lamp": 3, "chair": 3, "stool": 3, "trash can": 2, "box": 2, "person": 1},
    **dict.fromkeys(("armchair", "ball", "shoe", "suitcase", "vase", "backpack", "ottoman"), 1),
    **dict.fromkeys(("bicycle", "guitar", "crib", "fireplace", "stuffed animal", "basket"), 0.4),
}
_HANGING = {"lamp": 3, "ceiling light": 2, "fan": 0.5}


@dataclass(frozen=True)
class Clutterer:
    """`modelled` is the share of the added things that come from the catalogue."""

    stock: Stock
    catalogue: Catalogue
    random: np.random.Generator
    modelled: float

    def cluttered(self, room: Sequence[Thing], amount: float) -> list[Thing]:
        """Add about `amount` things to each square metre of table."""
        things, random = list(room), self.random
        for number, support in enumerate(room):
            if support.label.endswith(_SUPPORTS):
                top = _top(support)
                count = min(random.poisson(amount * (len(top) / 2500 + 0.2)), 8) * (len(top) > 100)
                for _ in range(count):
                    self._stand(self._small(), top, things, number)
            elif support.label == "floor":
                for _ in range(random.poisson(amount / 2 * self.modelled)):
                    self._stand(self._model(_ON_FLOORS, 0.15, 2), support.xyz, things, number)
                if random.random() < 0.1 + 0.3 * self.modelled:
                    self._lay_rug(things, number)
        return things

    def enclosed(self, room: Sequence[Thing], *, walled: bool) -> list[Thing]:
        """Add a ceiling with things that hang from it, and perhaps whole walls and a floor."""
        random, corners = self.random, np.array([thing.corners for thing in room])
        low, high = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
        low[2], high[2] = 0, max(high[2], 2.3 + random.gamma(2, 0.2))
        ceiling = sheet("ceiling", np.r_[low[:2], high[2]], high, random)
        added = [ceiling.select(waves(ceiling.xyz, 1, 1, random)[:, 0] < random.uniform(0, 4))]
        for _ in range(random.poisson(1.3)):
            if (lamp := self._model(_HANGING, 0.03, 1.2)) and lamp.size[:2].max() > 0.2:
                spot = low + (high - low) * [*random.uniform(0.25, 0.75, 2), 1]
                added.append(lamp.fitted(spot - lamp.size * [0, 0, 0.5], lamp.size))
        walls = [thing for thing in room if thing.label == "wall" and thing.size[:2].min() < 0.3]
        for wall in walls * walled:
            (*start, _), (*end, top) = wall.corners
            if top < high[2] - 0.3:
                upper = sheet("wall", np.r_[start, top], np.r_[end, high[2]], random)
                whole = replace(wall, xyz=np.r_[wall.xyz, upper.xyz], rgb=None)
                room = [whole if thing is wall else thing for thing in room]
        return [*room, *(thing for thing in added if len(thing.xyz))]

    def _small(self) -> Thing | None:
        random, small = self.random, self.stock.small
        if random.random() < self.modelled or not small:
            return self._model(_ON_TOPS, 0.01, 0.65)
        piece = small[random.integers(len(small))]
        if random.random() < 0.5:
            return piece
        # Scans are full of lumps that nobody would name.
        side = (piece.xyz - piece.center) @ random.normal(0, 1, 3)
        return replace(piece.select(side <= np.median(side)), label="")

    def _model(self, shares: dict[str, float], lowest: float, tallest: float) -> Thing | None:
        weights = np.array([*shares.values()])
        label = str(self.random.choice([*shares], p=weights / weights.sum()))
        models = [own for own in self.catalogue.of(label) if lowest < own.size[2] < tallest]
        if not models:
            return None
        model = models[self.random.integers(len(models))]
        stretch = np.exp(self.random.normal(0, 0.1) + self.random.normal(0, 0.07, 3))
        model = model.moved(np.diag(stretch))
        return model if self.random.random() < 0.5 else replace(model, rgb=None)

    def _stand(self, thing: Thing | None, top: Floats, things: list[Thing], support: int) -> None:
        """Put a thing on a free spot of a surface, if one turns up."""
        if thing is None:
            return
        thing = thing.turned(self.random.uniform(0, 7) if self.random.random() < 0.6 else 0)
        for spot in top[self.random.integers(len(top), size=4)]:
            low, high = spot + thing.size * np.array([[-0.5, -0.5, 0], [0.5, 0.5, 1]])
            reach = things[support].corners[:, :2] + [[-0.04], [0.04]]
            if (low[:2] < reach[0]).any() or (high[:2] > reach[1]).any():
                continue
            near = (t for t in things if ((low < t.corners[1]) & (high > t.corners[0])).all())
            if sum(within(t.xyz, np.add(low, [0, 0, 0.03]), high).sum() for t in near) < 5:
                things.append(thing.fitted((low + high) / 2, thing.size))
                return

    def _lay_rug(self, things: list[Thing], number: int) -> None:
        floor, random = things[number], self.random
        middle = floor.center + floor.size * random.uniform(-0.2, 0.2, 3)
        reach = np.minimum(random.uniform(0.35, 1.5, 3), floor.size / 3)
        away = np.abs((floor.xyz - middle)[:, :2] / reach[:2])
        covered = (np.hypot(*away.T) if random.random() < 0.25 else away.max(axis=1)) < 1
        if 200 < covered.sum() < len(covered) - 200 and floor.label in STRUCTURE:
            things[number] = floor.select(~covered)
            lift = np.array([0, 0, random.uniform(0.003, 0.025)], np.float32)
            things.append(Thing("rug", floor.xyz[covered] + lift))


def _top(support: Thing) -> Floats:
    """Return the points of the largest level surface in its upper part."""
    levels = ((support.xyz[:, 2] - support.corners[0, 2]) / 0.02).astype(int)
    counts = np.bincount(levels)
    counts[: len(counts) // 2] = 0
    return support.xyz[np.abs(levels - counts.argmax()) <= (counts.max() < 400)]
