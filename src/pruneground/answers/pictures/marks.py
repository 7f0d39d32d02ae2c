"""Boxes, labels and text on rendered views."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pruneground.geometry.arrays import Bytes, Floats
from pruneground.geometry.box import EDGES, Box
from pruneground.rendering.camera import Camera

type Colour = tuple[int, int, int]
type Mark = tuple[Box, str, Colour]

FINE = 2  # panels are drawn this much larger, then reduced, to smooth their edges
GUTTER = 20  # pixels
PAPER, INK = (255, 255, 255), (28, 30, 36)
MATCH, ANCHOR, REGION = (0, 150, 70), (225, 110, 0), (30, 100, 230)
DESTINATION = (150, 60, 200)


def wrapped(text: str, width: int, lines: int) -> list[str]:
    return textwrap.wrap(text, width, max_lines=lines, placeholder=" ...")


def line_height(size: int) -> int:
    return size + 6


def write(page: Image.Image, corner: tuple[int, int], lines: Sequence[str], size: int) -> None:
    """Put lines of text on a page."""
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(size)
    for number, line in enumerate(lines):
        draw.text((corner[0], corner[1] + line_height(size) * number), line, INK, font)


def marked(rgb: Bytes, camera: Camera, marks: Sequence[Mark]) -> Image.Image:
    """Return a view that was drawn `FINE` times too large, with labelled boxes on it."""
    image = Image.fromarray(rgb)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17 * FINE)
    outlines = [camera.project(box.corners()) for box, _, _ in marks]
    for corners, (_, _, colour) in zip(outlines, marks, strict=True):
        for edge in EDGES:
            draw.line(corners[edge].ravel().tolist(), colour, 3 * FINE)
    placed: list[Floats] = []
    for corners, (_, label, colour) in reversed(list(zip(outlines, marks, strict=True))):
        label = textwrap.shorten(label, 40, placeholder="...")
        size = np.array([draw.textlength(label, font) + 12 * FINE, 24 * FINE])
        tag = _free_spot(corners, size, np.array(camera.size), placed)
        placed.append(tag)
        draw.rounded_rectangle(tag.ravel().tolist(), 4 * FINE, colour)
        draw.text(tag.mean(axis=0).tolist(), label, PAPER, font, anchor="mm")
    return image.reduce(FINE)


def _free_spot(outline: Floats, size: Floats, page: Floats, placed: list[Floats]) -> Floats:
    """Return the corners of a label above or below the outline, clear of others if possible."""
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    spots = [(x, y) for x in (left, right - size[0]) for y in (top - size[1], bottom)]
    tags = [np.array([corner, corner + size]) for corner in np.clip(spots, 0, page - size)]
    return min(tags, key=lambda tag: sum(((tag[0] < p[1]) & (p[0] < tag[1])).all() for p in placed))
