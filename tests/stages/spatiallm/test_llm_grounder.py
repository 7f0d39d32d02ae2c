import json
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("peft")

import torch

import pruneground
from pruneground import Box, InputError, Region, Scene, SceneObject
from pruneground.research.training.grounder.small import small_checkpoint
from pruneground.stages.spatiallm.checkpoint import Skills
from pruneground.stages.spatiallm.predictor import Found, Predictor


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    folder, checkpoint = tmp_path_factory.mktemp("untrained"), small_checkpoint(["the couch"])
    replace(checkpoint, skills=Skills("grounding", thinning=0.1)).save(folder)
    return folder


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """Random weights, saved without our settings, as SpatialLM's own checkpoints are."""
    folder, checkpoint = tmp_path_factory.mktemp("stock"), small_checkpoint(["the couch"])
    checkpoint.model.save_pretrained(folder)
    checkpoint.tokenizer.save(str(folder / "tokenizer.json"))
    return folder


class Within:
    def __init__(self, low, high):
        self.corners = np.array([low, high], float)

    def prune(self, scan, query):
        return Region.over(*scan.frame.to_room(np.c_[self.corners, [0, 0]]), scan.room)


class OneThing:
    def detect(self, scan):
        return [SceneObject(0, "couch", Box.around(scan.xyz))]


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_even_random_weights_write_proper_boxes_and_the_same_ones_each_time(
    scene, untrained, precision
):
    asked = Scene(scene.prepared, grounder=untrained, grounder_precision=precision)
    result = asked.ground("the couch")
    assert 1 <= len(result.matches) <= 3 and 0 < sum(m.score for m in result.matches) <= 1
    assert all((match.box.size >= 0.025).all() for match in result.matches)
    asked.ground("the lamp")
    assert asked.ground("the couch").to_dict() == result.to_dict()


def test_a_region_without_points_is_not_found(living_room, untrained):
    scan = living_room[0]
    hole = scan.select(np.abs(scan.xyz[:, :2] - 3).max(axis=1) > 0.8)
    scene = Scene.from_points(
        hole.xyz,
        detector=OneThing(),
        grounder=untrained,
        pruner=Within((2.5, 2.5), (3.5, 3.5)),
        safeguards=False,
    )
    result = scene.ground("the couch")
    assert not result.found and not result.matches and "too few points" in result.notes[-1]


def test_a_region_over_32_metres_is_searched_in_parts(untrained, monkeypatch):
    xyz, crops, ground = (
        np.random.default_rng(0).uniform(0, [70, 2, 1], (3000, 3)),
        [],
        Predictor.ground,
    )
    monkeypatch.setattr(
        Predictor,
        "ground",
        lambda self, crop, *words: crops.append(crop) or ground(self, crop, *words),
    )
    result = Scene.from_points(xyz, detector=OneThing(), grounder=untrained, pruner=None).ground(
        "the couch"
    )
    assert [round(np.ptp(crop.xyz[:, 0])) for crop in crops] == [23] * 3 and sum(
        map(len, crops)
    ) == 3000
    assert "in parts" in result.notes[0] and sum(match.score for match in result.matches) <= 1


def test_a_box_picks_the_given_object_that_it_overlaps_most(
    room_file, objects_file, living_room, untrained, monkeypatch
):
    scene = pruneground.load(room_file, objects=objects_file, grounder=untrained)
    couch = next(item for item in living_room[2] if item.label == "couch")
    box = scene.prepared.frame.box_to_room(Box(couch.box.center + 0.1, couch.box.size))
    monkeypatch.setattr(Predictor, "ground", lambda *_: [Found("sofa", box, 0.6)])
    (match,) = scene.ground("the couch").matches
    assert (match.id, match.score) == (couch.id, 0.6) and np.allclose(
        match.box.center, couch.box.center
    )


def test_a_stock_checkpoint_is_asked_by_category_and_the_builtin_grounder_chooses(
    scene, stock, monkeypatch
):
    """Its decoder is scripted; the prompt, the grammar, the bins and the choice are real."""
    layout = (
        "bbox_0=Bbox(chair,164,94,18,320,32,32,58)\n"
        "bbox_1=Bbox(dining chair,50,150,18,320,32,32,58)\n"
        "bbox_2=Bbox(sofa,76,173,17,320,128,58,54)"
    )
    predictor, requests, read = Predictor.of(str(stock), "float32"), [], Predictor.read
    script = predictor.checkpoint.tokenizer

    def chances(self, path, allowed):
        rest = layout.removeprefix(script.decode(list(path)))
        pieces = [script.decode([token], skip_special_tokens=False) for token in allowed.tolist()]
        return np.array([len(piece) * (rest or "<|im_end|>").startswith(piece) for piece in pieces])

    monkeypatch.setattr("pruneground.stages.spatiallm.decoding.Tree.chances", chances)
    monkeypatch.setattr(
        Predictor,
        "read",
        lambda self, crop, request: (
            requests.append(request)
            or read(self, crop.select(np.arange(0, len(crop), 20)), request)
        ),
    )
    asked = Scene(scene.prepared, grounder=stock, pruner=None)
    match = asked.ground("the chair closest to the couch").meant[0]
    assert match.id == "llm-1" and match.label == "dining chair" and match.anchors[0].id == "llm-2"
    assert np.allclose(match.box.center, (1.25, 3.75, 0.45), atol=0.03)
    assert np.allclose(match.box.size, (0.5, 0.5, 0.906), atol=0.001)
    assert (
        requests[0].startswith("Detect chair, dining_chair,")
        and " sofa," in requests[0]
        and "bed" not in requests[0]
    )

    result = asked.ground("the trash can")
    assert result.meant[0].label == "trash can" and "detects no trash can" in result.notes[-1]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda config: config["pruneground"].update(format=2), "newer PruneGround"),
        (lambda config: config.update(point_backbone="scenescript"), "not a SpatialLM 1.1"),
        (lambda config: config.update(projector="linear"), "missing or left over"),
        ("model.safetensors", "weights cannot be read"),
        ("config.json", "not a checkpoint's folder"),
        ("tokenizer.json", "tokenizer"),
    ],
)
def test_a_damaged_checkpoint_gets_one_line(untrained, tmp_path, command, room_file, damage, words):
    for file in untrained.iterdir():
        (tmp_path / file.name).write_bytes(
            file.read_bytes()[: 100 if file.name == damage else None]
        )
    if callable(damage):
        damage(config := json.loads((untrained / "config.json").read_bytes()))
        (tmp_path / "config.json").write_text(json.dumps(config))
    status, _, errors = command("ground", room_file, "the couch", "--grounder", tmp_path)
    assert status == 2 and words in errors.splitlines()[-1] and "DEBUG" not in errors


def test_pickled_weights_are_never_loaded(untrained, tmp_path, scene):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((untrained / name).read_bytes())
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="cannot be read"):
        Scene(scene.prepared, grounder=tmp_path)
