"""The controls of the viewer, and what they do."""

import io
import json
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import viser

from pruneground.answers.pictures.marks import ANCHOR, MATCH
from pruneground.answers.result import Match, Result
from pruneground.api import load
from pruneground.app import terminal
from pruneground.app.viewer.stage import Stage
from pruneground.base.errors import one_line
from pruneground.base.output import printable, safe_name
from pruneground.formats.ply import write_ply
from pruneground.formats.reading import without_folder
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_PAUSE = 0.2  # seconds without a key, after which a sentence is answered
_MOST_BUTTONS = 12


class Panel:
    """One sentence and its answer, which every open page shares.

    With `as_typed`, a sentence is answered without waiting for Enter.
    """

    def __init__(
        self,
        server: viser.ViserServer,
        scene: Scene,
        name: str,
        options: SceneOptions,
        as_typed: bool,
    ) -> None:
        self._server, self._options, gui = server, options, server.gui
        self._lock, self._timer = threading.RLock(), threading.Timer(0, print)
        self._buttons: list[Any] = []
        self._result: Result | None = None
        self._chosen: Sequence[Match] = ()
        gui.configure_theme(
            control_layout="fixed",
            control_width="large",
            show_logo=False,
            show_share_button=False,
            brand_color=MATCH,
        )
        with gui.add_form(None, order=0) as form:
            self._sentence: Any = gui.add_text("Find", "", hint="Such as: the chair by the window")
        self._answer = gui.add_html("", order=1)
        gui.add_divider(order=3)
        self._all: Any = gui.add_checkbox("All objects", False, order=4)
        self._download = gui.add_button(
            "Download the match", icon=viser.Icon.DOWNLOAD, color="gray", order=5
        )
        self._upload = gui.add_upload_button(
            "Open another scan", icon=viser.Icon.UPLOAD, color="gray", order=6
        )
        self._show_scene(scene, name)

        form.on_submit(lambda _: self._ask())
        if as_typed:
            self._sentence.on_update(lambda _: self._ask_soon())
        self._all.on_update(lambda _: self._show_all())
        self._download.on_click(lambda event: self._send(event.client))
        self._upload.on_upload(lambda _: self._open(self._upload.value))

    def _show_scene(self, scene: Scene, name: str) -> None:
        self._stage, self._scene, self._name = Stage(self._server, scene), scene, name
        self._all.value, self._result = self._stage.all_objects.visible, None
        self._sentence.value = ""
        self._invite()

    def _show_all(self) -> None:
        self._stage.all_objects.visible = self._all.value

    def _invite(self) -> None:
        self._tell(self._name, "Type which object you mean.", *self._scene.building.notes)

    def _ask_soon(self) -> None:
        self._timer.cancel()
        self._timer = threading.Timer(_PAUSE, self._ask)
        self._timer.start()

    def _ask(self) -> None:
        with self._reporting():
            sentence, last = self._sentence.value.strip(), self._result
            if sentence and (last is None or last.query != sentence):
                self._result = result = self._scene.ground(sentence)
                self._choose(result, result.meant)
            elif not sentence and last is not None:
                self._result = None
                self._stage.clear()
                self._invite()

    def _choose(self, result: Result, chosen: Sequence[Match]) -> None:
        with self._reporting():
            ignored = [f"Ignored: {' '.join(result.ignored)}"] * bool(result.ignored)
            notes = (*ignored, *result.notes)
            if not chosen:
                self._tell("Not found", f"“{result.query}”", *notes)
            elif len(chosen) > 1:
                self._tell(f"{len(chosen)} matches", f"“{result.query}”", *notes)
            else:
                center, size = terminal.placed(chosen[0].aabb, result.frame)
                lines = (f"“{result.query}”", f"Centre {center}", f"Size {size}", *notes)
                self._tell(_title(chosen[0]), *lines)
            self._chosen, self._download.disabled = chosen, not chosen
            self._add_buttons(result, chosen)
            self._stage.show(result, chosen)

    def _add_buttons(self, result: Result, chosen: Sequence[Match]) -> None:
        def looking_at(matches: Sequence[Match]) -> Callable[[], None]:
            return partial(self._stage.look_at, result, matches)

        ranked = [m for n, m in enumerate(result.matches) if n == 0 or m.score >= 0.01]
        self._add_group(
            "Matches" if result.found else "Nearest misses",
            [
                (
                    f"{n}. {_title(m)}",
                    MATCH if m in chosen else "gray",
                    partial(self._choose, result, [m]),
                )
                for n, m in enumerate(ranked, 1)
            ],
        )
        if chosen:
            anchors, statements = chosen[0].anchors, result.description.statements
            self._add_group("Anchors", [(a.label, ANCHOR, looking_at([a])) for a in anchors])
            about = [
                [chosen[0], *([a for a in anchors if a.label in s] or anchors)] for s in statements
            ]
            self._add_group(
                "Statements",
                [(s, "gray", looking_at(own)) for s, own in zip(statements, about, strict=True)],
            )

    def _add_group(self, title: str, buttons: list[tuple[str, Any, Callable[[], None]]]) -> None:
        if not buttons:
            return
        gui = self._server.gui
        with gui.add_folder(title, order=2 + len(self._buttons) / 10) as folder:
            for label, colour, action in buttons[:_MOST_BUTTONS]:
                button = gui.add_button(printable(label)[:80], color=colour)
                button.on_click(partial(lambda action, _: action(), action))
        self._buttons.append(folder)

    def _tell(self, title: str, *lines: str) -> None:
        """Replace the answer. Users' text stays text."""
        while self._buttons:
            self._buttons.pop().remove()
        self._download.disabled = True
        body = "".join(f'<div style="opacity:.75">{escape(printable(n))}</div>' for n in lines)
        self._answer.content = (
            '<div id="answer" style="padding:0 .75em .6em;font-size:.85em;overflow-wrap:anywhere">'
            f'<b style="font-size:1.3em">{escape(printable(title))}</b>{body}</div>'
        )

    def _send(self, client: viser.ClientHandle | None) -> None:
        """Send the points of the chosen matches, or their boxes if the scene has no points."""
        with self._reporting():
            if client is None or not self._chosen:
                return
            name, content = safe_name(self._chosen[0].label), io.BytesIO()
            if self._scene.prepared.file_points is None:
                content.write(json.dumps([match.to_dict() for match in self._chosen]).encode())
                name += ".json"
            else:
                write_ply(self._scene.points_of(*self._chosen), content)
                name += ".ply"
            client.send_file_download(name, content.getvalue(), save_immediately=True)

    def _open(self, file: viser.UploadedFile) -> None:
        with self._reporting(), tempfile.TemporaryDirectory() as folder:
            self._tell(f"Opening {file.name}…")
            (path := Path(folder, safe_name(file.name))).write_bytes(file.content)
            with without_folder(path.parent):
                self._show_scene(load(path, **self._options | {"viewpoint": None}), file.name)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Do one thing at a time, and show on the page what goes wrong."""
        with self._lock:
            try:
                yield
            except Exception as error:
                self._result = None
                self._tell("That did not work", one_line(error))


def _title(match: Match) -> str:
    return f"{match.label} ({match.score:.0%})"
