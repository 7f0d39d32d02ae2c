"""Language-Guided Spatial Pruning: a VLM sees the scan from five sides, and boxes the top view."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from pruneground.geometry.box import Box, shared_volume
from pruneground.geometry.region import SMALLEST_SIDE, Region
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.pruner import BuiltinPruner
from pruneground.stages.options import SceneOptions, obliques
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import BOXED_SIDE, Prefix, UnusableReplyError, Vlm, question_about
from pruneground.stages.vlm.boxes import THOUSANDTHS, convention_of
from pruneground.stages.vlm.views import Views
from pruneground.stages.widening import uncut

_EDGES = ("bottom", "right", "top", "left")
_WHOLE = 0.95  # of the scan's floor area

_PLAN = """\
Image 1 is a plan of a room, seen from straight above. It is {side} pixels square, and the grey \
border is not part of the room. The room measures {x:.1f} m from left to right and {y:.1f} m from \
top to bottom, and is {z:.1f} m high.
"""
_SHORT_TASK = """\
A description of one object follows the image. Box that object in the image.
"""
_TASK = """\
A description of one object, the target, follows the images. Mark the part of image 1 where it is.
First work out what the target is, and which other objects the description uses as landmarks.
Then look through all the images for everything that could be the target.
Then draw one box on image 1:
- It holds every object that could be the target, and is otherwise as small as it can be.
- It holds a landmark only if that landmark is close to one of those objects.
- It stays inside the room, and leaves out empty floor and places where the target cannot be.
- When in doubt make it a little larger, but never the whole room.
"""


class VlmPruner:
    """Keeps the full-height column under the VLM's box. A bad reply goes to the built-in pruner."""

    def __init__(self, vlm: Vlm, settings: SceneOptions) -> None:
        self._vlm, self._settings, self._safeguards = vlm, settings, settings["safeguards"]
        known = convention_of(vlm.name, settings["vlm_boxes"])
        self._convention, self._guessed = known or THOUSANDTHS, known is None
        self._prefixes: WeakKeyDictionary[Views, Prefix] = WeakKeyDictionary()

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        if scan.room.size[:2].max() <= SMALLEST_SIDE:
            return Region.whole(scan.room)
        views = Views.of(scan, self._safeguards)
        query.note(*views.notes)
        try:
            box = self._ask(views, scan.room, query)
        except UnusableReplyError as error:
            query.note(f"The VLM {error}, so the built-in pruner was used.")
            return BuiltinPruner().prune(scan, query)
        if self._guessed:
            query.note("This VLM is taken to count from 0 to 1000; check-vlm tells if it does.")
        margin = box.size * self._settings["vlm_margin"]
        region = Region.over(box.low - margin, box.high + margin, scan.room)
        return uncut(region, scan, query) if self._safeguards else region

    def _ask(self, views: Views, room: Box, query: Query) -> Box:
        if views not in self._prefixes:
            self._prefixes[views] = self._prefix(views, room)
        question = question_about(query.text)
        reply = self._vlm.ask(self._convention.request(self._prefixes[views], question))
        box = views.floor_under(self._convention.read(reply))
        shared = shared_volume(box.low[:2], box.high[:2], room.low[:2], room.high[:2])
        if shared == 0:
            raise UnusableReplyError("gave a box outside the room")
        if shared > _WHOLE * room.size[:2].prod():
            raise UnusableReplyError("boxed the whole room")
        return box

    def _prefix(self, views: Views, room: Box) -> Prefix:
        overview, (x, y, z) = views.overview, room.size
        # The top view comes first: some servers get boxes on later images wrong.
        images, lines = [overview.top], [_PLAN.format(side=BOXED_SIDE, x=x, y=y, z=z)]
        for view in obliques(self._settings):
            images.append(overview.colours[view])
            lines.append(
                f"Image {len(images)} is taken from high up at the middle of the plan's"
                f" {_EDGES[view]} edge, looking towards its {_EDGES[view - 2]} edge.\n"
            )
            if self._settings["vlm_depth"]:
                images.append(overview.depths[view])
                lines.append(f"Image {len(images)} is its depth map, where nearer is brighter.\n")
        # Small models box the whole image when told too much.
        task = _TASK if self._settings["vlm_views"] else _SHORT_TASK
        return Prefix("".join([*lines, task, self._convention.wording]), tuple(images))
