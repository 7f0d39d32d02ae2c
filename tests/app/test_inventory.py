import csv
import json

import numpy as np
import pytest
from PIL import Image

BOXES = [
    {"id": 1, "label": "chair", "score": 0.9, "center": [0, 0, 0.4], "size": [0.5, 0.5, 0.8]},
    {"id": 2, "label": "chair", "score": 0.4, "center": [2, 0, 0.4], "size": [0.5, 0.5, 0.8]},
    {"id": "@a", "label": "=1+1", "score": 0.8, "center": [-1, 2, 0.3], "size": [1, 2, 0.6]},
]


@pytest.fixture
def listed(tmp_path):
    (path := tmp_path / "objects.json").write_text(json.dumps(BOXES))
    return path


def test_objects_are_counted_by_kind_above_a_score(command, listed):
    assert json.loads(command("objects", listed, "--counts", "--json")[1]) == {
        "chair": 2,
        "=1+1": 1,
    }
    lines = command("objects", listed, "--counts", "--min-score", 0.85)[1]
    assert lines.split() == ["1", "chair"]
    assert command("objects", listed, "--min-score", 2)[0] == 2


def test_the_table_holds_numbers_and_no_formula(command, listed, tmp_path):
    assert command("objects", listed, "--min-score", 0.5, "--csv", tmp_path / "out.csv")[0] == 0
    chair, other = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (chair["id"], chair["label"], chair["score"]) == ("1", "chair", "0.9")
    assert (other["id"], other["label"]) == ("'@a", "'=1+1")
    assert [float(other[key]) for key in ("x", "y", "size_y")] == [-1, 2, 2]


def test_the_plan_marks_only_the_listed_objects(command, listed, tmp_path):
    marked = []
    for least in (0, 0.85, 1):
        command("objects", listed, "--min-score", least, "--picture", tmp_path / "plan.png")
        marked.append((np.ptp(np.asarray(Image.open(tmp_path / "plan.png")), axis=2) > 80).sum())
    assert marked[0] > marked[1] > marked[2] == 0
