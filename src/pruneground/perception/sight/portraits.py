"""Draw one object as a camera in the room might have seen it."""

import numpy as np
from PIL import Image

from pruneground.geometry.arrays import Bytes
from pruneground.geometry.box import Box
from pruneground.rendering.camera import Camera
from pruneground.rendering.framing import clarity, favour, inward
from pruneground.rendering.model import Model
from pruneground.rendering.raster import render

SIDE = 160  # pixels
_FIELD_OF_VIEW = 40  # degrees
_CONTEXT = 0.25  # metres around the object that are drawn too
_EYE_HEIGHT = 1.6  # metres
_BACKGROUND = 235
_TRIAL_SIDE = 32


def portrait(model: Model, box: Box, room: Box, rank: int = 0) -> Bytes:
    """Return the clearest of eight views, or the one of that `rank`, with close surroundings."""
    near = box.contains(model.centers, _CONTEXT)
    own = near.copy()
    own[near] = box.contains(model.centers[near], 0.01)
    distance = (np.linalg.norm(box.size) / 2 + 0.03) / np.tan(np.radians(_FIELD_OF_VIEW / 2))
    pitch = np.clip(np.arctan2(_EYE_HEIGHT - box.center[2], 1.6), -0.2, 0.6)
    preferred = inward(box, room)

    def camera(angle: float, side: int) -> Camera:
        back = np.r_[np.cos(pitch) * np.array([np.cos(angle), np.sin(angle)]), np.sin(pitch)]
        eye = box.center + back * distance
        return Camera.looking_at(eye, box.center, (side, side), _FIELD_OF_VIEW)

    def merit(angle: float) -> float:
        return clarity(model, camera(angle, _TRIAL_SIDE), own, near) * favour(angle, preferred)

    angles = sorted(np.radians(np.arange(15, 360, 45)), key=merit, reverse=True)
    drawn = render(model, camera(angles[rank], 2 * SIDE), near, _BACKGROUND).rgb
    return np.asarray(Image.fromarray(drawn).reduce(2))
