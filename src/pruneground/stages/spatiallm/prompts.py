"""What the model reads, and the form of a grounded box."""

import re
from collections.abc import Sequence

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box
from pruneground.language.description import Description
from pruneground.language.words import noun_key, tokenize
from pruneground.stages.spatiallm.layouts import SCHEMA
from pruneground.stages.spatiallm.points import SPAN

END = "<|im_end|>"
POINT_MARKERS = ("<|point_start|>", "<|point_pad|>", "<|point_end|>")
_SYSTEM = f"<|im_start|>system\nYou are a helpful assistant.{END}\n"
OPENING = f"{_SYSTEM}<|im_start|>user\n{''.join(POINT_MARKERS)}"
NAME = "[a-z]{1,20}( [a-z]{1,20}){0,3}"
_HANDOVER = f"{END}\n<|im_start|>assistant\n"


def detection_request(categories: Sequence[str], *, structure: bool) -> str:
    """Return what follows the points, to ask for these categories or for "boxes"."""
    wanted = ", ".join([*["walls", "doors", "windows"] * structure, *categories])
    return f"Detect {wanted}. The reference code is as followed: {SCHEMA}{_HANDOVER}"


def grounding_request(wording: str) -> str:
    """Return what follows the points, to ask for one object."""
    # Only words and stops are left, so a sentence cannot spell a control token.
    return f"Find {re.sub(' (?=[.,])', '', ' '.join(tokenize(wording)))}{_HANDOVER}"


def wording_of(description: Description) -> str:
    """Return a description as the plain statements that the paper's grounder reads."""
    looks = f", {', '.join(description.attributes)}" if description.attributes else ""
    return ". ".join([f"the {description.target}{looks}", *description.statements]) + "."


def class_name(label: str) -> str:
    """Return a label in the form that `NAME` allows."""
    return " ".join(re.findall("[a-z]{1,20}", noun_key(label))[-4:]) or "object"


def box_bins(centers: Floats, sizes: Floats, bins: int) -> Ints:
    """Return (N, 6) bins of centres, from the origin, and of sizes. Both have the same step."""
    steps = np.hstack([centers, sizes]) / (SPAN / bins)
    return np.clip(np.rint(steps), [0, 0, 0, 1, 1, 1], bins - 1).astype(np.int64)


def format_box(name: str, numbers: Ints) -> str:
    """Return `<c,px,py,pz,sx,sy,sz>`."""
    return f"<{name},{','.join(map(str, numbers))}>"


def parse_box(text: str, origin: Floats, bins: int) -> tuple[str, Box]:
    """Undo `format_box` and `box_bins`."""
    name, *numbers = text.strip("<>").split(",")
    metres = np.array(numbers, float) * (SPAN / bins)
    return name, Box(origin + metres[:3], metres[3:])
