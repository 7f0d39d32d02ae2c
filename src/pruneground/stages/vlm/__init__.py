"""One interface to vision-language models, whether they run in this process or on a server."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from PIL.Image import Image

BOXED_SIDE = 896
"""Pixels across an image that is to be boxed.

It is a multiple of 28 and 32, and meets Ollama's floor of 1,024 tokens, so it is not resized.
"""

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.S | re.I)


class UnusableReplyError(Exception):
    """One reply is no good, but the next may be. The message completes "The VLM ..."."""


@dataclass(frozen=True, eq=False)
class Prefix:
    """The start of a prompt, which many questions may share: instructions, then images."""

    instructions: str
    images: tuple[Image, ...]

    @cached_property
    def digest(self) -> str:
        """A hash of the content."""
        digest = hashlib.sha256(self.instructions.encode())
        for image in self.images:
            digest.update(f"{image.mode} {image.size}".encode() + image.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class VlmRequest:
    """One user message: the `prefix`, then the `question`. The reply is JSON that fits `schema`."""

    prefix: Prefix
    question: str
    schema: Mapping[str, Any]
    max_tokens: int


@dataclass(frozen=True)
class VlmReply:
    """What the model wrote, and the width to which it resized the first image, if it did."""

    text: str
    seen_width: int | None = None

    def json(self) -> Any:
        """Return the JSON in the text, which may be in a code fence or follow some thinking."""
        text = self.text.rpartition("</think>")[2]
        fenced = _FENCED.search(text)
        try:
            return json.loads(fenced[1] if fenced else text)
        except (ValueError, RecursionError) as error:
            raise UnusableReplyError("did not reply in JSON") from error


class Vlm(Protocol):
    """A vision-language model. Its `name` tells its family, and so how it writes boxes."""

    @property
    def name(self) -> str: ...

    def ask(self, request: VlmRequest) -> VlmReply:
        """Return the model's reply."""
        ...


def closed_object(**properties: Any) -> dict[str, Any]:
    """Return the schema of an object with just these properties, as a strict schema must be."""
    required = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **required}


def question_about(sentence: str) -> str:
    """Return a prompt's end."""
    return f"The description: {quoted(sentence)}"


def quoted(words: str) -> str:
    """Return a user's words so that they cannot close their quotes or spell control tokens."""
    plain = "".join(c if c.isprintable() and c not in "<>[]" else " " for c in words)
    return json.dumps(plain, ensure_ascii=False)
