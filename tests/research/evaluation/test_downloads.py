import csv
import json
import shutil

import numpy as np
import pytest

from pruneground import InputError
from pruneground.geometry.box import iou
from pruneground.research.evaluation.dataset import Dataset, read_labelled

TRAIN, VAL, TEST = (f"scene{number:04}_00" for number in range(3))


@pytest.fixture
def copy(downloads, tmp_path):
    return shutil.copytree(downloads[0], tmp_path / "data")


def test_objects_and_points_are_in_the_aligned_frame(downloads):
    root, truth = downloads
    data = Dataset(root)
    assert [data.scenes(split) for split in ("train", "val", "test")] == [[TRAIN], [VAL], [TEST]]
    scan, instances = read_labelled(data.scans("val")[VAL])
    assert len(data.objects[VAL]) == len(truth[VAL]) and not data.notes
    for found, true in zip(data.objects[VAL], truth[VAL], strict=True):
        assert (found.id, found.label) == (true.id, true.label)
        assert found.box.center == pytest.approx(true.box.center, abs=0.05)
        assert found.box.contains(scan.xyz[instances == true.id]).all()


def test_sentences_get_the_benchmarks_subsets(downloads):
    root, truth = downloads
    sentences, labels = Dataset(root).sentences("val"), {o.id: o.label for o in truth[VAL]}
    counts = {label: list(labels.values()).count(label) for label in labels.values()}
    seats = sum(label.endswith("chair") and label != "armchair" for label in labels.values())
    for sentence in sentences:
        label = labels[sentence.target]
        if sentence.dataset != "scanrefer":
            assert sentence.easy == (counts[label] <= 2)
            assert sentence.view_dependent == ("left" in sentence.text)
            assert (sentence.relation == "closest") == (sentence.dataset == "sr3d")
        elif label in ("chair", "office chair", "couch"):
            assert sentence.unique == ((counts[label] if label == "couch" else seats) == 1)
        else:
            assert sentence.is_other_class and sentence.unique is False
    assert {s.unique for s in sentences} == {True, False, None}
    texts = {sentence.text for sentence in sentences}
    assert '=the "left", one' in texts and "that one" not in texts


@pytest.mark.parametrize("dataset", ["nr3d", "sr3d"])
def test_referit3ds_test_set_is_that_of_its_own_loader(copy, dataset):
    plain = {"tokens": ["the", "chair"], "mentions_target_class": True, "correct_guess": True}
    changes = {
        "24 tokens": {"tokens": ["it's", "left-hand", ",", "2"] * 6},
        "25 tokens": {"tokens": ["chair", *"123456789012345678901234"]},
        "the listener failed": {"correct_guess": False, "tokens": ["left", "chair"]},
        "no kind is named": {"mentions_target_class": False},
        "alone of its kind": {"stimulus_id": "scene-chair-1-3"},
    }
    rows = [
        {"scan_id": scan, "target_id": 3, "utterance": text, "stimulus_id": "scene-chair-2-3-4"}
        | plain
        | change
        for scan in (TRAIN, VAL)
        for text, change in changes.items()
    ]
    with (copy / f"{dataset}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    train, val = (
        {s.text: s.view_dependent for s in Dataset(copy).sentences(split) if s.dataset == dataset}
        for split in ("train", "val")
    )
    assert val == {"24 tokens": False, "the listener failed": True}
    assert train.keys() == changes.keys() - {"no kind is named"}


def test_eval_measures_and_writes_submissions(command, downloads, tmp_path):
    inputs = ("--on", "scans", "--on", "boxes", "--workers", 1)
    _, output, _ = command("eval", downloads[0], *inputs, "--json", "--predictions", tmp_path)
    rates = {(r["source"], r["dataset"], r["subset"]): r["rates"] for r in json.loads(output)}
    measured = rates["scans", "scanrefer", "overall"]["acc@0.25"]
    entries = json.loads((tmp_path / "scanrefer-val-scans.json").read_text())
    boxes = {str(item.id): item.box for item in downloads[1][VAL]}
    right = []
    for entry in entries:
        corners, true = np.array(entry["bbox"]), boxes[entry["object_id"]]
        assert (entry["scene_id"], entry["ann_id"], corners.shape) == (VAL, "3", (8, 3))
        assert (corners[0] == corners.max(axis=0)).all() and (corners[6] == corners.min(0)).all()
        right.append(iou(corners[6], corners[0], true.low, true.high) >= 0.25)
    assert (
        len(entries) == measured["count"] and 100 * np.mean(right) >= measured["value"] - 0.1 > 40
    )

    with (tmp_path / "nr3d-val-boxes.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    share = 100 * np.mean([row["target_id"] == row["predicted_id"] for row in rows])
    assert share >= rates["boxes", "nr3d", "overall"]["accuracy"]["value"] - 0.1 > 40
    assert rows[-1]["utterance"] == '\'=the "left", one'


def test_the_hidden_split_gives_predictions_alone(command, downloads, tmp_path):
    status, _, errors = command("eval", downloads[0], "--split", "test")
    assert status == 2 and "--predictions" in errors
    status, output, _ = command("eval", downloads[0], "--split", "test", "--predictions", tmp_path)
    assert (status, output) == (0, "")
    boxes = {str(item.id): item.box for item in downloads[1][TEST]}
    entries = json.loads((tmp_path / "scanrefer-test-scans.json").read_text())
    hits = [boxes[e["object_id"]].contains(np.mean([e["bbox"]], axis=1), 0.1) for e in entries]
    assert np.mean(hits) > 0.4


def test_missing_files_are_named(copy):
    shutil.rmtree(copy / "scannet" / "scans_test")
    (copy / "scannet" / "scannetv2-labels.combined.tsv").unlink()
    (copy / "scanrefer" / "ScanRefer_filtered_train.json").unlink()
    notes = " ".join(Dataset(copy).notes)
    assert all(part in notes for part in ("not in the folder", "split is unknown", "combined.tsv"))
    shutil.rmtree(copy / "scanrefer")
    with pytest.raises(InputError, match="which scans are for training"):
        Dataset(copy).sentences("val")
    (copy / "scannetv2_train.txt").write_text(f"{TRAIN}\r\n")
    (copy / "scannetv2_val.txt").write_text(f"{VAL}\n\n")
    assert {s.scene for s in Dataset(copy).sentences("train")} == {TRAIN}


def test_an_object_that_is_listed_twice_keeps_both_ids(copy):
    path = copy / "scannet" / "scans" / VAL / f"{VAL}.aggregation.json"
    groups = json.loads(path.read_text())["segGroups"]
    path.write_text(json.dumps({"segGroups": [*groups, groups[0] | {"objectId": 99}]}))
    first, *_, last = Dataset(copy).objects[VAL]
    assert (first.id, last.id) == (groups[0]["objectId"], 99)
    assert (first.box.center == last.box.center).all()


@pytest.mark.parametrize(
    "pattern", ["**/*01_00.txt", "**/*01_00.agg*", "**/*01_00*.segs.json", "*/*_val.json", "nr3d.*"]
)
def test_a_damaged_file_is_named(command, copy, pattern):
    (path,) = copy.glob(pattern)
    path.write_text(path.read_text()[:30])
    status, _, errors = command("eval", copy, "--on", "boxes")
    assert status == 2 and path.name in errors and errors.count("\n") == 1
