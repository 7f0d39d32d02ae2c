"""Read the tables of things and rooms that generated homes are made from."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats


@dataclass(frozen=True)
class Kind:
    """A row of kinds.toml. Where it has several words for a key, one is drawn.

    Attributes:
        shape: Its maker in `carpentry`.
        size: Width, depth and height. A 0 is that of what it goes with, or else its width.
        label: What it is labelled, if that is not its name.
        like: The kind whose colour it shares in a room.
        place: Where it stands, when it goes with nothing.
        lift: How far it is above the floor.
        row: How many stand side by side, a `gap` apart.
        rest: The height at which things lie on it, if that is not its top.
        spot: Where it lies on another thing: at the "back", the "front" or anywhere.
        recess: How far it reaches into its wall.
        clear: How much floor in front of it stays free.
        holes: The chance that a scanner misses its glass.
        is_flush: Whether it lines up with the front of what it is beside, and not the back.
        called: Other names that people loosely use for it.
        cover: This and the keys after it list what goes with it, and about how many of each.
    """

    name: str
    shape: str
    size: str
    colours: str
    label: str = ""
    like: str = ""
    place: str = "loose"
    lift: str = "0"
    row: str = "1"
    gap: str = "2-20"
    rest: int = 0
    spot: str = ""
    recess: str = "0"
    clear: int = 0
    holes: float = 0
    is_flush: bool = False
    called: str = ""
    cover: str = ""
    sunk: str = ""
    hinged: str = ""
    beside: str = ""
    before: str = ""
    around: str = ""
    above: str = ""
    below: str = ""
    over: str = ""
    under: str = ""
    within: str = ""
    on: str = ""


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


KINDS = {
    name: Kind(name, label=row.pop("label", name), **row) for name, row in _table("kinds").items()
}
_PLANS = _table("plans")
ROOMS, _MIXES = _PLANS["rooms"], _PLANS["mixes"]


def metres(ranges: str, random: Random) -> Floats:
    """Draw from each of some ranges of centimetres."""
    ends = ([*map(float, own.split("-"))] for own in ranges.split())
    return (
        np.array([own[0] + (own[-1] - own[0]) * random.betavariate(1.5, 1.5) for own in ends]) / 100
    )


def drawn(listed: str, random: Random, scale: float = 1) -> list[Kind]:
    """Draw the things in a list such as "chair 3, lamp 0.5". A count of exactly 1 is sure."""
    kinds = []
    for name, rate in _rates(listed).items():
        spread = random.uniform(0.6, 1.4) if rate > 1 else 1
        for _ in range(int(rate * spread * (scale if name in _MIXES else 1) + random.random())):
            mix = _rates(_MIXES.get(name, f"{name} 1"))
            kinds.append(KINDS[random.choices([*mix], [*mix.values()])[0]])
    return kinds


def _rates(listed: str) -> dict[str, float]:
    entries = (own.rpartition(" ") for own in listed.split(", ") if own)
    return {name: float(rate) for name, _, rate in entries}


def loose_names(label: str) -> list[str]:
    """Return what else people call things with a label. A name comes as often as it is likely."""
    return [n for own in KINDS.values() if own.label == label for n in own.called.split(", ") if n]
