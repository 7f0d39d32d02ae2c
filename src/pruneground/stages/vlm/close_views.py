"""Show one object as a person in the room would see it."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageFilter

from pruneground.geometry.arrays import Floats, bounds, spread_sample
from pruneground.geometry.objects import SceneObject
from pruneground.perception.prepared import PreparedScan
from pruneground.perception.sight.crops import clearest
from pruneground.rendering.camera import Camera
from pruneground.rendering.framing import inward
from pruneground.rendering.raster import render
from pruneground.rendering.sightlines import Sightlines
from pruneground.rendering.textured import TexturedMesh
from pruneground.stages.vlm.views import BACKGROUND, Views

_CLEAR = 0.6  # the share of an object in sight, below which what hides it is left out
_SOFTNESS = 0.35  # of a disc's radius
_VIEWS_KEPT = 48
_KEPT: WeakKeyDictionary[Views, CloseViews] = WeakKeyDictionary()


class CloseView(NamedTuple):
    """A picture with the object's corners in it. A photograph has no camera or depth."""

    image: Image.Image
    corners: Floats
    camera: Camera | None = None
    depth: Floats | None = None


class CloseViews:
    """Uses a photograph, else the textures, else the points. It keeps the latest views."""

    def __init__(self, scan: PreparedScan, views: Views) -> None:
        points = scan.file_points
        assert points is not None
        self._points, self._room, self._frame, model = points, scan.room, scan.frame, views.model
        self._model, self._open = model, views.shown(Camera.above(scan.room, (1, 1)))
        self._sightlines = Sightlines(spread_sample(model.centers[self._open], 10**5), scan.room)
        self._mesh = TexturedMesh(points, scan.frame) if points.has_textures else None
        if self._mesh:
            self._model = self._mesh.model
            self._open = np.ones(len(self._model.centers), bool)
        radii = self._model.radii
        self._disc = float(np.median(radii[::50])) if len(radii) else 0
        self.view = lru_cache(_VIEWS_KEPT)(self._view)

    @staticmethod
    def of(scan: PreparedScan) -> CloseViews:
        if (views := Views.of(scan)) not in _KEPT:
            _KEPT[views] = CloseViews(scan, views)
        return _KEPT[views]

    def _view(self, item: SceneObject, side: int) -> CloseView:
        points, box, centers = self._points, item.box, self._model.centers
        if item.rows is None:
            own = np.vstack([box.center, centers[box.rows_within(centers, 0)]])
        else:
            own = self._frame.to_room(points.xyz[spread_sample(item.rows, 500)])
        if best := clearest(points.photographs, self._frame.to_file(own)):
            return _photographed(*best, side)
        front = 0 if item.facing is None else 0.5 * item.facing
        camera, seen = self._sightlines.camera(box, own, inward(box, self._room) / 2 + front, side)
        shown = self._open
        if seen < _CLEAR:
            ahead = camera.axes[2].astype(np.float32)
            is_nearer = centers @ ahead < (box.corners() @ ahead).min() - 0.05
            shown = shown & ~(is_nearer & (centers[:, 2] > max(box.low[2], 0.1)))
        draw = self._mesh.render if self._mesh else partial(render, self._model)
        view = draw(camera, shown, BACKGROUND)
        outline = box.corners() if item.rows is None else own
        corners = np.array(bounds(camera.project(outline)))
        image = Image.fromarray(view.rgb)
        if self._disc:  # the edges between large discs would pass for a pattern
            pixels = self._disc * camera.scale / np.linalg.norm(camera.position - box.center)
            image = image.filter(ImageFilter.BoxBlur(_SOFTNESS * float(pixels)))
        return CloseView(image, corners, camera, view.depth)


def _photographed(rgb: np.ndarray, low: Floats, high: Floats, side: int) -> CloseView:
    """Cut out a square with some of the surroundings."""
    cut = float(np.clip(2.4 * (high - low).max(), 120, max(rgb.shape)))
    start = (low + high - cut) / 2
    piece = Image.fromarray(rgb).crop((*start.tolist(), *(start + cut).tolist()))
    return CloseView(piece.resize((side, side)), (np.array([low, high]) - start) * side / cut)
