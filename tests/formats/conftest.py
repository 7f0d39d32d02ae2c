"""RGB-D frames of the generated room, for the tests of captures."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pruneground.formats.frames import open_frames
from pruneground.research.synthetic.rooms import demo_room


class Studio:
    """Draws frames, saves them, and checks the scan that they give."""

    size = (96, 72)
    camera = np.array([80.0, 81, 47.5, 35.5])
    matrix = np.array([[80, 0, 47.5], [0, 81, 35.5], [0, 0, 1]])

    def __init__(self):
        self.room = demo_room().scan(spacing=0.025)[0]
        self._tree = cKDTree(self.room.xyz)
        self.poses = self.walk(np.arange(10) * 25)
        self.frames = [self.draw(pose) for pose in self.poses]

    @staticmethod
    def walk(headings, radius=0.8):
        """Return poses around the middle of the room."""
        poses = np.tile(np.eye(4), (len(headings), 1, 1))
        angles = [(-115 - 6 * np.sin(own / 9), own - 90) for own in headings]
        poses[:, :3, :3] = Rotation.from_euler("xz", angles, degrees=True).as_matrix()
        around = np.radians(headings) + 1
        poses[:, :3, 3] = radius * np.c_[np.cos(around), np.sin(around), 0 * around] + [3.2, 2, 1.6]
        return poses

    def draw(self, pose, camera=camera, size=size):
        """Return a colour image, and depth in metres."""
        x, y, z = ((self.room.xyz - pose[:3, 3]) @ pose[:3, :3]).T
        u, v = np.rint([x, y] / np.maximum(z, 0.1) * camera[:2, None] + camera[2:, None]).astype(
            int
        )
        rows = np.flatnonzero((z > 0.3) & (u >= 0) & (u < size[0]) & (v >= 0) & (v < size[1]))
        rows = rows[np.argsort(-z[rows])]
        rgb, depth = np.zeros((*size[::-1], 3), np.uint8), np.zeros(size[::-1])
        rgb[v[rows], u[rows]], depth[v[rows], u[rows]] = self.room.rgb[rows], z[rows]
        return rgb, depth

    @staticmethod
    def save(path, content, steps=1000):
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif path.suffix in (".png", ".jpg", ".pgm"):
            is_depth = content.dtype.kind == "f"
            image = np.rint(content * steps).astype(np.uint16) if is_depth else content
            Image.fromarray(image).save(path, quality=100, subsampling=0)
        else:
            np.savetxt(path, content, "%.9f", ", " if path.suffix == ".csv" else " ")

    def save_frames(self, folder, colour, depth, frames=None, steps=1000, numbers=range(99)):
        for number, (rgb, metres) in zip(numbers, frames or self.frames, strict=False):
            if colour:
                self.save(folder / colour.format(number), rgb)
            self.save(folder / depth.format(number), metres, steps)

    def save_plain(self, folder, poses=None, frames=None, steps=1000):
        self.save_frames(folder, "frame-{:06}.color.png", "frame-{:06}.depth.png", frames, steps)
        for number, pose in enumerate(self.poses if poses is None else poses):
            self.save(folder / f"frame-{number:06}.pose.txt", np.atleast_2d(pose))
        self.save(folder / "camera-intrinsics.txt", self.matrix)
        return folder

    def quaternions(self):
        """Return rows of x, y, z, qx, qy, qz and qw."""
        return np.c_[self.poses[:, :3, 3], Rotation.from_matrix(self.poses[:, :3, :3]).as_quat()]

    @staticmethod
    def open(folder, **options):
        return open_frames(folder, (".png", ".jpg", ".pgm"), **options)

    def read(self, folder, **options):
        return self.open(folder, **options)[1]()

    def is_room(self, scan, has_colour=True, points=40_000):
        distances, nearest = self._tree.query(scan.xyz[::20], distance_upper_bound=0.06)
        if len(scan) < points or np.isfinite(distances).mean() < 0.98:
            return False
        if not has_colour:
            return scan.rgb is None
        truth = self.room.rgb.take(nearest, axis=0, mode="clip").astype(int)
        return np.quantile(np.abs(scan.rgb[::20] - truth).max(axis=1), 0.85) < 30


@pytest.fixture(scope="session")
def studio():
    return Studio()
