"""Time a full-size SpatialLM with random weights on a real crop, and check the limits.

    .venv/bin/python benchmarks/llm_grounder.py DATA/scans/val/scene0050_00.ply

Its tokenizer spells numbers digit by digit, as Qwen's does. Needs Linux.
"""

import copy
import os
import re
import subprocess
import sys
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple, get_args

import numpy as np
import torch
from timing import seconds
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import pruneground.stages.spatiallm.predictor
from pruneground import Scan
from pruneground.formats import read_scan
from pruneground.stages.options import Precision
from pruneground.stages.spatiallm.checkpoint import Checkpoint, Skills
from pruneground.stages.spatiallm.convolution import neighbours_of
from pruneground.stages.spatiallm.encoder import Sonata
from pruneground.stages.spatiallm.grids import CURVES, parents_of
from pruneground.stages.spatiallm.model import SpatialConfig, SpatialLm
from pruneground.stages.spatiallm.points import cleaned, encoder_input
from pruneground.stages.spatiallm.precision import for_inference
from pruneground.stages.spatiallm.predictor import Found, Predictor
from pruneground.stages.spatiallm.prompts import (
    END,
    OPENING,
    POINT_MARKERS,
    box_bins,
    format_box,
    grounding_request,
)

VOXELS = 15_000
LEAST_SHARE, LEAST_GAIN, MOST_GROWTH = 0.7, 2, 12
REQUEST = grounding_request("the chair, brown. the chair is next to the desk.")
POINT_CONFIG = {
    "in_channels": 6,
    "order": list(CURVES),
    "stride": [2] * 4,
    "enc_depths": [3, 3, 3, 12, 3],
    "enc_channels": [48, 96, 192, 384, 512],
    "enc_num_head": [3, 6, 12, 24, 32],
    "enc_patch_size": [1024] * 5,
    "mlp_ratio": 4,
    "num_bins": 1280,
}


def full_size() -> Checkpoint:
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [word for word, _ in splitter.pre_tokenize_str(OPENING + REQUEST) if word.isalpha()]
    filler = islice(map("".join, product(ascii_lowercase, repeat=4)), 151_000)
    # As in Qwen's, about a sixth of the tokens can begin a class name.
    filler = (word if n % 6 == 0 else word.upper() for n, word in enumerate(filler))
    tokens = dict.fromkeys([*sorted(splitter.alphabet()), *words, *filler])
    tokenizer = Tokenizer(models.BPE({t: n for n, t in enumerate(tokens)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", END, *POINT_MARKERS])
    start, _, end = map(tokenizer.token_to_id, POINT_MARKERS)
    sizes = {"hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24}
    heads = {"num_attention_heads": 14, "num_key_value_heads": 2, "tie_word_embeddings": True}
    points = {
        "point_config": POINT_CONFIG,
        "point_start_token_id": start,
        "point_end_token_id": end,
    }
    torch.manual_seed(0)
    model = SpatialLm(SpatialConfig.from_dict(sizes | heads | points | {"projector": "mlp"}))
    randomise(model.point_backbone)
    return Checkpoint(model.eval(), tokenizer, Skills("grounding"))


def randomise(encoder: Sonata) -> Sonata:
    for module in encoder.modules():
        getattr(module, "reset_parameters", lambda: None)()
    return encoder


def crop_of(path: Path) -> Scan:
    """Return the square about the scan's middle that has about `VOXELS` voxels."""
    scan = read_scan(path)
    reach = np.abs(scan.xyz[:, :2] - np.median(scan.xyz[:, :2], axis=0)).max(axis=1)
    crops = (scan.select(reach < side) for side in np.arange(0.5, 5, 0.02))
    return next(crop for crop in crops if len(voxels_of(crop)) >= VOXELS)


def voxels_of(crop: Scan) -> np.ndarray:
    return encoder_input(cleaned(crop, 1280), 1280)[0]


def operations(points: np.ndarray) -> float:
    """Count the multiplications and additions in the original encoder's matrix products."""
    grid, total, narrow = points[:, :3].astype(np.int64), 0.0, 6
    for stage, width in enumerate(POINT_CONFIG["enc_channels"]):
        total += 2 * len(grid) * narrow * width
        grid, narrow = parents_of(grid, 2)[0] if stage else grid, width
        pairs, patch = (
            sum(len(rows) for rows, _ in neighbours_of(grid, torch.device("cpu"))),
            min(len(grid), 1024),
        )
        padded = -(-len(grid) // patch) * patch
        block = 2 * width**2 * (pairs + 13 * len(grid)) + 4 * padded * patch * width
        total += POINT_CONFIG["enc_depths"][stage] * block
    return total


def encoder_peak(path: str, copies: int) -> None:
    """Print the MB by which encoding copies of the crop, side by side, raises the peak."""

    def peak() -> float:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000

    crop, encoder = crop_of(Path(path)), randomise(Sonata(POINT_CONFIG)).eval()
    step = np.ptp(crop.xyz, axis=0) + 0.1
    xyz = np.concatenate([crop.xyz + step * [n % 4, n // 4, 0] for n in range(copies)])
    points = voxels_of(Scan(xyz))
    encoder(points[:50])
    before = peak()
    encoder(points)
    print(peak() - before)


class Times(NamedTuple):
    """Seconds for one crop. `reading` holds the encoder, the clean-up and the prefill."""

    encoder: float
    reading: float
    decoding: float
    logits: np.ndarray
    box: Found


def measure(reference: Checkpoint, precision: Precision, crop: Scan) -> Times:
    checkpoint, points, readings = copy.deepcopy(reference), voxels_of(crop), []
    for_inference(checkpoint.model, precision)
    predictor, repeats = Predictor(checkpoint), 1 if precision == "bfloat16" else 3
    encoder = seconds(lambda: checkpoint.model.point_backbone(points), repeats)
    reading = seconds(lambda: readings.append(predictor.read(crop, REQUEST)), repeats)
    logits, boxes = np.log(readings[0].tree.chances((), np.arange(4000))), []
    decoding = seconds(lambda: boxes.extend(predictor.boxes(readings.pop(), "chair")), repeats)
    return Times(encoder, reading, decoding, logits, boxes[0])


def main(path: Path) -> list[str]:
    # Random weights would spell a class name of eighty letters.
    pruneground.stages.spatiallm.predictor.NAME = "[a-z]{4}"
    crop, reference, square = crop_of(path), full_size(), torch.randn(2048, 2048)
    rate, work = 2 * 2048**3 / seconds(lambda: square @ square, 9), operations(voxels_of(crop))
    print(f"{len(voxels_of(crop)):,} voxels, {work / 1e9:.0f} GFLOP")
    print(f"matrix products: {rate / 1e9:.0f} GFLOP/s on {os.cpu_count()} cores")
    exact = measure(reference, "float32", crop)
    share, plain = work / exact.encoder / rate, generate_seconds(reference, exact.box, crop)
    print(f"the encoder runs at {share:.0%} of that rate")
    print(f"generate takes {plain:.2f} s, {plain / exact.decoding:.1f} times as long as decoding")
    missed = ["encoder"] * (share < LEAST_SHARE) + ["decoding"] * (
        plain < LEAST_GAIN * exact.decoding
    )

    gains = []
    for precision in get_args(Precision):
        times = exact if precision == "float32" else measure(reference, precision, crop)
        gains.append((exact.reading + exact.decoding) / (times.reading + times.decoding))
        error = np.std(times.logits - exact.logits) / np.std(exact.logits)
        print(
            f"{precision:9} encoder {times.encoder:.2f} s, clean-up and prefill"
            f" {times.reading - times.encoder:.2f} s, decoding {times.decoding:.2f} s:"
            f" {gains[-1]:.1f} times as fast, logits off by {error:.1%}"
        )
    if re.search("vnni|bf16|i8mm", Path("/proc/cpuinfo").read_text()):
        missed += ["precision"] * (max(gains) < LEAST_GAIN)
    else:
        print("this CPU has no instructions for int8 or bfloat16, so their limit does not apply")
    one, ten = (
        float(subprocess.check_output([sys.executable, __file__, path, n])) for n in ("1", "10")
    )
    print(f"the encoder's memory: {one:.0f} MB, and {ten:.0f} MB for ten times the crop")
    return missed + ["memory"] * (ten > MOST_GROWTH * one)


def generate_seconds(checkpoint: Checkpoint, best: Found, crop: Scan) -> float:
    """Return how long `generate` takes, prefill apart, over as many tokens as our best box has."""
    numbers = box_bins(best.box.center[None] - crop.xyz.min(axis=0), best.box.size[None], 1280)[0]
    model, length = checkpoint.model, len(checkpoint.encode(format_box(best.name, numbers)))
    tokens = model.point_proj(model.point_backbone(voxels_of(crop))[0])
    prompt = model.spliced(checkpoint.encode(OPENING + REQUEST), tokens)[None]

    def run(count: int) -> float:
        lengths = {"min_new_tokens": count, "max_new_tokens": count}
        return seconds(lambda: model.generate(inputs_embeds=prompt, do_sample=False, **lengths), 1)

    print(f"{format_box(best.name, numbers)} has {length} tokens")
    return run(length) - run(1)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if len(sys.argv) == 3:
        encoder_peak(sys.argv[1], int(sys.argv[2]))
    elif len(sys.argv) != 2:
        sys.exit(__doc__)
    elif missed := main(Path(sys.argv[1])):
        sys.exit(f"Short of the limit: {', '.join(missed)}")
