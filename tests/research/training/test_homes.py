"""Generated homes, and what is made from them."""

from collections import Counter
from itertools import combinations
from random import Random

import numpy as np
import pytest

from pruneground.base.errors import InputError
from pruneground.base.progress import silent
from pruneground.geometry.box import shared_volume
from pruneground.research.evaluation.dataset import Dataset, read_labelled
from pruneground.research.training.homes import generated_homes, homes
from pruneground.research.training.homes.arranging import Arrangement
from pruneground.research.training.homes.carpentry import Carpenter
from pruneground.research.training.homes.folder import write_tables
from pruneground.research.training.homes.kinds import KINDS, metres
from pruneground.research.training.rooms.wear import worn
from pruneground.research.training.run import Run


@pytest.fixture(scope="module")
def rooms():
    return [Arrangement(Random(seed)) for seed in range(80)]


def test_rooms_are_varied_and_have_things_on_tables_and_walls(rooms):
    counts = Counter(item.kind.label for room in rooms for item in room.items)
    assert len(counts) > 70
    assert min(counts[kind] for kind in ("toilet", "stove", "bed", "monitor", "picture", "cup")) > 3
    assert max(sum(item.kind.label == "desk" for item in room.items) for room in rooms) > 3


def test_furniture_stands_in_its_room_and_not_inside_other_furniture(rooms):
    for room in rooms:
        large = [
            item.box
            for item in room.items
            if item.kind.shape in ("bed", "sofa", "cupboard", "fridge", "desk", "toilet")
        ]
        assert all((box.low > -0.03).all() and (box.high < room.size + 0.03).all() for box in large)
        for one, other in combinations(large, 2):
            assert shared_volume(one.low, one.high, other.low, other.high) < 0.15 * one.size.prod()


def test_each_kind_can_be_built_at_its_size():
    for kind in KINDS.values():
        size = metres(kind.size, Random(0))
        size[size == 0] = 0.5
        thing = Carpenter(size, np.full(3, 0.5), 0.04, 0).made(kind.shape, kind.label)
        assert np.allclose(thing.size[:2], size[:2], atol=0.01), kind.name
        assert thing.size[2] <= size[2] + 0.01 and np.isfinite(thing.rgb).all()


def test_the_folder_is_a_data_set_whose_boxes_hold_their_points(tmp_path):
    write_tables(tmp_path, homes(tmp_path, 2, 2, Run(tmp_path, 1, silent)), silent)
    data = Dataset(tmp_path)
    ((scene, path),) = data.scans("train").items()
    scan, owners = read_labelled(path)
    assert len(data.scenes("train")) == 2 and len(data.sentences("train")) > 20
    assert all(data.target(sentence).label != "wall" for sentence in data.sentences("train"))
    for item in data.objects[scene]:
        assert item.box.contains(scan.xyz[owners == item.id], 0.002).all()


def test_a_folder_of_another_run_gets_no_rooms(tmp_path):
    (tmp_path / "Any.sh3f").touch()
    (run := Run(tmp_path / "models", 0.001, silent)).claim("other data")
    with pytest.raises(InputError, match="train into a new folder"):
        generated_homes(tmp_path, run)
    assert [path.name for path in run.work.iterdir()] == ["run.json"]


def test_worn_things_change_but_stay_in_their_places():
    size, random = np.array([2, 0.9, 0.8]), np.random.default_rng(0)
    couch = Carpenter(size, np.full(3, 0.5), 0.04, 0).made("sofa", "couch")
    changed = [own for _ in range(20) for own in worn([couch], random)]
    assert sum(len(own.xyz) < len(couch.xyz) for own in changed) > 2
    for own in changed:
        assert len(own.xyz) == len(own.rgb) > len(couch.xyz) / 2
        assert (np.abs(own.xyz - couch.center) < size / 2 + 0.15).all()
