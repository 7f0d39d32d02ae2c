"""The interface of anything that finds objects."""

from collections.abc import Sequence
from typing import Protocol

from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan


class Detector(Protocol):
    """Finds the objects in a scan."""

    def detect(self, scan: Scan) -> Sequence[SceneObject]:
        """Return the objects of a scan in the room frame, with their boxes in that frame."""
        ...
