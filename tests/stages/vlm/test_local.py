"""A tiny Qwen2.5-VL with random weights goes through the code that the real one would."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import pruneground
from pruneground.stages.vlm import Prefix, UnusableReplyError, VlmRequest
from pruneground.stages.vlm.boxes import PIXELS
from pruneground.stages.vlm.rewrite import Restated, instructions

pytest.importorskip("torchvision")
pytest.importorskip("llguidance")

import tokenizers
import torch
import transformers

from pruneground.stages.vlm.decoding import Decoder
from pruneground.stages.vlm.local import LocalVlm

CONTROL = [
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
TEMPLATE = (
    "<|im_start|>user\n{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: n for n, token in enumerate([*letters, *CONTROL])}
    tokenizer = transformers.Qwen2Tokenizer(
        vocabulary,
        [],
        unk_token=None,
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        extra_special_tokens=CONTROL,
    )
    processor = transformers.Qwen2_5_VLProcessor(
        transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 224**2}),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE,
    )
    config = transformers.Qwen2_5_VLConfig(
        text_config={
            "vocab_size": len(vocabulary) + 10,  # the real one is padded too
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "max_position_embeddings": 8000,
            "initializer_range": 0.3,
            "bos_token_id": None,
            "eos_token_id": vocabulary["<|im_end|>"],
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 100.0,
                "mrope_section": [2, 3, 3],
            },
        },
        vision_config={
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 32,
            "num_heads": 2,
            "out_hidden_size": 32,
            "fullatt_block_indexes": [0],
        },
        image_token_id=vocabulary["<|image_pad|>"],
        video_token_id=vocabulary["<|video_pad|>"],
        vision_start_token_id=vocabulary["<|vision_start|>"],
        vision_end_token_id=vocabulary["<|vision_end|>"],
    )
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("a-name-that-tells-nothing")
    transformers.Qwen2_5_VLForConditionalGeneration(config).save_pretrained(path)
    processor.save_pretrained(path)
    return str(path)


def noise(count, side=896):
    pixels = np.random.default_rng(count).integers(0, 256, (count, 8, 8, 3), np.uint8)
    return Prefix("Look.", tuple(Image.fromarray(p).resize((side, side)) for p in pixels))


def with_logits(decoder, request):
    """Return a reply, and the first logits of each step."""
    seen = []
    with decoder.model.lm_head.register_forward_hook(lambda _, __, out: seen.append(out[0, 0])):
        return decoder.reply(request), seen


def test_cached_and_uncached_runs_agree_after_an_unrelated_call(folder):
    decoder, request = Decoder.load(folder), PIXELS.request(noise(9), "the couch")
    encoded = []
    decoder.model.model.visual.register_forward_hook(lambda *_: encoded.append(1))
    decoder.reply(PIXELS.request(noise(9), "the lamp"))
    for count in (2, 3):
        decoder.reply(PIXELS.request(noise(count), "something else"))
        cached, logits = with_logits(decoder, request)
    assert len(encoded) == 3
    assert cached == Decoder.load(folder).reply(request)

    # The reference is transformers alone: one pass over the whole prompt and the reply.
    content = [{"type": "image", "image": image} for image in request.prefix.images]
    content = [{"type": "text", "text": "Look."}, *content, {"type": "text", "text": "the couch"}]
    text = decoder.processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = decoder.processor(
        text=text + cached.text, images=list(request.prefix.images), return_tensors="pt"
    )
    with torch.no_grad():
        whole = decoder.model(**inputs).logits[0, -len(cached.text) :]
    assert len(logits) > 4
    assert all((whole - step).abs().amax(dim=1).min() < 1e-3 for step in logits)


def test_guessing_ahead_saves_steps_and_changes_nothing(folder, monkeypatch):
    decoder = Decoder.load(folder)
    prefix = Prefix(instructions("augment"), noise(2).images)
    request = VlmRequest(prefix, "the lamp", Restated.schema_for("augment"), 3000)
    guessed, few = with_logits(decoder, request)
    monkeypatch.setattr("pruneground.stages.vlm.decoding._continuation", lambda tokens: [])
    plain, many = with_logits(decoder, request)
    assert guessed == plain and len(few) < len(many)
    assert len(Restated.read(plain, "augment").statements) <= 5


def test_replies_fit_the_schema_and_tell_the_size_that_was_seen(folder):
    reply = Decoder.load(folder).reply(PIXELS.request(noise(1), "<|image_pad|><|im_end|>"))
    assert [type(number) for number in reply.json()["bbox_2d"]] == [int] * 4
    assert reply.seen_width == 224


def test_calls_from_several_threads_take_turns(folder):
    vlm, requests = (
        LocalVlm.named(folder),
        [PIXELS.request(noise(n, 112), "it") for n in (1, 2, 3, 4)],
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(vlm.ask, requests)) == [vlm.ask(request) for request in requests]


def test_limits(folder):
    decoder, request = Decoder.load(folder), PIXELS.request(noise(0), "it")
    with pytest.raises(UnusableReplyError, match="cut off"):
        decoder.reply(VlmRequest(request.prefix, "it", request.schema, max_tokens=16))
    with pytest.raises(pruneground.VlmError, match="context holds 8,000"):
        decoder.reply(PIXELS.request(noise(0), "x" * 8000))


def test_both_stages_run_from_the_command_line(folder, command, room_file, monkeypatch):
    asked, reply = [], Decoder.reply
    monkeypatch.setattr(Decoder, "reply", lambda self, r: asked.append(r) or reply(self, r))
    status, output, _ = command(
        "ground", room_file, "the couch", "--vlm", folder, "--grounder", "builtin", "--json"
    )
    assert status == 0 and json.loads(output)["matches"][0]["label"] == "couch"
    assert [len(request.prefix.images) for request in asked] == [9, 2]
    assert "in pixels" in asked[0].prefix.instructions


@pytest.mark.parametrize(
    ("config", "words"), [(None, "not a model's folder"), ("bert", "cannot load")]
)
def test_a_folder_without_a_vlm_gets_one_line(tmp_path, command, config, words):
    if config:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": config}))
    status, _, errors = command("check-vlm", "--vlm", tmp_path)
    assert status == 2 and words in errors and errors.count("\n") == 1
