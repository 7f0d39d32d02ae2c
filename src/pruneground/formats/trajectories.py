"""Camera poses as text, in the layouts of the common RGB-D data sets."""

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.arrays import Floats


def parse_poses(content: bytes) -> tuple[Floats, Floats | None]:
    """Return (N, 4, 4) camera-to-world matrices, and their times if the file has them."""
    lines = content.decode("utf-8-sig").replace(",", " ").splitlines()
    rows = [row for line in lines if (row := line.split("#")[0].split())]
    if {len(row) for row in rows} == {3, 4}:  # Redwood's logs put three numbers above each matrix
        rows = [row for row in rows if len(row) == 4]
    table = np.array(rows, np.float64, ndmin=2)
    width = table.shape[1]
    if width in (7, 8):
        from scipy.spatial.transform import Rotation

        turns = Rotation.from_quat(table[:, -4:]).as_matrix()
        upper = np.concatenate([turns, table[:, -7:-4, None]], axis=2)
    elif width in (4, 12, 16):
        upper = table.reshape(-1, 3 if table.size == 12 or width == 12 else 4, 4)[:, :3]
    else:
        raise InputError('a pose is a 4x4 matrix or "x y z qx qy qz qw", after an optional time')
    poses = np.tile(np.eye(4), (len(upper), 1, 1))
    # Tracking that was lost is written as infinities.
    poses[:, :3] = np.where(np.abs(upper) < 1e9, upper, np.nan)
    return poses, table[:, 0] if width == 8 else None
