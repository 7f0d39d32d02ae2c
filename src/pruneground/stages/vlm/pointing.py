"""Show a VLM the whole room, and have it box a part of the top view."""

from weakref import WeakKeyDictionary

from pruneground.geometry.box import Box, shared_volume
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.options import SceneOptions, obliques
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import Prefix, UnusableReplyError, Vlm, question_about
from pruneground.stages.vlm.boxes import THOUSANDTHS, convention_of
from pruneground.stages.vlm.views import Views

_EDGES = ("bottom", "right", "top", "left")
_WHOLE = 0.95  # of the scan's floor area

_PLAN = """\
Image 1 is a plan of a room, seen from straight above. It is {side} pixels square, and the grey \
border is not part of the room. The room measures {x:.1f} m from left to right and {y:.1f} m from \
top to bottom, and is {z:.1f} m high.
"""


class Pointer:
    """Asks for the box that a `task` describes."""

    def __init__(self, vlm: Vlm, settings: SceneOptions, task: str) -> None:
        self._vlm, self._settings, self._task = vlm, settings, task
        known = convention_of(vlm.name, settings["vlm_boxes"])
        self._convention, self._guessed = known or THOUSANDTHS, known is None
        self._prefixes: WeakKeyDictionary[Views, Prefix] = WeakKeyDictionary()

    def box(self, scan: PreparedScan, query: Query) -> Box:
        """Return a flat box in the room frame."""
        views, room = Views.of(scan, self._settings["safeguards"]), scan.room
        query.note(*views.notes)
        if views not in self._prefixes:
            self._prefixes[views] = self._prefix(views, room)
        question = question_about(query.text)
        reply = self._vlm.ask(self._convention.request(self._prefixes[views], question))
        box = views.floor_under(self._convention.read(reply, views.side))
        shared = shared_volume(box.low[:2], box.high[:2], room.low[:2], room.high[:2])
        if shared == 0:
            raise UnusableReplyError("gave a box outside the room")
        if shared > _WHOLE * room.size[:2].prod() and self._settings["safeguards"]:
            raise UnusableReplyError("boxed the whole room")
        if self._guessed:
            query.note("This VLM is taken to count from 0 to 1000; check-vlm tells if it does.")
        return box

    def _prefix(self, views: Views, room: Box) -> Prefix:
        overview, (x, y, z) = views.overview, room.size
        # The top view comes first: some servers get boxes on later images wrong.
        images, lines = [overview.top], [_PLAN.format(side=views.side, x=x, y=y, z=z)]
        for view in obliques(self._settings):
            images.append(overview.colours[view])
            lines.append(
                f"Image {len(images)} is taken from high up at the middle of the plan's"
                f" {_EDGES[view]} edge, looking towards its {_EDGES[view - 2]} edge.\n"
            )
            if self._settings["vlm_depth"]:
                images.append(overview.depths[view])
                lines.append(f"Image {len(images)} is its depth map, where nearer is brighter.\n")
        return Prefix("".join([*lines, self._task, self._convention.wording]), tuple(images))
