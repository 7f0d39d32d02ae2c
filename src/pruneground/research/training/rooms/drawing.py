"""Draw a room, and a way of capturing it."""

import zlib
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box, turn_about_z
from pruneground.geometry.objects import STRUCTURE
from pruneground.perception.alignment.walls import floor_height
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.records import room_of
from pruneground.research.synthetic.floor_plans import random_room
from pruneground.research.training.rooms import sensors
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.rooms.clutter import Clutterer
from pruneground.research.training.rooms.furnishing import Furnisher, places_in
from pruneground.research.training.rooms.painting import Painter
from pruneground.research.training.rooms.sensors import Capture
from pruneground.research.training.rooms.stock import Stock, kind_of, labelled_files, real_rooms
from pruneground.research.training.rooms.things import Thing, gathered, waves
from pruneground.research.training.rooms.wear import worn
from pruneground.research.training.run import Run

# Only the generated rooms owe nothing to the data set.
_SOURCES = {
    "coloured": 0.09,
    "real": 0.29,
    "refurnished": 0.39,
    "modelled": 0.18,
    "generated": 0.05,
}
_SENSORS = {
    "plain": 0.66,
    "frame": 0.13,
    "melted": 0.08,
    "noisy": 0.06,
    "sparse": 0.05,
    "lidar": 0.02,
}
_KEPT_BACK = 8  # one colourless room in this many
_FEWEST_UNSEEN = 4  # pieces of a kind, below which the detector's own training pieces fill in


class Drawn(NamedTuple):
    """A capture with its floor at 0, and the label of each of its things."""

    capture: Capture
    labels: list[str]
    has_colour: bool


class Rooms:
    """An endless source of labelled scans, made from the train split."""

    def __init__(self, data: Dataset, run: Run) -> None:
        self._data, self._scenes, real = data, data.scenes("train"), real_rooms(data)
        if not real:
            raise InputError(f"{data.root} has no scans in scans/train or shapes/train")
        exact, kept_back = [*labelled_files(data)] or [*real], _kept_back(real)
        self._real = [real[s] for s in [s for s in exact if s not in kept_back] or exact]
        self._coloured = [own for own in real.values() if own[0].rgb is not None] or self._real
        self._stock = Stock(thing for room in self._real for thing in room)
        unseen = [thing for scene in exact if scene in kept_back for thing in real[scene]]
        counts = Counter(kind_of(thing.label) for thing in unseen)
        rare = [own for own in self._stock.pieces if counts[kind_of(own.label)] < _FEWEST_UNSEEN]
        self._unseen = Stock(unseen + rare)
        self._painter, self._is_simulated = Painter(data), run.is_simulated
        self.catalogue = Catalogue(data.root / "furniture", run.work / "furniture.npz")

    def draw(self, random: np.random.Generator) -> Drawn:
        source, sensor = _pick(_SOURCES, random), _pick(_SENSORS, random)
        things, is_whole = self._things(source, random)
        is_drawing = is_whole and sensor == "plain" and random.random() < 0.35
        things = self._painter.painted(things, random, swapped=0.8, flat=is_drawing)
        things = worn(things, random) if self._is_simulated and not is_drawing else things
        labels, room = [*(thing.label for thing in things), ""], _capture(things)
        if sensor == "frame":
            aims = [own for own in things if own.label not in STRUCTURE and own.center[2] < 1.6]
            aim = (aims or things)[random.integers(len(aims or things))].center
            room = sensors.photographed(room, random, aim)
        elif sensor == "lidar":
            room = sensors.ringed(room, random)
        elif not is_drawing:
            room = sensors.swept(room, random) if is_whole or random.random() < 0.15 else room
            room = _flawed(room, labels, sensor, random)
        has_colour = sensor != "lidar" and random.random() > (0.08 if source == "coloured" else 0.2)
        room = room if is_drawing else _lit(room, random)
        return Drawn(_warped(room, random, sensor == "frame"), labels, has_colour)

    def refurnished(self, scene: str, random: np.random.Generator) -> Capture:
        """Return a scan whose things fill a scene's true boxes, in their true colours.

        Most pieces are ones that `draw` never shows, so a detector errs as it does on new rooms.
        """
        furnisher = Furnisher(self._unseen, random, self.catalogue, 0.05)
        things = [
            replace(own, rgb=None) for own in furnisher.furnished(places_in(self._data, scene))
        ]
        things = Clutterer(self._unseen, self.catalogue, random, 0).cluttered(things, 0.7)
        things = self._painter.painted(things, random, swapped=0, flat=False)
        room = _capture(worn(things, random) if self._is_simulated else things)
        labels = [*(thing.label for thing in things), ""]
        return _lit(_flawed(room, labels, _pick(_SENSORS, random), random), random)

    def _things(self, source: str, random: np.random.Generator) -> tuple[list[Thing], bool]:
        """Return a room, and whether its things have sides that no scanner would see."""
        is_whole = source in ("modelled", "generated")
        modelled = 0.9 if is_whole else float(random.choice([0, 0, 0.2]))
        furnisher = Furnisher(self._stock, random, self.catalogue, modelled)
        if source == "generated":
            things = self._generated(random)
        elif source in ("coloured", "real"):
            rooms = self._real if source == "real" else self._coloured
            things = rooms[random.integers(len(rooms))]
            things = furnisher.rearranged(things, float(random.choice([0, 0.1, 0.3])))
        else:
            scene = self._scenes[random.integers(len(self._scenes))]
            things = furnisher.furnished(places_in(self._data, scene)) or self._generated(random)
        clutterer = Clutterer(self._stock, self.catalogue, random, max(modelled, 0.25))
        things = clutterer.cluttered(things, random.exponential(3 if is_whole else 1))
        if random.random() < (0.5 if is_whole else 0.1):
            things = clutterer.enclosed(things, walled=is_whole)
        return things, is_whole

    def _generated(self, random: np.random.Generator) -> list[Thing]:
        room = random_room(seed := int(random.integers(1000, 2**31)))
        scan, owners, objects = room.scan(spacing=random.uniform(0.022, 0.032), seed=seed)
        whole = Thing("", scan.xyz.astype(np.float32), np.asarray(scan.rgb) / np.float32(255))
        things = [replace(whole.select(owners == o.id), label=o.label or "") for o in objects]
        swapped = random.choice([0, 0.7])
        for number, piece in enumerate(room.pieces, len(things) - len(room.pieces)):
            if random.random() < swapped:
                box, front = Box.between(piece.box.low, piece.box.high), piece.box.rotation[:2, 1]
                model = self.catalogue.like(piece.label, box, front, random)
                things[number] = model or things[number]
        return [thing for thing in things if len(thing.xyz)]


def _kept_back(real: dict[str, list[Thing]]) -> set[str]:
    """Return the scenes that the detector is not to learn from. Colour is too scarce to spare."""
    coloured = {room_of(scene) for scene, things in real.items() if things[0].rgb is not None}
    rooms = {*map(room_of, real)} - coloured
    chosen = {room for room in rooms if zlib.crc32(room.encode()) % _KEPT_BACK == 0}
    return {scene for scene in real if room_of(scene) in chosen}


def _pick(shares: dict[str, float], random: np.random.Generator) -> str:
    return str(random.choice([*shares], p=[*shares.values()]))


def _capture(things: list[Thing]) -> Capture:
    xyz, owners = gathered(things)
    return Capture(xyz, np.concatenate([np.asarray(thing.rgb) for thing in things]), owners, xyz)


def _flawed(room: Capture, labels: list[str], sensor: str, random: np.random.Generator) -> Capture:
    """Add the faults of a scan of a whole room."""
    if "mirror" in labels and random.random() < 0.3:
        room = sensors.reflected(room, random, labels.index("mirror"), len(labels) - 1)
    if random.random() < 0.4:
        room = sensors.holed(room, random)
    if random.random() < 0.06:
        is_floor = np.array(labels)[room.owners] == "floor"
        room = room.select(~is_floor if random.random() < 0.5 else room.xyz[:, 2] > 0.1)
    if random.random() < 0.1:
        along = room.xyz @ turn_about_z(random.uniform(0, 7))[0]
        room = room.select(along < np.quantile(along[::20], random.uniform(0.3, 0.8)))
    if sensor == "melted":
        room = sensors.melted(room, random)
    if sensor == "sparse" or random.random() < 0.2:
        count = np.exp(random.uniform(8.2, 10.2)) if sensor == "sparse" else 50_000
        room = room.select(random.random(len(room.xyz)) < count / len(room.xyz))
    most = (0.008, 0.025) if sensor == "noisy" else (0, 0.003)
    return sensors.noisy(room, random, random.uniform(*most))


def _lit(room: Capture, random: np.random.Generator) -> Capture:
    light = waves(room.xyz, random.uniform(0.25, 1), 1, random) * random.uniform(0.02, 0.14)
    return room._replace(rgb=room.rgb * np.exp(light))


def _warped(room: Capture, random: np.random.Generator, is_frame: bool) -> Capture:
    """Stretch some stretches of each axis and shrink others, and misjudge the frame a little."""
    rates, phases = random.uniform(1, 4, 3), random.uniform(0, 7, 3)
    heights = random.uniform(0, [0.22, 0.22, 0.08]) / rates
    is_askew = random.random() < (0.5 if is_frame else 0.1)
    angles = random.normal(0, [0.4 if is_askew else 0.02, *[0.015 if is_askew else 0.003] * 2])
    turn = Rotation.from_euler("zyx", angles).as_matrix().astype(np.float32)

    def moved(xyz: Floats) -> Floats:
        return (
            xyz + np.sin(xyz * rates.astype("f4") + phases.astype("f4")) * heights.astype("f4")
        ) @ turn

    xyz = moved(room.xyz)
    some = xyz[:: len(xyz) // 5000 + 1]
    origin = np.array([*np.median(some[:, :2], axis=0), floor_height(some[:, 2])], np.float32)
    return room._replace(xyz=xyz - origin, exact=moved(room.exact) - origin)
