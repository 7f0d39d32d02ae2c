"""Average the noise out of a depth image. What it puts behind a wall could never be cleared."""

import numpy as np
from numba import njit

from pruneground.geometry.arrays import Floats

_REACH = 2  # pixels
_SPREADS = 4.5  # deviations of the noise, within which readings are of one surface
_MEDIAN_BEND = 0.6745 * 6**0.5  # of three readings in a row, in deviations


def smoothed(depth: Floats) -> Floats:
    """Return float32 depths. The noise is measured in inverse depth, where it is about even."""
    inverse = np.divide(1, depth, out=np.zeros(depth.shape, np.float32), where=depth > 0)
    left, middle, right = (inverse[::8, start : start - 2 or None] for start in range(3))
    bends = np.abs(left + right - 2 * middle)[left * middle * right > 0]
    noise = float(np.median(bends)) / _MEDIAN_BEND if len(bends) else 0
    return _averaged(np.pad(inverse, _REACH), np.float32(_SPREADS * noise))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _averaged(inverse: Floats, slack: np.float32) -> Floats:
    """Readings count in opposite pairs, so that a plane stays where it is."""
    height, width = inverse.shape[0] - 2 * _REACH, inverse.shape[1] - 2 * _REACH
    depth, zero = np.zeros((height, width), np.float32), np.float32(0)
    for down in range(height):
        own = inverse[down + _REACH, _REACH : _REACH + width]
        sums, counts = own.copy(), np.ones(width, np.float32)
        for step in range((2 * _REACH + 1) ** 2 // 2):
            y, x = divmod(step, 2 * _REACH + 1)
            one = inverse[down + y, x : x + width]
            other = inverse[down + 2 * _REACH - y, 2 * _REACH - x : 2 * _REACH - x + width]
            for n in range(width):
                pair = one[n] + other[n]
                is_alike = (abs(pair - own[n] - own[n]) <= slack + slack) & (one[n] * other[n] > 0)
                sums[n] += pair if is_alike else zero
                counts[n] += np.float32(2) if is_alike else zero
        for n in range(width):
            depth[down, n] = counts[n] / sums[n] if own[n] > 0 else zero
    return depth
