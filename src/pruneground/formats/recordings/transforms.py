"""The tree of frames that tf describes, through time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from pruneground.geometry.arrays import Floats

_WORLDS = ("map", "world", "odom")
_LEAST_WAIT, _LONGEST_GAP = 0.05, 3  # seconds, and usual periods of a link


def frame_of(message: Any) -> str:
    """Return a message's frame. ROS 1 may put a slash in front."""
    return str(message.header.frame_id).lstrip("/")


def time_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


class _Link:
    """A frame in its parent. Each row is a time, a position and a quaternion."""

    def __init__(self, parent: str, rows: list[list[float]], is_static: bool) -> None:
        table = np.array(rows[-1:] if is_static else rows)
        self.parent, self._table = parent, table[np.unique(table[:, 0], return_index=True)[1]]
        self.moves, self._times = len(self._table) > 1, self._table[:, 0].copy()
        self._period = max(np.median(np.diff(self._times)) if self.moves else np.inf, _LEAST_WAIT)

    def at(self, time: float) -> Floats | None:
        """Return None if no transform is near in time. A guess would smear the map."""
        after = int(self._times.searchsorted(time))
        near, pose = self._table[max(after - 1, 0) : after + 1], np.eye(4)
        apart = np.abs(near[:, 0] - time)
        if len(near) == 2 and apart.sum() <= _LONGEST_GAP * self._period:
            share = apart[0] / apart.sum()
            turn = Slerp([0, 1], Rotation.from_quat(near[:, 4:]))(share)
            pose[:3] = np.c_[turn.as_matrix(), [1 - share, share] @ near[:, 1:4]]
        elif apart.min() <= self._period:
            row = near[apart.argmin()]
            pose[:3] = np.c_[Rotation.from_quat(row[4:]).as_matrix(), row[1:4]]
        else:
            return None
        return pose


class Transforms:
    """Made from the messages of tf, each with whether it is static."""

    def __init__(self, messages: Iterable[tuple[Any, bool]]) -> None:
        rows, latest = defaultdict(list), {}
        for message, is_static in messages:
            for own in message.transforms:
                shift, turn = own.transform.translation, own.transform.rotation
                row = [time_of(own), shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]
                if np.isfinite(row).all() and any(row[4:]):
                    child = own.child_frame_id.lstrip("/")
                    rows[child, frame_of(own)].append(row)
                    latest[child] = frame_of(own), is_static
        self._links = {
            child: _Link(parent, rows[child, parent], is_static)
            for child, (parent, is_static) in latest.items()
        }

    def chain(self, frame: str) -> list[str]:
        """Return a frame and those above it. Above the map, there is only the globe."""
        frames = [frame]
        while frames[-1] != "map" and (link := self._links.get(frames[-1])):
            if link.parent in frames:
                break
            frames.append(link.parent)
        return frames

    def is_placed(self, frame: str) -> bool:
        """Whether tf says where a frame is in the world, and not just on its robot."""
        *below, root = self.chain(frame)
        return root in _WORLDS or any(self._links[own].moves for own in below)

    def pose(self, frame: str, time: float) -> Floats | None:
        """Return the matrix from a frame to the top of its chain."""
        pose = np.eye(4)
        for own in self.chain(frame)[:-1]:
            if (step := self._links[own].at(time)) is None:
                return None
            pose = step @ pose
        return pose
