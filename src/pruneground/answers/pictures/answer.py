"""The picture of an answer: the room from above with the region, and a close view of the match."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from pruneground.answers.pictures.marks import (
    ANCHOR,
    FINE,
    GUTTER,
    MATCH,
    PAPER,
    REGION,
    Mark,
    line_height,
    marked,
    wrapped,
    write,
)
from pruneground.answers.result import Result
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Bytes, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.region import Region
from pruneground.perception.prepared import PreparedScan
from pruneground.rendering.camera import Camera
from pruneground.rendering.framing import close_view, oblique_view
from pruneground.rendering.model import Model
from pruneground.rendering.raster import View, render
from pruneground.stages.vlm.views import Views

type _Drawable = tuple[Model, Callable[[Camera], Mask]]

_PANEL = 700  # pixels
BACKGROUND = 244


def draw_answer(scan: PreparedScan, result: Result) -> Image.Image:
    """Return the two views, under the sentence and above how it was understood."""
    plan, close = answer_panels(scan, result, _PANEL)
    title = wrapped(result.query, 95, 3)
    reading = "; ".join(result.description.statements) or f"the {result.description.target}"
    caption = wrapped(reading if result.found else " ".join(["Not found.", *result.notes]), 140, 3)
    top = 2 * GUTTER + line_height(28) * len(title)
    height = top + _PANEL + 2 * GUTTER + line_height(20) * len(caption)
    page = Image.new("RGB", (2 * _PANEL + 3 * GUTTER, height), PAPER)
    page.paste(plan, (GUTTER, top))
    page.paste(close, (_PANEL + 2 * GUTTER, top))
    write(page, (GUTTER, GUTTER), title, 28)
    write(page, (GUTTER, top + _PANEL + GUTTER), caption, 20)
    return page


def answer_panels(
    scan: PreparedScan, result: Result, side: int, *, spoil: bool = True
) -> list[Image.Image]:
    """Return the plan and the close view. Without `spoil`, the plan marks only the region."""
    model, cutaway = drawable(scan)
    size, searched = (side * FINE, side * FINE), scan.frame.box_to_room(result.region)
    region = Region.over(searched.low, searched.high, scan.room)
    # Of all the chairs in a building, a picture shows those in one room.
    boxes = {match: scan.frame.box_to_room(match.box) for match in result.meant}
    meant = {m: box for m, box in boxes.items() if scan.room.contains(box.center[None], 0.2)}
    anchors = {
        a.id: a for match in result.meant[:1] for a in match.anchors if a.label not in STRUCTURE
    }
    marks: list[Mark] = [(anchor.item.box, anchor.label, ANCHOR) for anchor in anchors.values()]
    marks += [(box, f"{match.label} {match.score:.2f}", MATCH) for match, box in meant.items()]

    def plan() -> Image.Image:
        camera = Camera.above(scan.room, size)
        rgb = _faded_outside(region, render(model, camera, cutaway(camera), BACKGROUND), camera)
        return marked(rgb, camera, [(region, "region", REGION), *(marks if spoil else [])])

    def close() -> Image.Image:
        if subjects := list(meant.values()):
            context = [anchor.item.box for anchor in anchors.values()]
            camera, shown = close_view(model, cutaway, subjects, context, scan.room, size)
        else:
            radius = float(np.linalg.norm(scan.room.size)) / 2
            camera = oblique_view(scan.room.center, radius, np.radians(-65), size)
            shown = cutaway(camera)
        return marked(_outlined(render(model, camera, shown, BACKGROUND)), camera, marks)

    return in_parallel(lambda panel: panel(), [plan, close])


def drawable(scan: PreparedScan) -> _Drawable:
    """Return what to draw, and which of its elements each camera should see."""
    if scan.points is not None:
        views = Views.of(scan)
        return views.model, views.shown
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
    faded = rgb // 2 + BACKGROUND // 2
    faded[top:bottom, left:right] = rgb[top:bottom, left:right]
    return faded
