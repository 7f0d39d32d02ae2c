"""Camera poses as text, and the ways in which their numbers may be meant."""

import re

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats

CONVENTIONS = {
    "opencv": "camera to world, with y down and z forward",
    "opengl": "camera to world, with y up and z backward",
    "opencv-inverse": "world to camera, with y down and z forward",
    "opengl-inverse": "world to camera, with y up and z backward",
}
# Where each order keeps x, y, z, qx, qy, qz and qw.
_ORDERS = {
    "": [0, 1, 2, 3, 4, 5, 6],
    "x y z qw qx qy qz": [0, 1, 2, 4, 5, 6, 3],
    "qw qx qy qz x y z": [4, 5, 6, 1, 2, 3, 0],
    "qx qy qz qw x y z": [4, 5, 6, 0, 1, 2, 3],
}
_SLACK = 0.05  # how far a rotation may be from a true one


def parse_rows(content: bytes) -> list[list[str]]:
    """Return the words on each line, without comments."""
    lines = content.decode("utf-8-sig").replace(",", " ").splitlines()
    return [row for line in lines if (row := line.split("#")[0].split())]


def parse_numbers(content: bytes) -> list[list[str]]:
    """Like `parse_rows`, also without a header."""
    rows = parse_rows(content)
    return rows[1:] if rows and not re.match(r"[-+.\d]|nan|inf", rows[0][0], re.I) else rows


def parse_poses(content: bytes) -> tuple[Floats, Floats | None]:
    """Return 7 or 16 numbers for each pose, and the times if the file has them."""
    rows = parse_numbers(content)
    if {len(row) for row in rows} == {3, 4}:  # Redwood's logs put three numbers above each matrix
        rows = [row for row in rows if len(row) == 4]
    table = np.array(rows, np.float64, ndmin=2)
    width = table.shape[1]
    if width in (7, 8):
        return table[:, -7:], table[:, 0] if width == 8 else None
    if width not in (4, 12, 16):
        raise InputError('a pose is a 4x4 matrix or "x y z qx qy qz qw", after an optional time')
    return completed(table.reshape(-1, 12 if 12 in (table.size, width) else 16)), None


def completed(matrices: Floats) -> Floats:
    """Give flat 3x4 matrices their last row."""
    last_rows = np.tile([0, 0, 0, 1], (len(matrices), 1))
    return np.hstack([matrices, last_rows])[:, :16]


def spellings(poses: Floats) -> dict[str, Floats]:
    """Return (N, 4, 4) matrices for each order in which the numbers make sense, the usual first.

    A pose has 16 numbers of a matrix, 7 of a position and a quaternion, or 6 of a rotation vector
    and a position. One that is no rigid motion becomes NaN.
    """
    from scipy.spatial.transform import Rotation

    found = {}
    if poses.shape[1] == 6:
        found[""] = _joined(Rotation.from_rotvec(poses[:, :3]).as_matrix(), poses[:, 3:])
    elif poses.shape[1] == 7:
        for name, order in _ORDERS.items():
            positions, quaternions = np.hsplit(poses[:, order], [3])
            is_unit = np.abs(np.linalg.norm(quaternions, axis=1, keepdims=True) - 1) < _SLACK
            turns = Rotation.from_quat(np.where(is_unit, quaternions, 1)).as_matrix()
            found[name] = _joined(turns * is_unit[..., None], positions)
    else:
        matrices, name = poses.reshape(-1, 4, 4), ""
        if np.abs(matrices[:, 3, :3]).sum() > np.abs(matrices[:, :3, 3]).sum():
            matrices, name = matrices.transpose(0, 2, 1), "transposed matrices"
        found[name] = _joined(matrices[:, :3, :3], matrices[:, :3, 3])
        found["matrices whose rotation alone is transposed"] = _joined(
            matrices[:, :3, :3].transpose(0, 2, 1), matrices[:, :3, 3]
        )
    return {name: own for name, own in found.items() if np.isfinite(own).mean() >= 0.5}


def camera_to_world(matrices: Floats, convention: str) -> Floats:
    """Return poses of a camera with x right, y down and z forward."""
    if convention.endswith("inverse"):
        matrices = np.linalg.inv(matrices)
    return matrices * [1, -1, -1, 1] if convention.startswith("opengl") else matrices


def _joined(turns: Floats, positions: Floats) -> Floats:
    matrices = np.tile(np.eye(4), (len(turns), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = turns, positions
    squares = turns @ turns.transpose(0, 2, 1)
    scales = squares[:, :1, :1]
    matrices[(np.abs(squares - scales * np.eye(3)) >= _SLACK * scales).any(axis=(1, 2))] = np.nan
    return matrices
