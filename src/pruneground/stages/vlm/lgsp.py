"""Language-Guided Spatial Pruning: a VLM sees the scan from five sides, and boxes the top view."""

import numpy as np

from pruneground.geometry.region import SMALLEST_SIDE, Region
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.pruner import BuiltinPruner
from pruneground.stages.options import SceneOptions
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import UnusableReplyError, Vlm
from pruneground.stages.vlm.pointing import Pointer
from pruneground.stages.widening import uncut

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
    """Keeps the full-height column under the VLM's box."""

    def __init__(self, vlm: Vlm, settings: SceneOptions) -> None:
        self._margin, self._safeguards = settings["vlm_margin"], settings["safeguards"]
        # Small models box the whole image when told too much.
        self._pointer = Pointer(vlm, settings, _TASK if settings["vlm_views"] else _SHORT_TASK)

    def prune(self, scan: PreparedScan, query: Query) -> Region:
        if scan.room.size[:2].max() <= SMALLEST_SIDE:
            return Region.whole(scan.room)
        try:
            box = self._pointer.box(scan, query)
        except UnusableReplyError as error:
            if not self._safeguards:
                query.note(f"The VLM {error}, so nothing was pruned.")
                return Region.whole(scan.room)
            query.note(f"The VLM {error}, so the built-in pruner was used.")
            return BuiltinPruner().prune(scan, query)
        reach = box.size * (0.5 + self._margin)
        if self._safeguards:
            return uncut(
                Region.over(box.center - reach, box.center + reach, scan.room), scan, query
            )
        # The paper grows a small box in proportion, to the least area.
        reach *= max(SMALLEST_SIDE / 2 / np.sqrt(reach[:2].prod()), 1)
        return Region.over(box.center - reach, box.center + reach, scan.room, smallest=0)
