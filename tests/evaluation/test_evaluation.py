import json
import shutil

import numpy as np
import pytest

from pruneground import Scan
from pruneground.evaluation.benchmarks import evaluate
from pruneground.evaluation.dataset import Dataset
from pruneground.evaluation.metrics import rate
from pruneground.evaluation.shapes import even_out


def test_eval_reports_each_input_with_intervals(command, data_folder):
    status, output, _ = command("eval", data_folder, "--json")
    rows = {(row["source"], row["subset"]): row for row in json.loads(output)}
    assert status == 0
    assert set(rows) == {
        (s, subset) for s in ("scans", "boxes") for subset in ("overall", "unique")
    }
    assert rows["boxes", "overall"]["rates"]["accuracy"]["value"] >= 90
    from_scans = rows["scans", "overall"]["rates"]["acc@0.25"]
    assert 50 < from_scans["value"] <= from_scans["high"] and from_scans["rooms"] == 2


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
