import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

pytest.importorskip("peft")

import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

from pruneground import Scan
from pruneground.app.saving import save_points
from pruneground.base.progress import silent
from pruneground.geometry.box import iou
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.grounder.crops import Request, TrainingRoom
from pruneground.research.training.grounder.guidance import Guidance
from pruneground.research.training.grounder.losses import Learner
from pruneground.research.training.grounder.optimising import new_accelerator
from pruneground.research.training.grounder.recipes import RECIPES, Recipe
from pruneground.research.training.grounder.samples import detection_sample, grounding_sample
from pruneground.research.training.grounder.small import small_checkpoint
from pruneground.research.training.grounder.training import train_grounder
from pruneground.research.training.run import Run
from pruneground.stages.spatiallm.checkpoint import Checkpoint
from pruneground.stages.spatiallm.layouts import Entity, boxes_of, parse_layout
from pruneground.stages.spatiallm.prompts import OPENING, parse_box


@pytest.fixture(scope="module")
def start(tmp_path_factory, data_folder):
    """An untrained model to stand in for the stock one."""
    folder, labels = (
        tmp_path_factory.mktemp("start"),
        [s.text for s in Dataset(data_folder).sentences("train")],
    )
    small_checkpoint([OPENING, "Find assistant", *labels, *(text[4:] for text in labels)]).save(
        folder
    )
    return str(folder)


@pytest.fixture(scope="module")
def corner():
    """An L of floor whose long arm holds a red crate, so that every turn and mirroring shows."""
    floor = np.array(
        [(x, y, 0) for x in np.arange(0, 3, 0.05) for y in np.arange(0, 2, 0.05) if min(x, y) < 0.5]
    )
    crate = np.random.default_rng(0).uniform([2, 0, 0.1], [2.8, 0.4, 0.6], (900, 3))
    rgb = np.r_[np.full((len(floor), 3), 90), np.tile([250, 0, 0], (900, 1))].astype(np.uint8)
    entity = Entity("", "Bbox", "crate", np.array([2.4, 0.2, 0.35, 0, 0.8, 0.4, 0.5]))
    return TrainingRoom(
        Scan(np.r_[floor, crate], rgb),
        np.r_[np.full(len(floor), -1), np.zeros(900, int)],
        [entity],
        [],
    )


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_a_tiny_model_overfits_and_gives_its_boxes_back(data_folder, start, tmp_path, command):
    recipe = Recipe(steps=260, batch=2, rate=2e-3, drop_path=0, augment=False)
    train_grounder(data_folder, Run(tmp_path, 1, silent), recipe, start, {})
    data, overlaps = Dataset(data_folder), []
    for name, path in data.scans("train").items():
        sentences = [s for s in data.sentences("train") if s.scene == name]
        _, output, _ = command(
            "ground", path, *(s.text for s in sentences), "--grounder", tmp_path, "--json"
        )
        for sentence, line in zip(sentences, output.splitlines(), strict=True):
            box, true = json.loads(line)["matches"][0]["aabb"], data.target(sentence).box
            center, half = np.array(box["center"]), np.array(box["size"]) / 2
            overlaps.append(iou(center - half, center + half, true.low, true.high))
    assert len(overlaps) >= 8 and np.mean(np.array(overlaps) > 0.25) >= 0.85
    assert np.median(overlaps) > 0.7
    as_published = ("--grounder", tmp_path, "--no-safeguards", "--json")
    (once,) = json.loads(command("ground", path, sentence.text, *as_published)[1])["matches"]
    assert once["score"] == 1 and np.allclose(once["aabb"]["center"], center, atol=0.3)


def test_two_processes_match_one_and_a_killed_run_resumes_exactly(
    data_folder, tmp_path, monkeypatch
):
    line = ["train-grounder", str(data_folder), "--recipe", "small", "--length", "0.001", "-o"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "pruneground", *line, tmp_path / "two"],
            env=os.environ | shared | {"RANK": n, "LOCAL_RANK": n},
        )
        for n in "01"
    ]
    assert [process.wait(200) for process in processes] == [0, 0]
    recipe = replace(RECIPES["small"], save_every=2)
    train_grounder(data_folder, Run(tmp_path / "one", 0.001, silent), recipe, None, {})

    def kill(step, done):
        if step.startswith("Training") and done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_grounder(data_folder, Run(tmp_path / "killed", 0.001, kill), recipe, None, {})
    steps = []
    train_grounder(
        data_folder,
        Run(tmp_path / "killed", 0.001, lambda _, done: steps.append(done)),
        recipe,
        None,
        {},
    )
    assert steps[0] > 0.5
    one, two, resumed = (weights(tmp_path / name) for name in ("one", "two", "killed"))
    torch.testing.assert_close(resumed, one, rtol=0, atol=0)
    assert (
        len({(tmp_path / name / "work/curve.jsonl").read_text() for name in ("one", "killed")}) == 1
    )
    # Adam turns rounding in gradients that should be zero into whole steps, so compare means.
    differences = torch.cat([(one[key] - two[key]).abs().flatten() for key in one])
    assert differences.mean() < recipe.rate / 1000


def test_lora_with_a_frozen_encoder_changes_only_what_it_should(
    data_folder, start, tmp_path, command
):
    options = (
        "--start",
        start,
        "--lora",
        "2",
        "--freeze-encoder",
        "--length",
        "0.01",
        "--pruner",
        "none",
    )
    assert command("train-grounder", data_folder, "-o", tmp_path, *options)[0] == 0
    before, after = (
        Checkpoint.load(start).model.state_dict(),
        Checkpoint.load(tmp_path).model.state_dict(),
    )
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert changed == {
        k
        for k in before
        if k.startswith("point_proj") or (k.startswith("model.") and k.endswith("proj.weight"))
    }
    assert command("train-grounder", data_folder, "-o", tmp_path, *options[:2])[0] == 2
    assert command("train-grounder", data_folder, "-o", start, *options)[0] == 2


def test_a_key_in_a_url_is_not_written_to_the_run(data_folder, start, tmp_path, command):
    vlm = ("--vlm", "any", "--vlm-url", "http://localhost/v1?key=sesame")
    assert command("train-grounder", data_folder, "-o", tmp_path, "--start", start, *vlm)[0] == 2
    assert "sesame" not in (tmp_path / "work" / "run.json").read_text()


def test_detection_trains_on_true_boxes_and_on_layouts(
    data_folder, start, corner, tmp_path, command
):
    for folder in ("pcd", "layout"):
        (tmp_path / folder).mkdir()
    save_points(corner.scan, tmp_path / "pcd/a.ply")
    (tmp_path / "layout/a.txt").write_text(
        "wall_0=Wall(0,0,0,3,0,0,2.5,0)\nbbox_0=Bbox(wine_cabinet,2.4,0.2,0.35,0,0.8,0.4,0.5)"
    )
    for data, source, output in (
        (tmp_path, start, "first"),
        (data_folder, tmp_path / "first", "second"),
    ):
        assert (
            command(
                "train-grounder",
                data,
                "--recipe",
                "detection",
                "--start",
                source,
                "--length",
                "0.01",
                "--batch",
                "1",
                "-o",
                tmp_path / output,
            )[0]
            == 0
        )
    assert Checkpoint.load(tmp_path / "first").skills.categories == ["wine_cabinet"]
    mapping = ("--recipe", "mapping", "--start", start, "--length", "0.1", "--batch", "1")
    assert command("train-grounder", tmp_path, *mapping, "-o", tmp_path / "mapped")[0] == 0
    assert Checkpoint.load(tmp_path / "mapped").skills.categories == ["cabinet"]
    assert Checkpoint.load(tmp_path / "second").skills.task == "detection"
    assert (
        "only teach detection" in command("train-grounder", tmp_path, "-o", tmp_path / "third")[2]
    )


def handedness(sample):
    """Whether the L's short arm is to the left of its long one."""
    xy, is_crate = sample.points[:, 3:5], sample.owners == 0
    long, middle = xy[is_crate].mean(axis=0), xy[~is_crate].mean(axis=0)
    along = np.eye(2)[np.ptp(xy, axis=0).argmax()]
    return bool((long - middle) @ along * ((middle - long) @ [-along[1], along[0]]) > 0)


@pytest.mark.parametrize(
    ("wording", "hands", "places"),
    [("the crate", 2, 8), ("the leftmost crate", 1, 4), ("the crate in the east", 1, 1)],
)
def test_varying_a_crop_keeps_its_sentence_and_its_box_true(corner, wording, hands, places):
    request, recipe = Request(wording, 0, [[0, 0], [3, 2]]), Recipe(stretch=0)
    samples = [
        grounding_sample(corner, request, recipe, 1280, np.random.default_rng(n)) for n in range(40)
    ]
    for sample in samples:
        box, xyz = (
            parse_box(sample.exchanges[0][1], np.zeros(3), 1280)[1],
            sample.points[sample.owners == 0, 3:6],
        )
        assert np.allclose([box.low, box.high], [xyz.min(axis=0), xyz.max(axis=0)], atol=0.03)
    assert len(set(map(handedness, samples))) == hands and any(map(handedness, samples))
    assert len({sample.exchanges[0][1] for sample in samples}) == places


def test_a_varied_layout_still_fits_its_points(corner):
    more = parse_layout(
        "wall_7=Wall(3,0,0,0,0,0,2.5,0)\ndoor_3=Door(wall_7,1,0,1,0.8,2)\nbbox_1=Bbox(ghost,2.5,1.5,1,0,1,1,1)"
    )
    for seed in range(8):
        sample = detection_sample(
            replace(corner, entities=corner.entities + more),
            Recipe(),
            1280,
            np.random.default_rng(seed),
        )
        entities = parse_layout(sample.exchanges[0][1])
        assert [(e.id, e.text) for e in entities][:2] == [
            ("wall_0", ""),
            ("door_0", "wall_0"),
        ] and "ghost" not in sample.exchanges[0][1]
        for entity, (_, box) in zip(
            entities[2:], boxes_of([e.measured(1280) for e in entities])[2:], strict=True
        ):
            assert (
                320 <= entity.values[3] < 640
                and box.contains(sample.points[sample.owners == 0, 3:6], 0.04).all()
            )


def test_sentences_that_share_a_crop_do_not_see_each_other(corner):
    learner = Learner(small_checkpoint(["the crate"]), None)
    sample = grounding_sample(
        corner, Request("the crate", 0), Recipe(), 1280, np.random.default_rng(0)
    )
    pair = [sample.exchanges[0], ("Find the other one, please", sample.exchanges[0][1])]
    both, *alone = (
        learner(replace(sample, exchanges=e), np.random.default_rng(0))["answer"].item()
        for e in (pair, pair[:1], pair[1:])
    )
    assert both == pytest.approx(np.mean(alone), abs=1e-5)


def test_a_step_runs_in_mixed_precision(corner):
    learner = Learner(small_checkpoint(["the crate"]), None)
    sample = grounding_sample(
        corner, Request("the crate", 0), Recipe(), 1280, np.random.default_rng(0)
    )
    exact = learner(sample, np.random.default_rng(0))["answer"].item()
    with torch.autocast("cpu", torch.bfloat16):
        loss = learner(sample, np.random.default_rng(0))["answer"]
    loss.backward()
    assert loss.item() == pytest.approx(exact, rel=0.02)
    assert all(weight.grad.isfinite().all() for weight in learner.parameters())


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_a_guided_step_in_mixed_precision_pools_in_numbers_that_cuda_has(corner, half):
    pooled = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            if "embedding_bag_backward" in function.name():
                pooled.add(arguments[0].dtype)
            return function(*arguments, **keywords or {})

    learner = Learner(small_checkpoint(["the crate"]), Guidance(128, 1280, ["crate"]))
    random = np.random.default_rng(0)
    sample = grounding_sample(corner, Request("the crate", 0), Recipe(), 1280, random)
    with torch.autocast("cpu", half):
        loss = sum(learner(sample, random).values())
    with Watching():
        loss.backward()
    assert pooled == {torch.float32}
    assert all(weight.grad.isfinite().all() for weight in learner.parameters())


@pytest.mark.parametrize(
    ("recipe", "has_bf16", "precision"),
    [
        ("paper", True, "bf16"),
        ("small", True, "bf16"),
        ("paper", False, "fp16"),
        ("small", False, "no"),
    ],
)
def test_what_accelerate_is_asked_for_on_cuda(monkeypatch, recipe, has_bf16, precision):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: has_bf16)
    monkeypatch.setattr("pruneground.research.training.grounder.optimising.Accelerator", dict)
    asked = new_accelerator(RECIPES[recipe])
    assert asked["mixed_precision"] == precision
    assert asked["kwargs_handlers"][0].to_kwargs() == {"timeout": timedelta(days=1)}
