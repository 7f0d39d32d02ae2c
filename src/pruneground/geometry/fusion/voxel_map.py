"""A sparse grid of voxels, whose size follows the surfaces seen and not the number of frames."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.base.threads import in_parallel, thread_count
from pruneground.geometry.arrays import Bytes, Floats, Ints, Mask
from pruneground.geometry.paint import UNPAINTED
from pruneground.geometry.scan import Scan

VOXEL = 0.02  # metres
MOST_BLOCKS = 500_000  # of 8 kB each
_SIDE, _CELLS = 8, 512  # voxels along a block, and in one
_BITS, _WIDEST = 21, 2**22  # of a block's place along an axis; voxels from the origin
_MARGIN = 0.05  # metres in front of a surface, within which nothing is cleared
_LEAST_CHANGE = 20  # voxels in a block and its neighbours
_WORTH_REDRAWING = 10_000  # voxels, or 4 square metres
_AROUND = (np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T << [2 * _BITS, _BITS, 0]).sum(axis=1)
_OF_EACH_VOXEL = ("hits", "values", "times", "shown", "_misses")
_OF_EACH_BLOCK = ("_corners", "_changes", "_support", "_is_improved", "_is_touched", "_is_used")
CLOSE = 16  # the hits of one good reading
SETTLED = 3 * CLOSE  # the hits of a finished scan, which more frames do not improve
_BETTER = 3  # times a block's hits


class VoxelMap:
    """Lengths are in the map's unit. A voxel's number lasts while it is `shown`.

    Attributes:
        hits: For each voxel, how often and how well something was seen in it.
        values: (voxels, 6) the mean place within each, and the mean colour, from 0 to 255.
        times: The number of the frame that last hit each, or that emptied it.
        shown: Marks the voxels that `refresh` last took to be on a surface.
    """

    def __init__(self, metres_per_unit: float = 1, origin: Floats | None = None) -> None:
        self.metres_per_unit, self.origin, self.has_colour = metres_per_unit, origin, False
        self.voxel = VOXEL / metres_per_unit
        self.hits, self.values = np.zeros(0, np.uint32), np.zeros((0, 6), np.uint8)
        self.shown, self._misses = np.zeros(0, bool), np.zeros(0, np.uint8)
        self.times, self._time = np.zeros(0, np.uint32), 0
        self._corners, self._changes = np.zeros((0, 3), np.int64), np.zeros(0, np.int64)
        self._is_touched, self._is_used = np.zeros(0, bool), np.zeros(0, bool)
        # Each block's hits when its surface was drawn, and whether it is now known far better.
        self._support, self._is_improved = np.zeros(0, np.int64), np.zeros(0, bool)
        self._blocks: dict[int, int] = {}

    def add(self, points: Scan, weights: Ints | int = CLOSE) -> Ints:
        """Fuse finite points, each for so many hits. Return their voxels' numbers."""
        from pruneground.geometry.fusion.kernels import accumulate

        if not len(points):
            return np.zeros(0, np.int64)
        origin = points.xyz[0].round() if self.origin is None else self.origin
        places = (points.xyz - origin) / self.voxel
        numbers = self.numbers_of(cells := np.floor(places))
        seen = np.empty((len(points), 6), np.uint8)
        seen[:, :3] = np.minimum((places - cells) * 256, 255)
        if points.rgb is None:
            seen[:, 3:] = np.where(self.hits[numbers, None], self.values[numbers, 3:], UNPAINTED)
        else:
            seen[:, 3:] = points.rgb
        accumulate(numbers, seen, np.full(len(seen), weights), self.hits, self._misses, self.values)
        self._time += 1
        self.times[numbers], self._is_touched[numbers // _CELLS] = self._time, True
        self.origin, self.has_colour = origin, self.has_colour or points.rgb is not None
        return numbers

    def clear(self, depth: Floats, intrinsics: Floats, pose: Floats, step: int, reach: int) -> None:
        """Empty what a depth image sees through, judged by `reach` cells of `step` pixels."""
        from pruneground.geometry.fusion.kernels import carve, free_depths

        free = free_depths(depth, step, reach)
        if self.origin is None or not free.any():
            return
        (fx, fy, cx, cy), (height, width) = intrinsics, free.shape
        lens = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, step]]) / step
        turn, shift = np.linalg.inv(pose[:3, :3]), self.origin + self.voxel / 2 - pose[:3, 3]
        projection = lens @ np.c_[turn * self.voxel, turn @ shift]
        # A block is looked at unless it lies wholly beyond a side of the view.
        across, down, ahead = projection
        back = np.r_[0, 0, 0, free.max()] - ahead
        sides = np.array([across, down, width * ahead - across, height * ahead - down, back])
        offsets = sides[:, 3] + (_SIDE - 1) * np.maximum(sides[:, :3], 0).sum(axis=1)
        is_in_view = (sides[:, :3] @ self._corners.T + offsets[:, None]).min(axis=0) >= 0
        blocks, margin = np.flatnonzero(is_in_view & self._is_used), _MARGIN / self.metres_per_unit
        voxels = self.hits, self._misses, self.times, self._time
        lost = carve(blocks, self._corners, projection, free, margin, *voxels)
        self._is_touched[blocks[lost]] = True

    def near(self, numbers: Ints) -> Ints:
        """Return the voxels in use, in the blocks of these and in their neighbours."""
        blocks = np.setdiff1d(self._around(np.unique(numbers // _CELLS)), [-1])
        every = (blocks[:, None] * _CELLS + np.arange(_CELLS)).ravel()
        return every[(self.hits[every] > 0) | self.shown[every]]

    def erase(self, numbers: Ints) -> None:
        self.hits[numbers], self._is_touched[numbers // _CELLS] = 0, True

    def changes(self) -> tuple[Ints, Ints]:
        """Return the blocks that differ from what is `shown`, and by how many voxels each does.

        A surface that was only glimpsed is rough. Once enough such have been seen far better,
        all their voxels count.
        """
        self._release(np.flatnonzero(self._is_touched & self._is_used))
        if len(touched := np.flatnonzero(self._is_touched & self._is_used)):
            from pruneground.geometry.fusion.kernels import differences

            shown, support = _sums(self.shown, touched), self._support[touched]
            is_rough = (support > 0) & (support < SETTLED * shown)
            self._is_improved[touched] = is_rough & (_sums(self.hits, touched) > _BETTER * support)
            self._changes[touched] = self._on_blocks(differences, touched)
            self._is_touched[:] = False
            improved = np.flatnonzero(self._is_improved)
            if (counts := _sums(self.shown, improved)).sum() >= _WORTH_REDRAWING:
                self._changes[improved] = np.maximum(self._changes[improved], counts)
        blocks = np.flatnonzero(self._changes)
        around = self._around(blocks)
        blocks = blocks[(self._changes[around] * (around >= 0)).sum(axis=1) >= _LEAST_CHANGE]
        return blocks, self._changes[blocks]

    def refresh(self, blocks: Ints | None = None) -> Ints:
        """Bring `shown` up to date around some blocks, or all. Return the newly shown voxels."""
        from pruneground.geometry.fusion.kernels import surfaces

        near = np.flatnonzero(self._is_used) if blocks is None else np.unique(self._around(blocks))
        near = near[near >= 0]
        shown = self.shown.reshape(-1, _CELLS)
        was, anew = shown[near], near[self._is_improved[near] | (self._support[near] == 0)]
        shown[near[self._is_improved[near]]] = False
        kept = self._on_blocks(surfaces, near, self.values)
        rows, cells = np.nonzero(kept & ~was)
        shown[near], self._changes[near], self._is_improved[near] = kept, 0, False
        self._support[anew] = _sums(self.hits, anew)
        return near[rows] * _CELLS + cells

    def is_improved(self, numbers: Ints) -> Mask:
        """Mark the voxels that `refresh` will place and colour anew."""
        return self._is_improved[numbers // _CELLS]

    def show_finished(self, numbers: Ints) -> None:
        """Take these voxels for the surface that the hits so far give."""
        self.shown[numbers], used = True, np.flatnonzero(self._is_used)
        self._support[used] = _sums(self.hits, used)

    def show_only(self, numbers: Ints) -> None:
        """Set what is `shown`, and have every block compared with it again."""
        self.shown[:], self._is_touched[:] = False, True
        self.shown[numbers] = True

    def points(self, numbers: Ints) -> Scan:
        values = self.values[numbers]
        places = self.cells_of(numbers) + (values[:, :3] + 0.5) / 256
        rgb: Bytes | None = values[:, 3:].copy() if self.has_colour else None
        return Scan(places * self.voxel + (0 if self.origin is None else self.origin), rgb)

    def middles(self, blocks: Ints) -> Floats:
        return (self._corners[blocks] + _SIDE / 2) * self.voxel + self.origin

    def cells_of(self, numbers: Ints) -> Ints:
        """Return (N, 3) the voxels' places in the grid."""
        return self._corners[numbers // _CELLS] + (numbers[:, None] >> [6, 3, 0] & 7)

    def numbers_of(self, cells: Floats | Ints) -> Ints:
        """Return the numbers of the voxels at (N, 3) places in the grid, and make room for them."""
        if max(cells.max(initial=0), -cells.min(initial=0)) >= _WIDEST:
            raise InputError("the points lie over 80 km from the map's first ones; check the pose")
        x, y, z = cells.T.astype(np.int64, order="C")
        keys = _keys(x, y, z)
        # Neighbouring pixels mostly share a block.
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        distinct, first, places = np.unique(keys[starts], return_index=True, return_inverse=True)
        blocks = np.array([self._blocks.get(key, -1) for key in distinct.tolist()], np.int64)
        new = np.flatnonzero(blocks < 0)
        blocks[new] = self._unused(len(new))
        self._corners[blocks[new]] = cells[starts[first[new]]] // _SIDE * _SIDE
        self._is_used[blocks[new]] = True
        self._blocks.update(zip(distinct[new].tolist(), blocks[new].tolist(), strict=True))
        each = np.repeat(blocks[places], np.diff(starts, append=len(keys)))
        return each * _CELLS | (x & 7) << 6 | (y & 7) << 3 | z & 7

    def _unused(self, count: int) -> Ints:
        if (needed := len(self._blocks) + count) > MOST_BLOCKS:
            raise InputError("the map is full; it holds a few thousand square metres of floor")
        if needed > len(self._is_used):
            # Pages of zeros take no memory until they are written.
            size = min(2 * needed, MOST_BLOCKS)
            for name in (*_OF_EACH_VOXEL, *_OF_EACH_BLOCK):
                old, rows = getattr(self, name), size * (_CELLS if name in _OF_EACH_VOXEL else 1)
                setattr(self, name, grown := np.zeros((rows, *old.shape[1:]), old.dtype))
                grown[: len(old)] = old
        return np.flatnonzero(~self._is_used)[:count]

    def _release(self, blocks: Ints) -> None:
        """Give up those of some blocks that are empty, as where a person walked by."""
        held = (own.reshape(-1, _CELLS)[blocks].any(axis=1) for own in (self.hits, self.shown))
        empty = blocks[~np.logical_or(*held)]
        self._is_used[empty], self._changes[empty], self._support[empty] = False, 0, 0
        for key in _keys(*self._corners[empty].T).tolist():
            del self._blocks[key]

    def _around(self, blocks: Ints) -> Ints:
        """Return (blocks, 27) each with its neighbours; -1 for none."""
        used = np.flatnonzero(self._is_used)[: None if len(blocks) else 0]
        order = np.argsort(keys := _keys(*self._corners[used].T))
        wanted = _keys(*self._corners[blocks].T)[:, None] + _AROUND
        places = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
        return np.where(keys[places] == wanted, used[places], -1)

    def _on_blocks(self, kernel: Callable[..., Any], blocks: Ints, *more: Any) -> Any:
        parts = np.array_split(self._around(blocks).reshape(-1, 3, 3, 3), thread_count())
        done = in_parallel(lambda around: kernel(around, self.hits, self.shown, *more), parts)
        return np.concatenate(done)


def _sums(of_voxels: Ints | Mask, blocks: Ints) -> Ints:
    return of_voxels.reshape(-1, _CELLS)[blocks].sum(axis=1, dtype=np.int64)


def _keys(x: Ints, y: Ints, z: Ints) -> Ints:
    """Return a positive number for the block of each place in the grid."""
    return ((x >> 3) << 2 * _BITS) + ((y >> 3) << _BITS) + (z >> 3) + (1 << 62)
