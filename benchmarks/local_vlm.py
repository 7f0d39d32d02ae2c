"""Time a second sentence on one scene against transformers' `generate`, with a real model.

    .venv/bin/python benchmarks/local_vlm.py SCAN HuggingFaceTB/SmolVLM-256M-Instruct

`generate` gets the same prompts and untiled images, and writes as many tokens as we did.
"""

import sys
import time
from dataclasses import dataclass, field

import pruneground
from pruneground import VlmReply, VlmRequest
from pruneground.stages.vlm.decoding import Decoder

LEAST_GAIN = 3
FIRST = "the couch under the window"
LATER = ("the brown armchair next to the desk", "the door", "a black backpack on the ottoman")


@dataclass
class Timed:
    """A VLM that keeps each request with its reply and its time."""

    name: str
    decoder: Decoder
    asked: list[tuple[VlmRequest, VlmReply, float]] = field(default_factory=list)

    def ask(self, request: VlmRequest) -> VlmReply:
        start = time.perf_counter()
        reply = self.decoder.reply(request)
        self.asked.append((request, reply, time.perf_counter() - start))
        return reply


def plain_seconds(decoder: Decoder, request: VlmRequest, reply: VlmReply) -> float:
    """Return how long `generate` takes over a request."""
    length = len(decoder.processor.tokenizer.encode(reply.text, add_special_tokens=False))
    start = time.perf_counter()
    content = [
        {"type": "text", "text": request.prefix.instructions},
        *({"type": "image", "image": image.convert("RGB")} for image in request.prefix.images),
        {"type": "text", "text": request.question},
    ]
    inputs = decoder.processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    ).to(decoder.model.device)
    decoder.model.generate(**inputs, do_sample=False, min_new_tokens=length, max_new_tokens=length)
    return time.perf_counter() - start


def main(scan: str, model: str) -> bool:
    vlm = Timed(model, Decoder.load(model))
    scene = pruneground.load(scan, vlm=vlm, grounder="builtin")
    start = time.perf_counter()
    scene.ground(FIRST)
    print(f"first sentence: {time.perf_counter() - start:.1f} s")
    vlm.asked.clear()
    start = time.perf_counter()
    for sentence in LATER:
        scene.ground(sentence)
    whole = (time.perf_counter() - start) / len(LATER)

    plain = [plain_seconds(vlm.decoder, request, reply) for request, reply, _ in vlm.asked]
    rows = {
        stage: (sum(t for _, _, t in vlm.asked[n::2]) / len(LATER), sum(plain[n::2]) / len(LATER))
        for n, stage in enumerate(("prune", "reformulate"))
    }
    rows["whole sentence"] = (whole, sum(plain) / len(LATER))
    for task, (ours, theirs) in rows.items():
        print(
            f"{task:16}{ours:6.2f} s, generate {theirs:6.2f} s, {theirs / ours:5.1f} times faster"
        )
    return sum(plain) / len(LATER) >= LEAST_GAIN * whole


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(0 if main(*sys.argv[1:]) else f"Less than {LEAST_GAIN} times faster")
