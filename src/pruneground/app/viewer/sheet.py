"""The part of the panel that shows an answer: some text, and groups of buttons."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any, NamedTuple

import viser

from pruneground.answers.pictures.marks import Colour
from pruneground.base.output import printable

_MOST_BUTTONS = 12
# On a phone, viser lays its panel over the middle of the scene. This puts it below.
_NARROW_WINDOW = """<style>@media (max-width: 36em) {
  div:has(> div > canvas[data-engine]) { height: 48vh !important }
  .mantine-Paper-root[style*="fixed"]:has(#answer) { height: 52%; width: 100% !important }
  .mantine-Paper-root[style*="fixed"] [style*="width: 20em"] { width: 100vw !important }
}</style>"""


class Button(NamedTuple):
    label: str
    action: Callable[[], None]
    colour: Colour | None = None


class Sheet:
    """Takes the places from 1 to 3 in the panel's order."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self._gui, self._groups = gui, list[Any]()
        self._text = gui.add_html("", order=1)

    def tell(self, title: str, *lines: str) -> None:
        """Replace everything. Users' text stays text."""
        while self._groups:
            self._groups.pop().remove()
        body = "".join(f'<div style="opacity:.75">{escape(printable(n))}</div>' for n in lines)
        self._text.content = (
            '<div id="answer" style="padding:0 .75em .6em;font-size:.85em;overflow-wrap:anywhere">'
            f'<b style="font-size:1.3em">{escape(printable(title))}</b>{body}</div>{_NARROW_WINDOW}'
        )

    def add_group(self, title: str, buttons: Sequence[Button]) -> None:
        if not buttons:
            return
        with self._gui.add_folder(title, order=2 + len(self._groups) / 10) as folder:
            for own in buttons[:_MOST_BUTTONS]:
                button = self._gui.add_button(printable(own.label)[:80], color=own.colour or "gray")
                button.on_click(lambda _, action=own.action: action())  # type: ignore[misc]
        self._groups.append(folder)
