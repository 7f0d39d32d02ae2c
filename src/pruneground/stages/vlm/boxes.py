"""How each family of models writes a box. The same four numbers mean different things to them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.stages.vlm import (
    BOXED_SIDE,
    Prefix,
    UnusableReplyError,
    VlmReply,
    VlmRequest,
    closed_object,
)

_TOKEN = 28  # pixels; Qwen2.5-VL counts in an image whose sides are multiples of this
_OVERSHOOT = 0.03  # of the image's side; more than this, and the numbers are in other units


@dataclass(frozen=True)
class Convention:
    """Boxes go under `key`, in pixels or else in thousandths of each side."""

    name: str
    key: str = "bbox_2d"
    in_pixels: bool = False
    y_first: bool = False

    @property
    def wording(self) -> str:
        """The part of a prompt that asks for a box in this convention."""
        order = "y_min, x_min, y_max, x_max" if self.y_first else "x_min, y_min, x_max, y_max"
        units = "pixels" if self.in_pixels else "whole numbers from 0 to 1000 along each side"
        return (
            f'Reply with JSON alone: {{"{self.key}": [{order}]}}, in {units}. '
            "The origin is the top left corner; x runs right and y runs down."
        )

    def request(self, prefix: Prefix, question: str) -> VlmRequest:
        """Return the request for a box on the first image."""
        # A tight maximum would force a model that counts in other units into plausible numbers.
        number = {"type": "integer", "minimum": 0, "maximum": 9999}
        box = {"type": "array", "items": number, "minItems": 4, "maxItems": 4}
        return VlmRequest(prefix, question, closed_object(**{self.key: box}), max_tokens=200)

    def numbers(self, reply: VlmReply) -> Floats:
        """Return the (boxes, 4) numbers of a reply, as they were written."""
        # Servers that ignore the schema let models wrap their boxes in lists.
        found: Any = reply.json()
        try:
            entries = found if isinstance(found, list) else [found]
            numbers = np.array([e[self.key] if isinstance(e, dict) else e for e in entries], float)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise UnusableReplyError("gave no box") from error
        if numbers.shape[-1] != 4 or not np.isfinite(numbers).all():
            raise UnusableReplyError("gave no box")
        return numbers.reshape(-1, 4)

    def corners(self, numbers: Floats, seen_width: int | None) -> Floats:
        """Return (boxes, 2, 2) least and greatest x and y, as shares of the image's side."""
        side = (seen_width or BOXED_SIDE) if self.in_pixels else 1000
        if np.abs(numbers).max() <= 1:  # InternVL sometimes writes shares
            side = 1
        corners = numbers.reshape(-1, 2, 2) / side
        return corners[..., ::-1] if self.y_first else corners

    def read(self, reply: VlmReply, side: int = BOXED_SIDE) -> Floats:
        """Return the (2, 2) corners of the box around a reply's boxes, as shares of the image."""
        corners = self.corners(
            self.numbers(reply), reply.seen_width or round(side / _TOKEN) * _TOKEN
        )
        sides = corners[:, 1] - corners[:, 0]
        if (sides <= 0).any():
            raise UnusableReplyError(f"gave an {'inverted' if sides.min() < 0 else 'empty'} box")
        if np.abs(corners - 0.5).max() > 0.5 + _OVERSHOOT:
            raise UnusableReplyError("gave a box beyond the image")
        return np.array([corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)])


PIXELS = Convention("pixels", in_pixels=True)
THOUSANDTHS = Convention("1000")
GEMINI = Convention("1000-yx", key="box_2d", y_first=True)
CONVENTIONS = {convention.name: convention for convention in (PIXELS, THOUSANDTHS, GEMINI)}

_FAMILIES = {
    "qwen25vl": PIXELS,
    "qwen[23]vl|internvl": THOUSANDTHS,
    "gemini": GEMINI,
    r"gpt\d": THOUSANDTHS,  # it has no habit of its own, and these outlast the server's resizing
}


def letters(name: str) -> str:
    """Return a model's name without its folder, punctuation or capitals."""
    return re.sub(r"[\W_]", "", re.split(r"[/\\]", name.rstrip("/\\"))[-1].casefold())


def convention_of(name: str, chosen: str | None) -> Convention | None:
    """Return the chosen convention, or else that of the family that a model's name shows."""
    if chosen:
        return CONVENTIONS[chosen]
    return next((c for pattern, c in _FAMILIES.items() if re.search(pattern, letters(name))), None)
