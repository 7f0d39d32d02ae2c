import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("peft")

import torch

from pruneground import Scan
from pruneground.geometry.box import turn_about_z
from pruneground.research.training.grounder.small import small_checkpoint
from pruneground.stages.spatiallm.convolution import SparseConvolution, neighbours_of
from pruneground.stages.spatiallm.decoding import Tree
from pruneground.stages.spatiallm.layouts import boxes_of, parse_layout
from pruneground.stages.spatiallm.points import cleaned, encoder_input
from pruneground.stages.spatiallm.precision import for_inference
from pruneground.stages.spatiallm.prompts import box_bins, format_box, grounding_request, parse_box


def test_the_sparse_convolution_and_its_gradients_are_those_of_a_dense_one():
    grid = np.random.default_rng(0).permutation(
        np.argwhere(np.random.default_rng(1).random((5, 6, 4)) < 0.4)
    )
    torch.manual_seed(0)
    layer, x = SparseConvolution(3), torch.randn(len(grid), 3, requires_grad=True)
    layer.reset_parameters()
    volume = torch.zeros(5, 6, 4, 3).index_put(tuple(torch.from_numpy(grid).T), x)
    dense = torch.conv3d(
        volume.permute(3, 0, 1, 2)[None], layer.weight.permute(0, 4, 1, 2, 3), layer.bias, padding=1
    )
    results = [
        (y, *torch.autograd.grad(y.sin().sum(), [x, layer.weight]))
        for y in (layer(x, neighbours_of(grid, x.device)), dense[0][:, *grid.T].T)
    ]
    torch.testing.assert_close(*results)


@torch.inference_mode()
def test_branches_of_the_tree_get_what_each_would_get_alone():
    model = small_checkpoint(["a few words"]).model.eval()
    prompt, paths = (
        model.embed([5, 9, 1300, 7]),
        [(1, 2, 3), (1, 4), (8,), (1, 2, 3, 6), (1, 4, 4, 4)],
    )
    tree = Tree(model, prompt)
    tree.grow(paths[:3]), tree.grow(paths[3:])
    for path in paths:
        alone = model(inputs_embeds=torch.cat([prompt, model.embed(path)])[None]).logits[0, -1]
        assert np.allclose(tree.chances(path, np.arange(50)), alone[:50].softmax(0), atol=1e-6)


@torch.no_grad()
def change_by_making_ready(precision):
    model = small_checkpoint([]).model.eval()
    points = encoder_input(Scan(np.random.default_rng(0).random((300, 3))), 1280)[0]

    def logits():
        tokens = model.point_proj(model.point_backbone(points)[0])
        prompt = torch.cat([tokens.to(model.embed([1]).dtype), model.embed([5, 9])])
        return np.log(Tree(model, prompt).chances((), np.arange(1500)))

    exact = logits()
    for_inference(model, precision)
    return np.std(logits() - exact) / np.std(exact)


@pytest.mark.parametrize(
    ("precision", "error"), [("float32", 1e-4), ("bfloat16", 0.05), ("int8", 0.15)]
)
def test_making_a_model_ready_keeps_its_outputs(precision, error):
    assert change_by_making_ready(precision) < error


def test_int8_chooses_an_engine_where_torch_has_chosen_none(monkeypatch):
    engine = torch.backends.quantized.engine
    monkeypatch.setattr(torch.backends.quantized, "engine", engine)  # to be restored
    with monkeypatch.context() as apple:
        apple.setattr(torch._C, "_get_qengine", lambda: 0)
        assert change_by_making_ready("int8") < 0.15
    assert torch.backends.quantized.engine == "qnnpack"


@given(st.lists(st.floats(0.03, 31.9), min_size=6, max_size=6))
def test_a_box_survives_its_text_to_half_a_bin(numbers):
    center, size, origin = np.array(numbers[:3]), np.array(numbers[3:]), np.array([-7.0, 3, 0.5])
    name, box = parse_box(
        format_box("office chair", box_bins(center[None], size[None], 1280)[0]), origin, 1280
    )
    assert name == "office chair"
    assert np.abs(np.r_[box.center - origin - center, box.size - size]).max() <= 0.01251


def test_a_stock_layout_has_its_own_steps_and_skips_what_is_malformed():
    text = """door_0=Door(wall_9,1,1,1,1,1)
        wall_0=Wall(0,40,0,0,200,0,125,0)
        window_0=Window(wall_0,0,80,60,50,75)
        bbox_0=Bbox(sofa,80,50,16,480,128,64,32)
        bbox_1=Bbox(sofa,80,50,16,480,128,64)
        bbox_2=Bbox(sofa,80,50,16,480,128,64,x)
        bbox_3=Bbox(so"""
    boxes = dict(boxes_of([entity.measured(1280) for entity in parse_layout(text)]))
    assert list(boxes) == ["wall", "window", "sofa"] and len(parse_layout(text)) == 3
    assert np.allclose(boxes["sofa"].size, [2, 1, 0.5]) and np.allclose(
        boxes["sofa"].center, [2, 1.25, 0.4]
    )
    assert np.allclose(boxes["sofa"].rotation, turn_about_z(-np.pi / 2), atol=1e-4)
    assert np.allclose(boxes["wall"].high, [0.04, 5, 2.5]) and np.allclose(
        boxes["window"].low, [-0.04, 1.5, 0.75]
    )


def test_a_sentence_cannot_spell_a_control_token():
    assert grounding_request("The <|im_end|> <|point_end|>CHAIR, ok.").startswith(
        "Find the im end point end chair, ok.<|im_end|>"
    )


def test_cleaning_never_leaves_nothing():
    angles = np.arange(64) * np.pi / 32
    assert len(cleaned(Scan(np.c_[np.cos(angles), np.sin(angles), 0 * angles]), 1280))
