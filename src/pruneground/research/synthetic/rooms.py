"""Furnish a room, and scan it."""

from dataclasses import dataclass, field

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box, turn_about_z
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.research.synthetic.furniture import KINDS
from pruneground.research.synthetic.solids import Solid, Triple, visible_points

_GREY: Triple = (120, 120, 125)


@dataclass(frozen=True)
class Piece:
    """A piece of furniture at `base`, turned anticlockwise from facing +y by `turn` degrees."""

    label: str
    base: Triple
    turn: float = 0
    rgb: Triple | None = None
    size: Triple | None = None

    @property
    def box(self) -> Box:
        size = np.array(self.size or KINDS[self.label].size)
        center = np.array(self.base) + np.array([0, 0, size[2] / 2])
        return Box(center, size, turn_about_z(np.radians(self.turn)))


@dataclass(frozen=True)
class Room:
    """A rectangular room with one corner at the origin."""

    size: Triple
    pieces: list[Piece] = field(default_factory=list)
    wall_rgb: Triple = (214, 208, 196)
    floor_rgb: Triple = (168, 150, 128)

    def scan(
        self, *, spacing: float = 0.02, noise: float = 0.002, seed: int = 0
    ) -> tuple[Scan, Ints, list[SceneObject]]:
        """Return the points, each point's object id, and the true objects."""
        random = np.random.default_rng(seed)
        parts = self._shell(spacing, random)
        for piece in self.pieces:
            kind, box = KINDS[piece.label], piece.box
            width, depth, height = box.size
            solids = kind.build(width, depth, height, piece.rgb or kind.rgb or _GREY)
            xyz, rgb = visible_points(solids, spacing, random)
            parts.append((piece.label, xyz @ box.rotation.T + piece.base, rgb))

        objects, kept = [], []
        for index, (label, xyz, rgb) in enumerate(parts):
            seen = self._unhidden(xyz, label, index - (len(parts) - len(self.pieces)))
            kept.append(np.c_[xyz, rgb, np.full(len(xyz), index)][seen])
            objects.append(SceneObject(index, label, Box.around(xyz), rgb=rgb.mean(axis=0)))
        points = np.concatenate(kept)
        xyz = points[:, :3] + random.normal(0, noise, (len(points), 3))
        rgb = np.clip(points[:, 3:6] * random.normal(1, 0.015, (len(points), 1)), 0, 255)
        return Scan(xyz, rgb.astype(np.uint8)), points[:, 6].astype(np.int64), objects

    def _shell(
        self, spacing: float, random: np.random.Generator
    ) -> list[tuple[str, Floats, Floats]]:
        """Return the floor and the four walls."""
        width, depth, height = self.size
        shell = Solid((width / 2, depth / 2, 0), self.size, self.wall_rgb, (900, 900))
        xyz = shell.sample(spacing, random)
        reach = (xyz - shell.center) / self.size
        side = np.abs(reach).argmax(axis=1)
        side = side * 2 + (reach[np.arange(len(xyz)), side] > 0)
        parts = [("floor", xyz[side == 5] - [0, 0, height], self.floor_rgb)]
        parts += [("wall", xyz[side == wall], self.wall_rgb) for wall in range(4)]
        return [(label, p, np.tile(np.array(rgb, float), (len(p), 1))) for label, p, rgb in parts]

    def _unhidden(self, xyz: Floats, label: str, own_piece: int) -> Ints:
        """Leave out what a scanner cannot reach: backs against walls, and covered surfaces."""
        seen = np.ones(len(xyz), bool)
        if own_piece >= 0:
            seen = ((xyz[:, :2] > 0.012) & (xyz[:, :2] < np.array(self.size[:2]) - 0.012)).all(1)
        elif label in ("wall", "floor"):
            for piece in self.pieces:
                if "table" not in piece.label and piece.label not in ("chair", "desk", "lamp"):
                    box = piece.box
                    reach = box.size + np.array([-0.04, 0.1, 0.02])
                    seen &= ~Box(box.center, reach, box.rotation).contains(xyz)
        return np.flatnonzero(seen)


def demo_room() -> Room:
    """Return the living room that the demo uses. No model is trained on it."""
    return Room(
        (6.4, 4.8, 2.5),
        [
            Piece("couch", (1.9, 4.33, 0), 180, (70, 100, 140)),
            Piece("pillow", (1.4, 4.2, 0.45), 170, (225, 180, 70)),
            Piece("picture", (1.9, 4.775, 1.35), 180, (90, 140, 150)),
            Piece("lamp", (0.45, 4.4, 0)),
            Piece("coffee table", (1.9, 3.0, 0)),
            Piece("armchair", (0.55, 2.6, 0), -90, (150, 70, 55)),
            Piece("tv stand", (1.9, 0.23, 0)),
            Piece("tv", (1.9, 0.23, 0.5)),
            Piece("plant", (0.45, 0.45, 0)),
            Piece("table", (4.9, 2.7, 0), 90),
            Piece("chair", (4.1, 2.35, 0), -90, (50, 52, 58)),
            Piece("chair", (4.1, 3.1, 0), -90, (50, 52, 58)),
            Piece("chair", (5.7, 2.7, 0), 90, (50, 52, 58)),
            Piece("chair", (4.9, 3.85, 0), 180, (180, 45, 40)),
            Piece("window", (6.36, 2.7, 0.9), 90),
            Piece("bookshelf", (3.75, 4.62, 0), 180),
            Piece("door", (4.6, 0.04, 0)),
            Piece("trash can", (5.5, 0.25, 0), rgb=(90, 95, 100)),
        ],
    )
