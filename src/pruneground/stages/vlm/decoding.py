"""Greedy decoding with transformers, under a JSON schema, from a cached prefix."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import llguidance.hf
import numpy as np
import torch
from llguidance import LLMatcher
from transformers import AutoModelForImageTextToText, AutoProcessor, DynamicCache, DynamicLayer

from pruneground.base.errors import VlmError
from pruneground.stages.vlm import Prefix, UnusableReplyError, VlmReply, VlmRequest

_MARK = "\0question\0"
_PREFIXES_KEPT = 2  # a scene's overview, and the latest side views
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@dataclass(frozen=True)
class _Prefilled:
    """The model's state after a prefix.

    Attributes:
        cache: Its keys and values.
        rope_deltas: How far the images moved later positions. Qwen keeps this on the model, where
            any other prompt overwrites it.
        closing: The tokens that follow the question and open the reply.
        seen_width: Of the first image, after resizing.
    """

    cache: DynamicCache
    rope_deltas: torch.Tensor | None
    closing: list[int]
    seen_width: int | None


class Decoder:
    """A model with its processor. It is not safe to share between threads."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model.eval(), processor
        # Tiling enlarges each view to 17 tiles, which adds no detail and overflows the context.
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        self._config = model.config.get_text_config()
        self._vocabulary = llguidance.hf.from_tokenizer(
            processor.tokenizer, max(self._config.vocab_size, len(processor.tokenizer))
        )
        self._prefilled: dict[str, _Prefilled] = {}

    @classmethod
    def load(cls, name: str) -> Decoder:
        """Load a model onto the GPU if there is one. Code that comes with a model is never run."""
        device = torch.accelerator.current_accelerator(check_available=True)
        try:
            model = AutoModelForImageTextToText.from_pretrained(
                name,
                # Half precision is many times slower on most CPUs.
                dtype="auto" if device else torch.float32,
                trust_remote_code=False,
            )
            processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            return cls(model.to(device or "cpu"), processor)
        except Exception as error:  # transformers has no exception of its own
            reason = str(error).strip().partition("\n")[0][:200]
            raise VlmError(f"cannot load {name} as a vision-language model: {reason}") from error

    @torch.inference_mode()
    def reply(self, request: VlmRequest) -> VlmReply:
        """Return the likeliest token at each step, among those that the schema allows."""
        state = self._after(request)
        cache = deepcopy(state.cache)
        self.model.base_model.rope_deltas = state.rope_deltas
        unread = self._encode(request.question, split_special_tokens=True) + state.closing
        self._check_room(cache.get_seq_length() + len(unread) + request.max_tokens)

        grammar = LLMatcher.grammar_from_json_schema(dict(request.schema), _JSON_STYLE)
        matcher, written = LLMatcher(self._vocabulary, grammar, log_level=0), list[int]()
        prompt = self._encode(request.prefix.instructions) + unread
        can_undo = all(type(layer) is DynamicLayer for layer in cache.layers)
        while not matcher.is_stopped():
            if len(written) >= request.max_tokens:
                raise UnusableReplyError("was cut off at the token limit")
            if forced := matcher.compute_ff_tokens():  # such as keys; they need no step
                matcher.consume_tokens(forced)
                written, unread = written + forced, unread + forced
            else:
                guess = _continuation(prompt + written) if can_undo else []
                written += self._step(
                    cache, matcher, unread, guess[: matcher.validate_tokens(guess)]
                )
                unread = written[-1:]
        if matcher.is_error():
            raise UnusableReplyError("could not be held to the schema")
        return VlmReply(self._vocabulary.decode_str(written), state.seen_width)

    def _step(
        self, cache: DynamicCache, matcher: LLMatcher, unread: list[int], guess: list[int]
    ) -> list[int]:
        """Run the model once. Return as much of the guess as it agrees with, and one more token."""
        ids = torch.tensor([unread + guess], device=self.model.device)
        logits = self.model(ids, cache=cache, use_cache=True, logits_to_keep=len(guess) + 1).logits
        tokens: list[int] = []
        for scores in logits[0].float().cpu().numpy():
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(scores)]
            tokens.append(int(np.where(allowed, scores, -np.inf).argmax()))
            matcher.consume_token(tokens[-1])
            if matcher.is_stopped() or tokens != guess[: len(tokens)]:
                break
        if wrong := len(guess) + 1 - len(tokens):
            cache.crop(-wrong)
        return tokens

    def _after(self, request: VlmRequest) -> _Prefilled:
        key = request.prefix.digest
        is_known = key in self._prefilled
        self._prefilled[key] = (
            self._prefilled.pop(key) if is_known else self._prefill(request.prefix)
        )
        if len(self._prefilled) > _PREFIXES_KEPT:
            del self._prefilled[next(iter(self._prefilled))]
        return self._prefilled[key]

    def _prefill(self, prefix: Prefix) -> _Prefilled:
        content = [
            {"type": "text", "text": prefix.instructions},
            *({"type": "image"} for _ in prefix.images),
            {"type": "text", "text": _MARK},
        ]
        opening, closing = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        ).split(_MARK)
        inputs = self.processor(
            text=opening,
            images=[[image.convert("RGB") for image in prefix.images]] if prefix.images else None,
            add_special_tokens=not opening.startswith(self.processor.tokenizer.bos_token or _MARK),
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        self._check_room(inputs["input_ids"].shape[1])
        self.model.base_model.rope_deltas = None
        cache = DynamicCache(config=self._config)
        self.model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
        grids = inputs.get("image_grid_thw")
        width = (
            None if grids is None else int(grids[0, 2]) * self.processor.image_processor.patch_size
        )
        return _Prefilled(cache, self.model.base_model.rope_deltas, self._encode(closing), width)

    def _encode(self, text: str, **options: bool) -> list[int]:
        return self.processor.tokenizer.encode(text, add_special_tokens=False, **options)

    def _check_room(self, tokens: int) -> None:
        if tokens > (most := self._config.max_position_embeddings):
            raise VlmError(
                f"the VLM's context holds {most:,} tokens, and {tokens:,} are needed;"
                " show it fewer views"
            )


def _continuation(tokens: list[int]) -> list[int]:
    """Guess what comes next from where the last tokens stood before: a rewrite mostly quotes."""
    for length in (4, 2):
        for end in range(len(tokens) - 1, length - 1, -1):
            if tokens[end - length : end] == tokens[-length:]:
                return tokens[end : end + 2 * length]
    return []
