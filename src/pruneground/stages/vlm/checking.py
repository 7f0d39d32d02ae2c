"""Have a model box a drawn square, to see whether its coordinates are read correctly."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import iou
from pruneground.stages.options import Boxes, settled
from pruneground.stages.vlm import BOXED_SIDE, Prefix, UnusableReplyError, Vlm
from pruneground.stages.vlm.boxes import CONVENTIONS, THOUSANDTHS, convention_of
from pruneground.stages.vlm.opening import open_vlm

# Far from the origin and the diagonal, so that other units or another order land well off it.
_SQUARE = np.array([[616, 224], [784, 392]])
_CLOSE = 0.7  # intersection over union


@dataclass(frozen=True)
class VlmCheck:
    """Whether the box was read onto the square, and a `verdict` that says what to do if not."""

    passed: bool
    verdict: str


def check_vlm(
    vlm: str | Vlm, vlm_url: str | None = None, vlm_boxes: Boxes | None = None
) -> VlmCheck:
    """Ask a model, afresh, for the box of a square. The arguments are those of `load`."""
    from PIL import Image  # most programs that import the API never draw

    settled({"vlm": vlm, "vlm_url": vlm_url, "vlm_boxes": vlm_boxes})
    model = open_vlm(vlm, vlm_url)
    used = convention_of(model.name, vlm_boxes) or THOUSANDTHS
    image = Image.new("RGB", (BOXED_SIDE, BOXED_SIDE), "white")
    image.paste("red", tuple(_SQUARE.ravel().tolist()))
    prefix = Prefix(f"The image is {BOXED_SIDE} pixels square. {used.wording}", (image,))
    try:
        reply = model.ask(used.request(prefix, "Box the red square."))
        numbers = used.numbers(reply)[:1]
    except UnusableReplyError as error:
        return VlmCheck(False, f"The VLM {error}, so it cannot prune.")

    read = {name: c.corners(numbers, reply.seen_width)[0] for name, c in CONVENTIONS.items()}
    seen = (
        f"The square is at {_SQUARE.ravel().tolist()} in pixels, and the VLM's box was read as"
        f" {np.rint(read[used.name] * BOXED_SIDE).astype(int).ravel().tolist()}."
    )
    if _is_on_square(read[used.name]):
        return VlmCheck(True, f"{seen} Its coordinates are read correctly, as {used.name}.")
    if fitting := [name for name, corners in read.items() if _is_on_square(corners)]:
        return VlmCheck(False, f"{seen} It counts differently: use --vlm-boxes {fitting[0]}.")
    factor = read["pixels"].sum() * BOXED_SIDE / _SQUARE.sum()
    if factor > 0 and _is_on_square(read["pixels"] / factor):
        return VlmCheck(
            False,
            f"{seen} The server seems to resize images {factor:.2f} times;"
            f" set it to leave {BOXED_SIDE} x {BOXED_SIDE} pixels as they are.",
        )
    return VlmCheck(False, f"{seen} No convention fits, so this model cannot draw boxes.")


def _is_on_square(corners: Floats) -> bool:
    return bool(iou(*corners, *(_SQUARE / BOXED_SIDE)) > _CLOSE)
