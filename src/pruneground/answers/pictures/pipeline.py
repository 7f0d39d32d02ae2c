"""The three stages on one page: the views and the region, the rewrite, and the answer."""

from PIL import Image, ImageOps

from pruneground.answers.pictures.answer import answer_panels
from pruneground.answers.pictures.marks import GUTTER, PAPER, line_height, wrapped, write
from pruneground.answers.result import Result
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.options import SceneOptions, obliques
from pruneground.stages.vlm.views import Views

_SMALL, _GAP = 256, 8  # pixels
_LARGE = 2 * _SMALL + _GAP
_WIDTH = 4 * _LARGE + 3 * _GAP
_HEADING = 44
_FRAME = (205, 208, 214)


def draw_pipeline(scan: PreparedScan, result: Result, settings: SceneOptions) -> Image.Image:
    """Return the page. Views that the settings hold back from the VLM are left off it."""
    views = Views.of(scan, settings["safeguards"])
    plan, close = answer_panels(scan, result, _LARGE, spoil=False)
    title = wrapped(result.query, 125, 3)
    notes = [line for note in result.notes for line in wrapped(note, 200, 2)]
    first = 2 * GUTTER + line_height(32) * len(title) + _HEADING
    second = first + _LARGE + GUTTER + _HEADING
    foot = second + _LARGE + GUTTER
    page = Image.new(
        "RGB", (_WIDTH + 2 * GUTTER, foot + line_height(20) * len(notes) + GUTTER), PAPER
    )

    def left(column: float) -> int:
        return GUTTER + int(column * (_LARGE + _GAP))

    def place(image: Image.Image, column: float, top: int, side: int = _LARGE) -> None:
        inner = image.convert("RGB").resize((side - 2, side - 2), Image.Resampling.LANCZOS)
        page.paste(ImageOps.expand(inner, 1, _FRAME), (left(column), top))

    for heading, column, top in (
        ("1. Prune: the top view", 0, first),
        (
            "Oblique views" + " and their depth" * settings["vlm_depth"]
            if obliques(settings)
            else "",
            1,
            first,
        ),
        ("The region", 3, first),
        (
            "2. Reformulate: side views" if settings["vlm_rewrite"] != "text" else "2. Reformulate",
            0,
            second,
        ),
        ("The rewrite", 2, second),
        ("3. Ground: the answer" if result.found else "3. Ground: not found", 3, second),
    ):
        write(page, (left(column), top - _HEADING + 8), [heading], 26)
    write(page, (GUTTER, GUTTER), title, 32)
    place(views.overview.top, 0, first)
    for number, view in enumerate(obliques(settings)):
        place(views.overview.colours[view], 1 + number / 2, first, _SMALL)
        if settings["vlm_depth"]:
            place(views.overview.depths[view], 1 + number / 2, first + _SMALL + _GAP, _SMALL)
    place(plan, 3, first)
    if settings["vlm_rewrite"] != "text":
        for column, side in enumerate(views.sides(scan.frame.box_to_room(result.region))):
            place(side, column, second)
    write(page, (left(2), second), _rewrite(result)[: _LARGE // line_height(21)], 21)
    place(close, 3, second)
    write(page, (GUTTER, foot), notes, 20)
    return page


def _rewrite(result: Result) -> list[str]:
    description = result.description
    paragraphs = [
        f"Target: {description.target}",
        f"Attributes: {', '.join(description.attributes) or 'none'}",
        f"Anchors: {', '.join(description.anchors) or 'none'}",
        " ",
        *(f"- {statement}" for statement in description.statements),
    ]
    return [line for paragraph in paragraphs for line in wrapped(paragraph, 46, 3) or [""]]
