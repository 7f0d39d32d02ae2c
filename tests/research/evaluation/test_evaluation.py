import json
import shutil

import numpy as np
import pytest

from pruneground import Region, Scan
from pruneground.research.evaluation.benchmarks import evaluate
from pruneground.research.evaluation.dataset import Dataset, fold_of
from pruneground.research.evaluation.metrics import rate
from pruneground.research.evaluation.shapes import even_out


def test_eval_reports_each_input_with_intervals(command, data_folder):
    status, output, _ = command("eval", data_folder, "--json")
    rows = {(row["source"], row["subset"]): row for row in json.loads(output)}
    assert status == 0
    inputs = ("scans", "colourless", "boxes", "unlabelled", "boxed-scans")
    assert set(rows) == {(s, subset) for s in inputs for subset in ("overall", "unique")}
    assert rows["boxes", "overall"]["rates"]["accuracy"]["value"] >= 90
    from_scans = rows["scans", "overall"]["rates"]["acc@0.25"]
    assert 50 < from_scans["value"] <= from_scans["high"] and from_scans["rooms"] == 2


def test_details_account_for_every_sentence(command, data_folder):
    _, output, _ = command("eval", data_folder, "--on", "unlabelled", "--details", "--json")
    rates = {row["subset"]: row["rates"] for row in json.loads(output)}
    faults = {name: own["share"]["value"] for name, own in rates.items() if "fault" in name}
    assert sum(faults.values()) + rates["overall"]["accuracy"]["value"] == pytest.approx(
        100, abs=0.5
    )
    assert faults["fault: missed"] == faults["fault: loose"] == 0 < sum(faults.values())
    answered = sum(own["right"]["count"] for name, own in rates.items() if "score" in name)
    refused = rates["overall"]["not found"]
    assert answered == round(refused["count"] * (1 - refused["value"] / 100))


def test_details_judge_regions_and_absent_kinds(data_folder):
    class Corner:
        def prune(self, scan, query):
            return Region.over(scan.room.low, scan.room.low, scan.room)

    def details(**options):
        rows = evaluate(Dataset(data_folder), ["boxes"], details=True, **options)
        return {(r.subset, name): rate.value for r in rows for name, rate in r.rates.items()}

    usual, whole = details(), details(pruner=None)
    assert usual["pruning", "kept"] >= 90 and usual["pruning", "area"] < 30
    assert whole["pruning", "kept"] == whole["pruning", "area"] == 100
    assert details(pruner=Corner(), safeguards=False)["pruning", "kept"] < 30
    assert usual["absent", "not found"] >= 90 and usual["overall", "not found"] <= 10


def test_the_folds_share_out_the_training_rooms(data_folder):
    folds = [Dataset(data_folder, fold) for fold in range(1, 6)]
    assert sorted(scene for data in folds for scene in data.scenes("val")) == ["a_00", "b_00"]
    for data in folds:
        assert sorted(data.scenes("train") + data.scenes("val")) == ["a_00", "b_00"]
        for split in ("train", "val"):
            assert {s.scene for s in data.sentences(split)} == set(data.scenes(split))
            assert list(data.scans(split)) == data.scenes(split)
    assert fold_of("office_00") == fold_of("office_07")


def test_the_sentences_of_a_broken_scan_count_as_wrong(data_folder, tmp_path):
    data = Dataset(shutil.copytree(data_folder, tmp_path / "data"))
    (data.root / "scans" / "val" / "c_00.ply").write_bytes(b"ply")
    row, sentences = evaluate(data, ["scans"])[0], data.sentences("val")
    assert row.failures == sum(sentence.scene == "c_00" for sentence in sentences) > 0
    assert row.rates["acc@0.25"].count == len(sentences)
    assert row.rates["acc@0.25"].value <= 100.1 * (1 - row.failures / len(sentences))


def test_intervals_resample_rooms_not_sentences():
    clustered = rate([1] * 500 + [0] * 500, ["a_00"] * 250 + ["a_01"] * 250 + ["b_00"] * 500)
    assert (clustered.value, clustered.low, clustered.high, clustered.rooms) == (50, 0, 100, 2)
    spread = rate([1, 0] * 500, [f"room{n}_00" for n in range(1000)])
    assert spread.high - spread.low == pytest.approx(6.2, abs=0.6)


def test_evening_out_hides_density_and_order():
    random = np.random.default_rng(0)
    dense, sparse = (random.uniform(0, side, (4000, 3)) * [1, 1, 0] for side in (0.5, 4))
    _, ids = even_out(Scan(np.vstack([dense - 1, sparse])), np.repeat([1, 2], 4000), random)
    densities = np.bincount(ids)[1:] / [0.5**2, 4**2]
    assert densities[0] / densities[1] < 2.5  # it was 64
    assert np.diff(ids).astype(bool).sum() > 100
