"""Cut an object out of the photograph that shows it best."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from pruneground.geometry.arrays import Bytes, Floats, spread_sample
from pruneground.geometry.photograph import Photograph

SIDE = 224  # pixels
_MARGIN, _LEAST_MARGIN = 0.08, 4  # of the object's size, and in pixels
_FEWEST_PIXELS = 10  # along its longer side
_LEAST_SEEN = 0.15  # of its points
_PLENTY = 150  # pixels, beyond which a closer view is no better
_SAMPLE = 400
_GREY = (128, 128, 128)


def clearest(photographs: Sequence[Photograph], xyz: Floats) -> tuple[Bytes, Floats, Floats] | None:
    """Return the image that shows some points best, and their least and greatest pixel in it."""
    xyz, best, merit = spread_sample(xyz, _SAMPLE), None, 0.0
    for photograph in photographs:
        pixels, is_seen = photograph.places(xyz)
        if is_seen.sum() <= _LEAST_SEEN * len(xyz):
            continue
        low, high = np.quantile(pixels[is_seen], [0.01, 0.99], axis=0)
        own = is_seen.mean() ** 2 * min(np.sqrt((high - low + 1).prod()), _PLENTY)
        if own > merit and (high - low).max() >= _FEWEST_PIXELS:
            best, merit = (photograph.rgb, low, high), own
    return best


def crop(photographs: Sequence[Photograph], xyz: Floats) -> Bytes | None:
    """Return a square picture of some points, unless no photograph shows enough of them."""
    best = clearest(photographs, xyz)
    return None if best is None else squared(*best)


def squared(rgb: Bytes, low: Floats, high: Floats) -> Bytes:
    """Return the part of an image between two pixels, with a margin."""
    margin = (high - low).max() * _MARGIN + _LEAST_MARGIN
    (left, top), (right, bottom) = (low - margin).clip(0).astype(int), (high + margin).astype(int)
    # Padding, since a square of the photograph would show the neighbours of a thin thing.
    piece = Image.fromarray(rgb[top:bottom, left:right])
    return np.asarray(ImageOps.pad(piece, (SIDE, SIDE), color=_GREY))
