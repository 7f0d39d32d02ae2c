"""Where to put cameras: the paper's places, and those that show an object well."""

from collections.abc import Callable, Sequence

import numpy as np

from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats, Mask
from pruneground.geometry.box import Box
from pruneground.rendering.camera import Camera
from pruneground.rendering.model import Model
from pruneground.rendering.raster import render

FIELD_OF_VIEW = 45  # degrees
_CLOSEST = 1.0  # metres around a small object that stay in view
_ELEVATION = np.radians(35)
_TRIAL_SIZE = (48, 48)
_SIDE_ELEVATION = np.radians(30)


def edge_views(room: Box, size: tuple[int, int], rise: float = 0) -> list[Camera]:
    """Return a camera at the middle of each top edge, aimed at the middle of the opposite face.

    They look along +y, -x, -y and +x, and stand `rise` metres above the edge.
    """
    half = np.maximum(room.size / 2, 0.05)
    ways = np.array([[0, 1, 0], [-1, 0, 0], [0, -1, 0], [1, 0, 0]]) * half
    eye = room.center + np.array([0, 0, half[2] + rise])
    return [Camera.looking_at(eye - way, room.center + way, size) for way in ways]


def side_views(points: Floats, room: Box, size: tuple[int, int]) -> list[Camera]:
    """Return raised cameras that just hold the points, along x and y, on the room centre's side."""
    cameras, box = [], Box.around(points)
    for axis in np.eye(3)[:2]:
        side = axis if (room.center - box.center) @ axis > 0 else -axis
        back = side * np.cos(_SIDE_ELEVATION) + [0, 0, np.sin(_SIDE_ELEVATION)]
        seen = Camera.looking_at(box.center, box.center - back, size).to_view(points)
        # At 90 degrees, a point is in view when it is as far ahead as it is off to the side.
        distance = (np.abs(seen[:, :2]).max(axis=1) - seen[:, 2]).max() + 0.1
        cameras.append(Camera.looking_at(box.center + back * distance, box.center, size))
    return cameras


def oblique_view(
    center: Floats,
    radius: float,
    angle: float,
    size: tuple[int, int],
    elevation: float = _ELEVATION,
) -> Camera:
    """Return a camera that looks down on a sphere from this compass angle, and just holds it."""
    level = np.cos(elevation)
    direction = np.array([np.cos(angle) * level, np.sin(angle) * level, np.sin(elevation)])
    distance = max(radius, _CLOSEST) / np.sin(np.radians(FIELD_OF_VIEW / 2))
    return Camera.looking_at(center + direction * distance, center, size, FIELD_OF_VIEW)


def inward(box: Box, room: Box) -> Floats:
    """Return the x and y towards the middle of the room, shorter for a box that is near it."""
    offset = (room.center - box.center)[:2]
    return offset / (np.linalg.norm(offset) + 0.5)


def favour(angle: float, preferred: Floats) -> float:
    """Return a weight for a camera at this compass angle, highest on the `preferred` side."""
    return float(np.exp(preferred @ [np.cos(angle), np.sin(angle)]))


def clarity(model: Model, camera: Camera, own: Mask, shown: Mask) -> int:
    """Return one more than the pixels of the `own` elements that the `shown` ones leave in view."""
    alone = render(model, camera, own).depth
    return int((np.isfinite(alone) & (render(model, camera, shown).depth >= alone)).sum()) + 1


def close_view(
    model: Model,
    cutaway: Callable[[Camera], Mask],
    subjects: Sequence[Box],
    context: Sequence[Box],
    room: Box,
    size: tuple[int, int],
) -> tuple[Camera, Mask]:
    """Return the camera that best shows the subjects in context, and what it should draw."""
    corners = np.concatenate([box.corners() for box in (*subjects, *context)])
    center = Box.around(corners).center
    radius = np.linalg.norm(corners - center, axis=1).max()
    own = np.logical_or.reduce([box.contains(model.centers, 0.01) for box in subjects])
    preferred = 1.5 * inward(subjects[0], room)
    # Walls and tall furniture in the foreground are lowered, as in a doll's house.
    low_enough = model.centers[:, 2] < max(0.9, subjects[0].low[2])

    def framed(angle: float, size: tuple[int, int]) -> tuple[Camera, Mask]:
        side = np.array([np.cos(angle), np.sin(angle)])
        camera = oblique_view(center, radius, angle, size)
        behind = model.centers[:, :2] @ side < (corners[:, :2] @ side).max() + 0.3
        return camera, (cutaway(camera) & (behind | low_enough)) | own

    def merit(angle: float) -> float:
        camera, shown = framed(angle, _TRIAL_SIZE)
        return clarity(model, camera, own, shown) * favour(angle, preferred)

    angles = np.radians(np.arange(25, 360, 45))
    return framed(angles[np.argmax(in_parallel(merit, angles))], size)
