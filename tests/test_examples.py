import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from pruneground import Scan
from pruneground.app.saving import save_points


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))
        return capsys.readouterr().out

    return run


def test_ten_lines(example, room_file):
    assert example("ten_lines.py", room_file, "the couch").startswith("couch [1.")


def test_own_boxes(example):
    assert example("own_boxes.py", "the mug on the shelf") == "m2\n"
    assert example("own_boxes.py", "the mug on the table") == "m1\n"


def test_the_goal_is_on_the_floor_in_front_of_the_match(example, living_room, tmp_path):
    x, y, z = living_room[0].xyz.T
    save_points(Scan(np.c_[x, z, -y] * 100, living_room[0].rgb), tmp_path / "y up, in cm.ply")
    goal = json.loads(example("goal_pose.py", tmp_path / "y up, in cm.ply", "the bookshelf"))
    assert np.allclose(goal["position"], [375, 0, -395], atol=12)
    assert np.allclose(goal["forward"], [0, 0, -1], atol=0.15)
