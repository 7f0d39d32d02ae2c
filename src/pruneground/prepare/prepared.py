"""A scan with everything worked out that does not depend on a sentence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pruneground.geometry.box import Box
from pruneground.geometry.frame import Frame
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """What every stage is given. Coordinates are in the room frame unless a name says otherwise.

    Attributes:
        frame: Where the room frame lies in the file.
        room: The box around the scan.
        objects: The objects in it.
        layout: The same as columns. Where another detector scored them, its labels are doubted.
        file_aabbs: For objects with points, the tight box along the file's axes.
        notes: What was guessed or left out.
        load_file_points: Returns the points in the file's frame, or None if there are only boxes.
            It is called on first use, since most answers need no points.
        objects_are_given: Whether the objects are the user's own list of boxes.
    """

    frame: Frame
    room: Box
    objects: tuple[SceneObject, ...]
    layout: Layout
    file_aabbs: Mapping[SceneObject, Box]
    notes: tuple[str, ...]
    load_file_points: Callable[[], Scan | None]
    objects_are_given: bool = False

    @cached_property
    def file_points(self) -> Scan | None:
        """The usable points, in the file's frame. An object's `rows` refer to these."""
        return self.load_file_points()

    @cached_property
    def points(self) -> Scan | None:
        """The same points in the room frame."""
        return None if self.file_points is None else self.frame.scan_to_room(self.file_points)
