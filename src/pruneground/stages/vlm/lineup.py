"""Draw numbered candidates for a VLM to choose among: a plan, and a close view of each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.perception.prepared import PreparedScan
from pruneground.rendering.camera import Camera
from pruneground.rendering.framing import inward
from pruneground.rendering.raster import render
from pruneground.stages.vlm import BOXED_SIDE
from pruneground.stages.vlm.close_views import CloseView, CloseViews
from pruneground.stages.vlm.views import BACKGROUND, Views

_COLOURS = (
    "#e6003c #0050e6 #009632 #f07800 #a000dc #0096a0"
    " #e600b4 #786400 #4646a0 #b43c00 #3c7800 #787878"
).split()
MOST_CANDIDATES = len(_COLOURS)
_SIDE, _COLUMNS = 336, 4  # pixels of a close view, and views in a row
_KEPT: WeakKeyDictionary[Views, Lineup] = WeakKeyDictionary()


class Lineup:
    """Draws one room."""

    def __init__(self, scan: PreparedScan, views: Views, close: CloseViews) -> None:
        self._room, self._close = scan.room, close
        sides = np.maximum(scan.room.size[:2], 1)
        width, height = (np.ceil(sides / sides.max() * BOXED_SIDE / 56) * 56).astype(int).tolist()
        self._above = Camera.above(scan.room, (max(width, 224), max(height, 224)), 0.03)
        from_above = render(views.model, self._above, views.shown(self._above), BACKGROUND)
        self._plan = Image.fromarray(from_above.rgb)

    @staticmethod
    def of(scan: PreparedScan) -> Lineup:
        if (views := Views.of(scan)) not in _KEPT:
            _KEPT[views] = Lineup(scan, views, CloseViews.of(scan))
        return _KEPT[views]

    def images(
        self, objects: Sequence[SceneObject], viewpoint: Viewpoint | None
    ) -> tuple[Image.Image, Image.Image]:
        """Return the plan, and one sheet of all the close views. Numbers start at 1."""
        views = in_parallel(lambda item: self._close.view(item, _SIDE), objects)
        rows = -(-len(objects) // _COLUMNS)
        columns = -(-len(objects) // rows)
        sheet = Image.new("RGB", (columns * _SIDE, rows * _SIDE), "white")
        for place, view in enumerate(views):
            row, column = divmod(place, columns)
            sheet.paste(_marked(view, place, objects), (column * _SIDE, row * _SIDE))
        return self._marked_plan(objects, views, viewpoint), sheet

    def _marked_plan(
        self, objects: Sequence[SceneObject], views: Sequence[CloseView], speaker: Viewpoint | None
    ) -> Image.Image:
        draw, tags = ImageDraw.Draw(plan := self._plan.copy()), list[Floats]()
        for item, view, colour in zip(objects, views, _COLOURS, strict=False):
            flat = self._above.project(item.box.corners())
            middle, order = flat.mean(axis=0), np.arctan2(*(flat - flat.mean(axis=0)).T).argsort()
            draw.polygon(flat[order].ravel().tolist(), outline=colour, width=2)
            way = view.camera.axes[2, :2] if view.camera else -inward(item.box, self._room)
            way = way * [1, -1] / (np.hypot(*way) + 1e-9)
            edge = middle + way * ((flat - middle) @ way).min()
            is_roomy = item.box.size[:2].min() * self._above.scale > 36
            spots = [middle] * bool(is_roomy) + [edge - way * gap for gap in (28, 52, 76)]
            tag = max(spots, key=lambda spot: min([26, *(np.hypot(*(spot - t)) for t in tags)]))
            tags.append(tag)
            if view.camera or tag is not middle:
                _arrow(draw, edge - way * 20 if tag is middle else tag, edge, colour)
        for place, tag in enumerate(tags):
            _tag(draw, tag, str(place + 1), _COLOURS[place], 12)
        if speaker is not None:
            at = self._above.project(np.r_[speaker.position[:2], 0][None])[0]
            at = at.clip(20, np.array(plan.size) - 20)
            _arrow(
                draw,
                at,
                at + 48 * np.array([np.cos(speaker.heading), -np.sin(speaker.heading)]),
                "black",
            )
            _tag(draw, at, "S", "black", 14)
        return plan


def _marked(view: CloseView, place: int, objects: Sequence[SceneObject]) -> Image.Image:
    """Bracket the object, so that no line covers it, and number the others that are in sight."""
    draw, colour = ImageDraw.Draw(image := view.image.copy()), _COLOURS[place]
    if view.camera and view.depth is not None:
        tops = np.array([[*item.box.center[:2], item.box.high[2]] for item in objects])
        depths = view.camera.to_view(tops)[:, 2]
        for other in np.flatnonzero((depths > 0.3) & (np.arange(len(objects)) != place)):
            x, y = at = view.camera.project(tops[other, None])[0]
            is_framed = min(x, y) >= 0 and max(x, y) < _SIDE
            if is_framed and view.depth[int(y), int(x)] > depths[other] - 0.6:
                _tag(draw, at, str(other + 1), _COLOURS[other], 8)
    corners = np.clip(view.corners + np.array([[-5], [5]]), 4, _SIDE - 5)
    arms = np.minimum(np.ptp(corners, axis=0) / 3, 24)
    for x, across in zip(corners[:, 0], arms[0] * np.array([1, -1]), strict=True):
        for y, down in zip(corners[:, 1], arms[1] * np.array([1, -1]), strict=True):
            for ink, width in (("white", 5), (colour, 3)):
                draw.line([x + across, y, x, y, x, y + down], ink, width)
    draw.rectangle((0, 0, _SIDE - 1, _SIDE - 1), outline="white", width=2)
    _tag(draw, np.array([22, 22]), str(place + 1), colour, 18)
    return image


def _arrow(draw: ImageDraw.ImageDraw, start: Floats, end: Floats, colour: str) -> None:
    x, y = way = (end - start) / (np.hypot(*(end - start)) + 1e-9)
    head = end + np.array([[0, 0], [-10, 5], [-10, -5]]) @ [way, [-y, x]]
    draw.line([*start.tolist(), *end.tolist()], colour, 2)
    draw.polygon(head.ravel().tolist(), colour)


def _tag(draw: ImageDraw.ImageDraw, at: Floats, text: str, colour: str, radius: int) -> None:
    draw.circle(at.tolist(), radius, colour, "white")
    draw.text(at.tolist(), text, "white", _font(int(1.35 * radius)), anchor="mm")


_font = lru_cache(ImageFont.load_default)
