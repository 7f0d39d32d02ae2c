"""A plan of each room, with its objects labelled."""

from collections.abc import Sequence
from math import ceil, sqrt

from PIL import Image

from pruneground.answers.pictures.answer import BACKGROUND, drawable
from pruneground.answers.pictures.marks import FINE, GUTTER, PAPER, line_height, marked, write
from pruneground.answers.result import Match
from pruneground.base.errors import InputError
from pruneground.geometry.objects import STRUCTURE
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.rendering.camera import Camera
from pruneground.rendering.raster import render

_PANEL, _MOST_ROOMS = 1100, 36
_COLOURS = (
    (0, 130, 70),
    (200, 90, 0),
    (30, 100, 220),
    (160, 50, 170),
    (190, 40, 60),
    (0, 120, 140),
)


def draw_plan(building: Building, matches: Sequence[Match]) -> Image.Image:
    """Return the rooms side by side. Objects of one kind share a colour."""
    if len(rooms := building.rooms) > _MOST_ROOMS:
        raise InputError(f"a plan shows at most {_MOST_ROOMS} rooms, and the scan has {len(rooms)}")
    columns, title = ceil(sqrt(len(rooms))), line_height(28) * (len(rooms) > 1)
    width, height = _PANEL + GUTTER, _PANEL + GUTTER + title
    size = (columns * width + GUTTER, ceil(len(rooms) / columns) * height + GUTTER)
    page, shown = Image.new("RGB", size, PAPER), {match.id for match in matches}
    for place, room in enumerate(rooms):
        x, y = GUTTER + place % columns * width, GUTTER + place // columns * height
        write(page, (x, y), [f"Room {room.number}"] * bool(title), 28)
        page.paste(_panel(room, shown), (x, y + title))
    return page


def _panel(room: PreparedScan, shown: set[int | str]) -> Image.Image:
    things = [item for item in room.objects if item.id in shown and item.label not in STRUCTURE]
    kinds = [*dict.fromkeys(item.label for item in things)]
    marks = [
        (item.box, f"{item.id} {item.label}", _COLOURS[kinds.index(item.label) % len(_COLOURS)])
        for item in things
    ]
    (model, cutaway), camera = drawable(room), Camera.above(room.room, (_PANEL * FINE,) * 2)
    return marked(render(model, camera, cutaway(camera), BACKGROUND).rgb, camera, marks)
