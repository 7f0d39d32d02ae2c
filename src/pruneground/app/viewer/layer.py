"""One cloud on the page."""

from collections.abc import Sequence

import numpy as np
import viser
from scipy.spatial import cKDTree

from pruneground.answers.pictures.marks import MATCH
from pruneground.app.viewer.cloud import Cloud
from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box
from pruneground.geometry.layout import lengths

_TINT = 0.4  # of the match's colour, in its points


class Layer:
    """Sends only the colours when the same points stay in view, which is several times faster."""

    def __init__(self, scene: viser.SceneApi, name: str, cloud: Cloud) -> None:
        self._scene, self._name, self.cloud = scene, name, cloud
        self._handle: viser.PointCloudHandle | None = None
        self._shown: Mask = np.zeros(0, bool)
        self.xyz, self._rgb = cloud.model.xyz[:0], cloud.rgb[:0]

    def draw(self, shown: Mask, lit: Box | None, things: Sequence[Floats] = ()) -> None:
        """Show some of the points. Those outside `lit` are dimmed, and those of `things` tinted."""
        if is_new := not np.array_equal(shown, self._shown):
            self._shown, self.xyz, self._rgb = (
                shown,
                self.cloud.model.xyz[shown],
                self.cloud.rgb[shown],
            )
        rgb = self._rgb
        if lit is not None:
            rows, rgb = lit.rows_within(self.xyz, 0.02), rgb // 5 * 2 + 145
            rgb[rows] = self._rgb[rows]
        if things:
            own, reach = np.concatenate(things), self.cloud.width
            rows = Box.around(own).rows_within(self.xyz, reach)
            apart, _ = cKDTree(own, balanced_tree=False).query(
                self.xyz[rows], distance_upper_bound=reach
            )
            rows, rgb = rows[apart < reach], rgb.copy()
            rgb[rows] = self._rgb[rows] * (1 - _TINT) + np.multiply(MATCH, 1.5 * _TINT)
        if self._handle is not None and not is_new:
            self._handle.colors = rgb
            return
        self._handle = self._scene.add_point_cloud(
            self._name,
            self.xyz,
            rgb,
            point_size=self.cloud.width,
            point_shape="circle",
            precision="float32",
            point_shading="flat",
        )

    def points_along(self, origin: Floats, way: Floats) -> Floats:
        """Return the points whose discs a ray meets."""
        depths = (rays := self.xyz - origin) @ way
        is_met = lengths(rays - np.outer(depths, way)) < 0.7 * self.cloud.width
        return self.xyz[is_met & (depths > 0)]
