"""Outputs of the original SpatialLM modules, which ours must match."""

import csv
import hashlib
import zlib

import numpy as np
import pytest

pytest.importorskip("peft")

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from pruneground import Scan
from pruneground.stages.spatiallm.categories import STOCK_CATEGORIES
from pruneground.stages.spatiallm.checkpoint import Checkpoint
from pruneground.stages.spatiallm.grids import CURVES, curve_codes, depth_of
from pruneground.stages.spatiallm.layouts import SCHEMA, format_layout, parse_layout
from pruneground.stages.spatiallm.model import SpatialConfig, SpatialLm
from pruneground.stages.spatiallm.points import cleaned, encoder_input


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data.parent / "spatiallm"


def assert_close(ours, golden):
    np.testing.assert_allclose(np.asarray(ours), golden, rtol=0, atol=1e-4)


def traced(model, points, shuffles=None):
    """Return the tokens, and the input and output of every module by name."""
    seen = {}
    for name, module in model.point_backbone.named_modules():
        module.register_forward_hook(lambda _, x, y, name=name: seen.update({name: (x, y)}))
    with torch.no_grad():
        return model.point_proj(model.point_backbone(points, shuffles)[0]), seen


def test_golden_tiny(folder):
    golden = np.load(folder / "golden_tiny.npz")
    model = SpatialLm(SpatialConfig.from_json_file(folder / "config_tiny.json")).eval()
    model.load_state_dict({k[2:]: torch.from_numpy(golden[k]) for k in golden if k[:2] == "w/"})
    assert_close(
        traced(model, golden["points"], golden["shuffle_perms"])[0], golden["tokens_shuffled"]
    )
    tokens, seen = traced(model, golden["points"])

    assert_close(seen["enc.enc0"][0][0], golden["stem"])
    for name, module in {"conv": ".cpe.0", "cpe": ".cpe.2", "attn": ".attn", "out": ""}.items():
        assert_close(seen[f"enc.enc0.block0{module}"][1], golden[f"block0_{name}"])
    # We pad nothing: the rows left over attend to the last full patch, which is the same set.
    count = len(golden["points"])
    assert sorted(golden["block0_pad"][-128:]) == list(range(count - 128, count))
    for stage in range(5):
        features, grid = seen[f"enc.enc{stage}"][1]
        assert_close(features, golden[f"stage{stage}_feat"])
        assert np.array_equal(grid, golden[f"stage{stage}_grid"])
        assert depth_of(grid) == golden[f"stage{stage}_depth"]
        orders = [np.argsort(curve_codes(grid, curve, depth_of(grid))) for curve in CURVES]
        assert np.array_equal(orders, golden[f"stage{stage}_order"])
        if stage:
            assert_close(seen[f"enc.enc{stage}.down"][1][0], golden[f"stage{stage}_pooled"])
    assert_close(seen["input_proj"][0][0][:, -63:], golden["fourier"])
    assert_close(seen["input_proj"][1], golden["encoder_out"])
    assert_close(tokens, golden["tokens"])
    with torch.no_grad():
        prompt = model.spliced(golden["input_ids"].tolist(), tokens)
        assert_close(model(inputs_embeds=prompt[None]).logits[0], golden["logits"])


def test_golden_full_size_checkpoint_loads_whole_and_matches(folder, tmp_path):
    weights = {}
    with (folder / "keys.tsv").open() as keys:
        for row in csv.DictReader(keys, delimiter="\t"):
            key, shape = row["key"], [int(side) for side in row["shape"].split(",")]
            if not key.startswith("point_"):
                weights[key] = torch.zeros(shape, dtype=torch.bfloat16)
                continue
            noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)
            scaled = (
                noise / np.sqrt(np.prod(shape[1:]))
                if shape[1:]
                else key.endswith("weight") + noise / 10
            )
            weights[key] = torch.from_numpy(scaled.astype(np.float32))
    golden, own = (
        np.load(folder / "golden_full.npz"),
        sorted(k for k in weights if k[:6] == "point_"),
    )
    assert_close([weights[key].flatten()[0] for key in own], golden["weight_first"])
    assert_close([weights[key].flatten()[-1] for key in own], golden["weight_last"])
    assert len(weights) == 749
    del weights["lm_head.weight"]  # it is tied, so a checkpoint leaves it out
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    (tmp_path / "config.json").write_bytes((folder / "config_full_inferred.json").read_bytes())
    Tokenizer(models.BPE()).save(str(tmp_path / "tokenizer.json"))

    model = Checkpoint.load(tmp_path).model
    (tmp_path / "model.safetensors").unlink()
    assert set(model.state_dict()) == {*weights, "lm_head.weight"}
    assert model.num_parameters() == 603_511_168
    tokens, seen = traced(model, golden["points"])
    for stage in range(5):
        features, grid = seen[f"enc.enc{stage}"][1]
        assert len(grid) == golden[f"stage{stage}_count"]
        assert_close(features[::64], golden[f"stage{stage}_feat_rows"])
    assert np.array_equal(grid, golden["stage4_grid"])
    assert_close(seen["input_proj"][1][::8], golden["encoder_out_rows"])
    assert_close(tokens, golden["tokens"])


def by_place(rows):
    return rows[np.lexsort(rows[:, 2::-1].T)]


def test_golden_preprocessing(folder):
    golden = np.load(folder / "golden_preprocess.npz")
    points, origin, _ = encoder_input(Scan(golden["single_xyz"], golden["single_rgb"]), 1280)
    assert_close(points, by_place(golden["single_points"]))
    assert_close(origin, golden["single_origin"])
    points, _, _ = encoder_input(Scan(golden["multi_xyz"], golden["multi_rgb"]), 1280)
    assert np.array_equal(points[:, :3], by_place(golden["multi_points"])[:, :3])
    clean = cleaned(Scan(golden["clean_in_xyz"], golden["clean_in_rgb"]), 1280)
    rows = by_place(np.c_[clean.xyz, clean.rgb])
    assert_close(rows[:, :3], golden["clean_out_xyz"])
    assert np.abs(rows[:, 3:] - golden["clean_out_rgb"]).max() <= 1


@pytest.mark.parametrize("depth", [1, 2, 3, 7, 8, 9, 11])
def test_golden_curves(folder, depth):
    golden = np.load(folder / "golden_preprocess.npz")
    codes = [curve_codes(golden[f"curve{depth}_grid"].astype(np.int64), c, depth) for c in CURVES]
    assert np.array_equal(codes, golden[f"curve{depth}_codes"])


def test_golden_layout_language(folder):
    golden = np.load(folder / "golden_preprocess.npz")
    metres, bins, decoded = (
        str(golden[f"layout_{name}"]) for name in ("metres", "bins", "decoded")
    )
    assert format_layout(entity.binned(1280) for entity in parse_layout(metres)) == bins
    for ours, theirs in zip(parse_layout(bins), parse_layout(decoded), strict=True):
        assert_close(ours.measured(1280).values, theirs.values)


def test_golden_prompt():
    digest = "2165992d6d17de4c73fd03af037701c9d0fb2f7896e4b64b22f8ec39288d6c21"
    assert hashlib.sha256(SCHEMA.encode()).hexdigest() == digest
    assert len(STOCK_CATEGORIES) == 59
