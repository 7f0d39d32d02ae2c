from zipfile import ZipFile

import numpy as np
import pytest

from pruneground import Box
from pruneground.base.progress import silent
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.labels import common_labels
from pruneground.research.training.rooms import sensors
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.rooms.drawing import Rooms
from pruneground.research.training.rooms.furnishing import Furnisher, places_in
from pruneground.research.training.rooms.patched import patched
from pruneground.research.training.rooms.stock import Stock, real_rooms
from pruneground.research.training.rooms.things import gathered, sheet
from pruneground.research.training.run import Run

# A seat with a back at -z. The libraries have y up, and fronts towards +z.
CHAIR = """v 0 0 0\nv 1 0 0\nv 1 0 1\nv 0 0 1\nv 0 1 0\nv 1 1 0\nf 1 2 3 4\nf 1 2 6 5\n"""
INDEX = """name#1=Oak chair\nmodel#1=/a/chair.obj\nwidth#1=50\ndepth#1=50\nheight#1=90
name#2=Bus\nmodel#2=/a/chair.obj\nwidth#2=50\ndepth#2=50\nheight#2=90"""


def test_a_furnished_room_has_real_points_in_its_own_boxes(data_folder):
    data = Dataset(data_folder)
    stock = Stock(thing for room in real_rooms(data).values() for thing in room)
    places = places_in(data, "b_00")
    things = Furnisher(stock, np.random.default_rng(0)).furnished(places)
    assert len(things) >= 0.9 * len(places)
    remaining = iter(places)  # things keep their places' order, so no box can serve two
    for thing in things:
        own = (place.box for place in remaining if place.label == thing.label)
        assert any(box.contains(thing.xyz, 0.15).mean() > 0.8 for box in own)


def test_a_model_is_read_upright_and_placed_facing_the_right_way(tmp_path):
    with ZipFile(tmp_path / "one.sh3f", "w") as library:
        library.writestr("PluginFurnitureCatalog.properties", INDEX)
        library.writestr("a/chair.obj", CHAIR)
    catalogue, random = Catalogue(tmp_path, tmp_path / "kept.npz"), np.random.default_rng(0)
    assert catalogue.labels == ["chair"]
    box = Box(np.array([3, 3, 0.45]), np.array([0.5, 0.5, 0.9]))
    chair = catalogue.like("office chair", box, np.array([1.0, 0]), random)
    assert np.allclose(chair.corners, [box.low, box.high], atol=0.01)
    assert np.allclose(chair.xyz[chair.xyz[:, 2] > 0.1, 0], 2.75, atol=0.01)
    assert catalogue.like("chair", Box(box.center, box.size * 4), np.ones(2), random) is None


def test_a_scanner_misses_what_is_shut_in():
    random = np.random.default_rng(0)
    levels = [(0, 4), (0.1, 0.6), (0.3, 2.4)]
    xyz, owners = gathered(
        [
            sheet("", np.array([-r, -r, z]) / [2, 2, 1], np.array([r, r, z]) / [2, 2, 1], random)
            for z, r in levels
        ]
    )
    seen = sensors.swept(sensors.Capture(xyz, xyz, owners, xyz), random)
    floor, under, top = np.bincount(seen.owners) / np.bincount(owners)
    assert under < 0.05 and 0.3 < floor < 0.8 and top > 0.9


def test_patches_stay_in_their_things_boxes_when_rooms_are_varied(data_folder, tmp_path):
    torch = pytest.importorskip("torch", reason="needs the train extra")
    from pruneground.research.training.fitting import tensors
    from pruneground.research.training.rooms.batching import batched

    data, random = Dataset(data_folder), np.random.default_rng(0)
    rooms = Rooms(data, Run(tmp_path, 1, silent))
    torch.manual_seed(0)
    made = [tensors(patched(rooms.draw(random), common_labels(data), random)) for _ in range(4)]
    batch = batched(made, 0)
    room, owners = batch["room"], batch["owners"][:, 0]
    low, high = batch["corners"][room, owners].split(3, 1)
    is_inside = ((batch["centers"] > low - 0.05) & (batch["centers"] < high + 0.05)).all(1)
    assert is_inside[owners > 0].float().mean() > 0.95
    assert (room[batch["touching"]] == room[:, None]).all()
    assert (room[batch["around"]] == room[:, None]).all()
