"""One cloud on the page."""

import numpy as np
import viser

from pruneground.answers.pictures.cloud import Cloud
from pruneground.geometry.arrays import Mask
from pruneground.geometry.box import Box


class Layer:
    """Sends only the colours when the same points stay in view, which is several times faster."""

    def __init__(self, scene: viser.SceneApi, name: str, cloud: Cloud) -> None:
        self._scene, self._name, self.cloud = scene, name, cloud
        self._handle: viser.PointCloudHandle | None = None
        self.shown: Mask = np.zeros(0, bool)

    def draw(self, shown: Mask, lit: Box | None) -> None:
        """Show some of the points. If a box is `lit`, those outside it are dimmed."""
        xyz, rgb = self.cloud.model.xyz[shown], self.cloud.rgb[shown]
        if lit is not None:
            rows, bright = lit.rows_within(xyz, 0.02), rgb
            rgb = bright // 5 * 2 + 145
            rgb[rows] = bright[rows]
        if self._handle is not None and np.array_equal(shown, self.shown):
            self._handle.colors = rgb
            return
        self.shown = shown
        self._handle = self._scene.add_point_cloud(
            self._name,
            xyz,
            rgb,
            point_size=self.cloud.width,
            point_shape="circle",
            precision="float32",
            point_shading="flat",
        )
