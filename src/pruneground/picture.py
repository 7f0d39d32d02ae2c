"""The picture of an answer: the room from above with the region, and a close view of the match."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pruneground.geometry.arrays import Bytes, Floats, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.region import Region
from pruneground.prepare.prepared import PreparedScan
from pruneground.rendering.camera import Camera
from pruneground.rendering.cutaway import Cutaway
from pruneground.rendering.framing import close_view, oblique_view
from pruneground.rendering.model import Model
from pruneground.rendering.raster import View, render
from pruneground.result import Result

_Colour: TypeAlias = tuple[int, int, int]
_Mark: TypeAlias = tuple[Box, str, _Colour]
_Drawable: TypeAlias = tuple[Model, Callable[[Camera], Mask]]

_DRAWABLES: WeakKeyDictionary[PreparedScan, _Drawable] = WeakKeyDictionary()
_PANEL = 700  # pixels
_FINE = 2  # panels are drawn this much larger, then reduced, to smooth their edges
_GUTTER = 20
_PAPER, _PANEL_PAPER, _INK = (255, 255, 255), (243, 244, 246), (28, 30, 36)
_MATCH, _ANCHOR, _REGION = (0, 150, 70), (225, 110, 0), (30, 100, 230)
_EDGES = [pair for pair in combinations(range(8), 2) if (pair[0] ^ pair[1]).bit_count() == 1]


def draw_answer(scan: PreparedScan, result: Result) -> Image.Image:
    """Return the two views, under the sentence and above how it was understood."""
    if scan not in _DRAWABLES:
        _DRAWABLES[scan] = _drawable(scan)
    model, cutaway = _DRAWABLES[scan]
    size = (_PANEL * _FINE, _PANEL * _FINE)
    anchors = {
        a.id: a for match in result.meant[:1] for a in match.anchors if a.label not in STRUCTURE
    }
    marks: list[_Mark] = [(anchor.item.box, anchor.label, _ANCHOR) for anchor in anchors.values()]
    marks += [
        (match.item.box, f"{match.label} {match.score:.2f}", _MATCH) for match in result.meant
    ]

    camera, region = Camera.above(scan.room, size), scan.frame.box_to_room(result.region)
    view = render(model, camera, cutaway(camera), _PANEL_PAPER)
    plan = _panel(
        _faded_outside(region, view, camera), camera, [(region, "region", _REGION), *marks]
    )
    if subjects := [match.item.box for match in result.meant]:
        context = [anchor.item.box for anchor in anchors.values()]
        camera, shown = close_view(model, cutaway, subjects, context, scan.room, size)
    else:
        radius = float(np.linalg.norm(scan.room.size)) / 2
        camera = oblique_view(scan.room.center, radius, np.radians(-65), size)
        shown = cutaway(camera)
    close = _panel(_outlined(render(model, camera, shown, _PANEL_PAPER)), camera, marks)

    title = _wrapped(result.query, 95, 3)
    reading = "; ".join(result.description.statements) or f"the {result.description.target}"
    caption = _wrapped(reading if result.found else " ".join(["Not found.", *result.notes]), 140, 3)
    top = 2 * _GUTTER + 34 * len(title)
    page = Image.new(
        "RGB", (2 * _PANEL + 3 * _GUTTER, top + _PANEL + 2 * _GUTTER + 26 * len(caption)), _PAPER
    )
    page.paste(plan, (_GUTTER, top))
    page.paste(close, (_PANEL + 2 * _GUTTER, top))
    draw = ImageDraw.Draw(page)
    for number, line in enumerate(title):
        draw.text((_GUTTER, _GUTTER + 34 * number), line, _INK, ImageFont.load_default(28))
    for number, line in enumerate(caption):
        draw.text(
            (_GUTTER, top + _PANEL + _GUTTER + 26 * number), line, _INK, ImageFont.load_default(20)
        )
    return page


def _wrapped(text: str, width: int, lines: int) -> list[str]:
    return textwrap.wrap(text, width, max_lines=lines, placeholder=" ...")


def _drawable(scan: PreparedScan) -> _Drawable:
    """Return what to draw, and which of its elements each camera should see."""
    if scan.points is not None:
        model = Model.of(scan.points)
        return model, Cutaway(model, scan.points).shown
    things = [item for item in scan.objects if item.label not in STRUCTURE]
    floor = Box(scan.room.center * [1, 1, 0] - [0, 0, 0.05], scan.room.size * [1, 1, 0])
    colours = [np.array([150, 160, 175]) if item.rgb is None else item.rgb for item in things]
    model = Model.of_boxes(
        [floor, *(item.box for item in things)], [np.array([222, 220, 214]), *colours]
    )
    return model, lambda camera: np.ones(len(model.normals), bool)


def _outlined(view: View) -> Bytes:
    """Darken the pixels just behind an edge, which sets objects off from each other."""
    depth = np.minimum(view.depth, 1e3)
    around = np.pad(depth, 2, "edge")
    nearest = np.minimum(
        np.minimum(around[:-4, 2:-2], around[4:, 2:-2]),
        np.minimum(around[2:-2, :-4], around[2:-2, 4:]),
    )
    shade = 1 - 0.3 * np.clip((depth - nearest) / 0.15 - 0.4, 0, 1)
    return np.asarray(view.rgb * shade[..., None], np.uint8)


def _faded_outside(region: Region, view: View, camera: Camera) -> Bytes:
    rgb = _outlined(view)
    pixels = camera.project(region.corners())
    (left, top), (right, bottom) = (
        np.maximum(p, 0).astype(int) for p in (pixels.min(axis=0), pixels.max(axis=0))
    )
    faded = rgb // 2 + np.array(_PANEL_PAPER, np.uint8) // 2
    faded[top:bottom, left:right] = rgb[top:bottom, left:right]
    return faded


def _panel(rgb: Bytes, camera: Camera, marks: Sequence[_Mark]) -> Image.Image:
    image = Image.fromarray(rgb)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17 * _FINE)
    outlines = [camera.project(box.corners()) for box, _, _ in marks]
    for corners, (_, _, colour) in zip(outlines, marks, strict=True):
        for edge in _EDGES:
            draw.line(corners[list(edge)].ravel().tolist(), colour, 3 * _FINE)
    placed: list[Floats] = []
    for corners, (_, label, colour) in reversed(list(zip(outlines, marks, strict=True))):
        label = textwrap.shorten(label, 40, placeholder="...")
        size = np.array([draw.textlength(label, font) + 12 * _FINE, 24 * _FINE])
        tag = _free_spot(corners, size, np.array(camera.size), placed)
        placed.append(tag)
        draw.rounded_rectangle(tag.ravel().tolist(), 4 * _FINE, colour)
        draw.text(tag.mean(axis=0).tolist(), label, _PAPER, font, anchor="mm")
    return image.reduce(_FINE)


def _free_spot(outline: Floats, size: Floats, page: Floats, placed: list[Floats]) -> Floats:
    """Return the corners of a label above or below the outline, clear of others if possible."""
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    spots = [(x, y) for x in (left, right - size[0]) for y in (top - size[1], bottom)]
    tags = [np.array([corner, corner + size]) for corner in np.clip(spots, 0, page - size)]
    return min(tags, key=lambda tag: sum(((tag[0] < p[1]) & (p[0] < tag[1])).all() for p in placed))
