"""What the viewer's controls do."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import viser

from pruneground.answers.pictures.marks import ANCHOR, DESTINATION, MATCH
from pruneground.answers.result import Match, Result
from pruneground.app.viewer import wording
from pruneground.app.viewer.cameras import Cameras
from pruneground.app.viewer.controls import AS_OPENED, Controls
from pruneground.app.viewer.conversation import Conversation
from pruneground.app.viewer.files import Source, file_of, uploaded
from pruneground.app.viewer.sheet import Button
from pruneground.app.viewer.stage import Stage
from pruneground.app.viewer.statements import statements_about
from pruneground.base.errors import one_line
from pruneground.base.models import Models
from pruneground.base.output import safe_name
from pruneground.language.parser import Parser
from pruneground.perception.live.live_map import SUFFIX
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions

_PAUSE = 0.2  # seconds without a key, after which a sentence is answered
_LEAST_SCORE = 0.01  # of an alternative that is offered
_INVITATION = "Type which object you mean, or click one. Click the floor to say where you stand."
_UNSAVED = "To keep your corrections, save the scan as a map."


class Panel:
    """One sentence and its answer, which every open page shares.

    With `as_typed`, a sentence is answered without waiting for Enter.
    """

    def __init__(
        self, server: viser.ViserServer, source: Source, options: SceneOptions, as_typed: bool
    ) -> None:
        self._server, self._options, self._as_typed = server, options, as_typed
        self._lock, self._timer = threading.RLock(), threading.Timer(0, print)
        self._cameras, self._controls = Cameras(server), (controls := Controls(server.gui))
        self._kinds = Parser.of(Models.at(options.get("models"))).kinds
        self._result: Result | None = None
        self._chosen: Sequence[Match] = ()
        self._is_saved = True
        self._open(source)

        def on(register: Callable[..., Any], action: Callable[[Any], None]) -> None:
            # Setting a value here calls back too, but with no page.
            register(lambda event: self._do(partial(action, event)) if event.client else None)

        on(controls.asking.on_submit, lambda _: self._ask())
        controls.sentence.on_update(lambda event: self._ask_soon() if event.client else None)
        on(
            controls.renaming.on_submit,
            lambda _: self._rename(self._chosen[0], controls.name.value),
        )
        on(controls.remove.on_click, lambda _: self._remove(self._chosen[0]))
        on(controls.download.on_click, self._download)
        on(controls.leave.on_click, lambda _: self.stand_at(None))
        on(controls.all_objects.on_update, lambda _: self._show_all())
        on(controls.save.on_click, lambda event: self._save(event.client))
        on(controls.upload.on_upload, self._upload)
        for choice in (controls.up, controls.unit):
            on(choice.on_update, lambda event: self._open(self._source, event.client))
        on(server.scene.on_click(), self._click)

    def stand_at(self, viewpoint: Sequence[float] | None) -> None:
        """Mark the speaker's place, given in the file's frame, and answer from there."""
        if viewpoint is not None:
            self._scene.building.position_of(viewpoint)
        self._viewpoint, self._controls.leave.visible = viewpoint, viewpoint is not None
        self._stage.show_speaker(viewpoint)
        if self._result and wording.speaks_of_the_speaker(self._result):
            self._ask()

    def _do(self, action: Callable[[], None]) -> None:
        """Do one thing at a time, and show on the page what goes wrong."""
        with self._lock:
            try:
                action()
            except Exception as error:
                self._tell("That did not work", wording.without_flags(one_line(error)))
                self._stage.show([])

    def _open(self, source: Source, client: viser.ClientHandle | None = None) -> None:
        self._tell(f"Opening {source.name}…")
        scene = source.opened(self._controls.frame)
        if client and not self._is_saved:
            self._save(client)
        self._stage = Stage(self._server, self._cameras, scene)
        self._scene: Scene = scene
        self._source, self._conversation = source, Conversation()
        self._controls.all_objects.value = self._stage.all_objects.visible
        self._controls.up.visible = self._controls.unit.visible = not scene.is_live
        self._controls.sentence.value = ""
        self.stand_at(None)
        self._invite()

    def _upload(self, event: viser.GuiEvent[viser.GuiUploadButtonHandle]) -> None:
        file = event.target.value
        self._controls.up.value = self._controls.unit.value = AS_OPENED
        self._open(uploaded(file.name, file.content, self._options), event.client)

    def _invite(self) -> None:
        notes = map(wording.without_flags, self._scene.building.notes)
        self._tell(self._source.name, _INVITATION, *notes)

    def _tell(self, title: str, *lines: str, chosen: Sequence[Match] = ()) -> None:
        """Replace the answer. The buttons below it act on the `chosen` matches."""
        controls, self._chosen, self._result = self._controls, chosen, None
        controls.sheet.tell(title, *lines, *[_UNSAVED] * (not self._is_saved))
        controls.download.visible = bool(chosen)
        controls.renaming.visible = len(chosen) == 1 and chosen[0].item in chosen[0].scan.objects
        controls.name.value = chosen[0].label if chosen else ""

    def _ask_soon(self) -> None:
        def ask() -> None:
            sentence = self._controls.sentence.value.strip()
            is_new = self._result is None or self._result.query != sentence
            if not sentence or (self._as_typed and is_new):
                self._ask()

        self._timer.cancel()
        self._timer = threading.Timer(_PAUSE, self._do, [ask])
        self._timer.start()

    def _ask(self) -> None:
        if not (sentence := self._controls.sentence.value.strip()):
            self._stage.clear()
            self._invite()
            return
        earlier = self._conversation.before(sentence)
        result = self._scene.ground(sentence, viewpoint=self._viewpoint, after=earlier)
        self._choose(result, result.meant)

    def _choose(self, result: Result, chosen: Sequence[Match]) -> None:
        self._tell(wording.heading(result, chosen), *wording.details(result, chosen), chosen=chosen)
        self._result, anchors = result, chosen[0].anchors if len(chosen) == 1 else ()
        self._conversation.note(result, chosen)
        self._add_buttons(result, chosen)
        self._stage.show(chosen, anchors, result)
        if framed := [*chosen, *(result.destination.meant if result.destination else ())]:
            as_the_speaker = wording.speaks_of_the_speaker(result)
            self._stage.look_at([*dict.fromkeys(framed)], as_the_speaker=as_the_speaker)

    def _add_buttons(self, result: Result, chosen: Sequence[Match]) -> None:
        def marking(others: Sequence[Match]) -> Callable[[], None]:
            def mark() -> None:
                self._stage.show(chosen, others)
                self._stage.look_at([*chosen, *others])

            return partial(self._do, mark)

        sheet, destination = self._controls.sheet, result.destination
        offered = [
            own for own in result.matches if own in result.meant or own.score >= _LEAST_SCORE
        ]
        buttons = [
            Button(
                wording.scored(f"{number}. {own.label}", own),
                partial(self._do, partial(self._choose, result, [own])),
                MATCH if own in chosen and result.found else None,
            )
            for number, own in enumerate(offered, 1)
        ]
        sheet.add_group("Matches" if result.found else "Nearest misses", buttons)
        places = destination.meant if destination else ()
        sheet.add_group(
            "Destination",
            [
                Button(own.label, partial(self._do, partial(self._select, own)), DESTINATION)
                for own in places
            ],
        )
        if len(chosen) == 1 and result.found:
            anchors, about = chosen[0].anchors, statements_about(result, chosen[0], self._kinds)
            sheet.add_group("Anchors", [Button(a.label, marking([a]), ANCHOR) for a in anchors])
            sheet.add_group("Statements", [Button(s, marking(own)) for s, own in about.items()])

    def _click(self, event: viser.SceneClickEvent) -> None:
        met = self._stage.clicked(np.array(event.ray_origin), np.array(event.ray_direction))
        if isinstance(met, Match):
            self._select(met)
        elif met:
            self.stand_at(met)

    def _select(self, match: Match) -> None:
        self._tell(match.label, *wording.placing(match), chosen=[match])
        self._stage.show([match])

    def _rename(self, match: Match, label: str) -> None:
        self._scene.rename(match.id, label)
        self._note_correction()
        self._select(next(own for own in self._scene.objects if own.id == match.id))

    def _remove(self, match: Match) -> None:
        self._scene.forget(match.id)
        self._note_correction()
        self._tell(f"Removed: {match.label}")
        self._stage.show([])
        back = Button("Bring it back", partial(self._do, partial(self._rename, match, match.label)))
        self._controls.sheet.add_group("A mistake?", [back])

    def _note_correction(self) -> None:
        self._is_saved, self._conversation = False, Conversation()
        self._stage.draw_all_objects()

    def _show_all(self) -> None:
        self._stage.all_objects.visible = self._controls.all_objects.value

    def _download(self, event: Any) -> None:
        event.client.send_file_download(*file_of(self._scene, self._chosen), save_immediately=True)

    def _save(self, client: viser.ClientHandle) -> None:
        name = safe_name(Path(self._source.name).stem) + SUFFIX
        client.send_file_download(name, self._scene.saved(), save_immediately=True)
        self._is_saved = True
        self._tell(f"Saved as {name}", "It is among your browser's downloads.")
