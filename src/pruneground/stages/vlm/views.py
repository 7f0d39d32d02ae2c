"""What a VLM is shown: the paper's nine views of a scan, and its two side views of a region."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from pruneground.base.errors import VlmError
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats, Mask, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.perception.prepared import PreparedScan
from pruneground.rendering.camera import Camera
from pruneground.rendering.cutaway import Cutaway
from pruneground.rendering.framing import edge_views, side_views
from pruneground.rendering.model import Model
from pruneground.rendering.raster import render
from pruneground.stages.vlm import BOXED_SIDE

_SIZE = (512, 512)
BACKGROUND = 200  # white would swallow white furniture
_CAMERA_HEIGHT = 2.3  # metres
_WORTH_A_NOTE = 0.002  # of the scan's elements
_KEPT: WeakKeyDictionary[Scan, dict[bool, Views]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Overview:
    """The whole scan. The four oblique views look up, left, down and right in the top view."""

    top: Image.Image
    colours: tuple[Image.Image, ...]
    depths: tuple[Image.Image, ...]


class Views:
    """Draws one scan. With `clarify`, it is brightened, cut open and seen from high enough."""

    def __init__(self, points: Scan, room: Box, clarify: bool = True) -> None:
        as_scanned = Model.of(points)
        self.model = as_scanned.brightened() if clarify else as_scanned
        self._brightened = self.model is not as_scanned
        self._cutaway = Cutaway(self.model, room) if clarify else None
        self._room = room
        self.side = BOXED_SIDE if clarify else _SIZE[0]
        self._top = Camera.above(room, (self.side, self.side), margin=0.01)
        # In a scan without walls, the paper's cameras would stand among the furniture.
        least_height = min(_CAMERA_HEIGHT, room.size[:2].max() / 2)
        self._rise = least_height - room.size[2] if clarify else 0
        self._rise *= self._rise > 0.2
        self._obliques = edge_views(room, _SIZE, self._rise)

    @staticmethod
    def of(scan: PreparedScan, clarify: bool = True) -> Views:
        """Return a scan's views, which last as long as it does."""
        if scan.points is None:
            raise VlmError(
                "a list of objects has nothing to look at; give it together with its scan"
            )
        kept = _KEPT.setdefault(scan.points, {})
        if clarify not in kept:
            kept[clarify] = Views(scan.points, scan.room, clarify)
        return kept[clarify]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was done to make the views clear."""
        notes = ["The scan is dark, so its views were brightened."] if self._brightened else []
        if self._rise:
            notes.append("The scan is low, so its oblique views were taken from higher up.")
        from_above = self.shown(self._top).mean()
        cut = {
            "the ceiling": 1 - from_above,
            "the walls in the way": from_above
            - min(self._opened(c).mean() for c in self._obliques),
        }
        if parts := [part for part, share in cut.items() if share > _WORTH_A_NOTE]:
            notes.append(f"The views leave out {' and '.join(parts)}.")
        return tuple(notes)

    @cached_property
    def overview(self) -> Overview:
        """The top view, and the four oblique views with their depth maps."""
        farthest = float(np.linalg.norm(self._room.size)) + 0.1

        def draw(camera: Camera) -> list[Image.Image]:
            view = render(self.model, camera, self._opened(camera), BACKGROUND)
            images = [Image.fromarray(view.rgb)]
            if camera.perspective:
                nearness = np.maximum(255 - view.depth * (255 / farthest), 0)
                images.append(Image.fromarray(nearness.astype(np.uint8)))
            return images

        (top,), *obliques = in_parallel(draw, [self._top, *self._obliques])
        return Overview(top, *zip(*obliques, strict=True))

    def sides(self, region: Region) -> tuple[Image.Image, ...]:
        """Return the region alone, seen along x and along y."""
        inside = region.covers(self.model.centers)
        sample = spread_sample(self.model.centers[inside & self.shown(self._top)], 500)
        content = np.vstack([sample, region.corners() * [1, 1, 0]])

        def draw(camera: Camera) -> Image.Image:
            # What stands in the middle of a region is likely the target, so it stays whole.
            shown = inside & self.shown(camera, region.center - 0.6 * camera.axes[2])
            return Image.fromarray(render(self.model, camera, shown, BACKGROUND).rgb)

        return tuple(in_parallel(draw, side_views(content, self._room, _SIZE)))

    def floor_under(self, corners: Floats) -> Box:
        """Return the flat box in the room under (2, 2) corners, given as shares of the top view."""
        return Box.around(self._top.unproject(corners * self.side, np.zeros(2)))

    def shown(self, camera: Camera, lowered_up_to: Floats | None = None) -> Mask:
        """Mark the elements of `model` that a camera should draw; see `Cutaway.shown`."""
        if self._cutaway is None:
            return np.ones(len(self.model.centers), bool)
        return self._cutaway.shown(camera, lowered_up_to)

    def _opened(self, camera: Camera) -> Mask:
        # Each camera opens up the nearer half, and the opposite one does the rest.
        return self.shown(camera, self._room.center + 0.7 * camera.axes[2])
