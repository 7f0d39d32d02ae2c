"""Walk a simulated camera through the val scans while chairs are moved, added and taken away.

    .venv/bin/python benchmarks/live_map.py DATA [SCENE...]

It fails if a figure misses its target. benchmarks/live_speed.py has the times.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

import pruneground
from pruneground import Box, Scan, Scene
from pruneground.geometry.box import TRIANGLES, iou
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.voxels import fill_faces
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.synthetic.walks import Sensor

STOPS_APART, LOOKS = 1.1, 3  # metres; stops from which a changed place is seen again
CHAIRS = ("chair", "office chair", "armchair")


class World:
    """A scan whose furniture can be moved. Its floor is made whole, as a real one is."""

    def __init__(self, scene: Scene) -> None:
        room, points = scene.prepared, scene.prepared.file_points
        self.floor = room.frame.origin[2]
        grid = np.mgrid[tuple(map(slice, room.room.low[:2], room.room.high[:2], [0.02] * 2))]
        laid = room.frame.to_file(np.c_[grid.reshape(2, -1).T, np.zeros(grid[0].size)])
        is_floor = points.xyz[:, 2] < self.floor + 0.04
        apart, nearest = cKDTree(points.xyz[is_floor, :2]).query(laid[:, :2])
        is_covered = cKDTree(points.xyz[::3, :2]).query(laid[:, :2])[0] < 0.06
        is_inside = ndimage.binary_fill_holes(is_covered.reshape(grid[0].shape))
        is_hole = (apart > 0.04) & ndimage.binary_erosion(is_inside, iterations=5).ravel()
        laid[:, 2] = points.xyz[is_floor, 2][nearest]
        self.xyz = np.r_[points.xyz, laid[is_hole]]
        self.rgb = np.r_[points.rgb, points.rgb[is_floor][nearest[is_hole]]]
        self._ground = self.xyz[self.xyz[:, 2] < self.floor + 0.04][::7]

    def enclose(self) -> None:
        """Close the room. Where a scan has nothing behind a chair, no ray can show it gone."""
        corners = Box.around(self.xyz).corners()
        corners[:, 2] = self.floor + np.tile([-0.02, 3], 4)
        walls = fill_faces(Scan(corners, faces=TRIANGLES), 0.03).xyz
        walls = walls[walls[:, 2] < self.floor + 1.8]
        walls = walls[cKDTree(self.xyz).query(walls, distance_upper_bound=0.08)[0] > 0.08]
        self.xyz, self.rgb = (
            np.r_[self.xyz, walls],
            np.r_[self.rgb, np.full(walls.shape, 150, "u1")],
        )

    def sensor(self, seed: int = 0) -> Sensor:
        return Sensor(Scan(self.xyz, self.rgb), seed=seed)

    def clearances(self, low: float) -> tuple[np.ndarray, np.ndarray]:
        """Return places on the floor, and the room around each above some height."""
        heights = self.xyz[:, 2] - self.floor
        tree = cKDTree(self.xyz[(heights > low) & (heights < 1.7), :2])
        return self._ground, tree.query(self._ground[:, :2])[0]

    def stops(self) -> np.ndarray:
        """Return places for a camera, which can be held over low furniture."""
        places, room = self.clearances(1.1)
        places, chosen = places[room > 0.4], []
        while len(places):
            chosen.append(places[0])
            places = places[np.linalg.norm(places - places[0], axis=1) > STOPS_APART]
        return np.array(chosen)

    def take(self, box: Box) -> Scan:
        own = box.contains(self.xyz, 0.03) & (self.xyz[:, 2] > self.floor + 0.04)
        taken = Scan(self.xyz[own], self.rgb[own])
        self.xyz, self.rgb = self.xyz[~own], self.rgb[~own]
        return taken

    def put(self, thing: Scan, away_from: list[Box]) -> Box | None:
        box, (places, room) = Box.around(thing.xyz), self.clearances(0.1)
        for other in away_from:
            room = room * (np.linalg.norm(places - other.center, axis=1) > 1.2)
        hull = cKDTree(places).query_ball_point(places[::9], 0.5, return_length=True)
        room = room[::9] * (hull > 0.7 * hull.max())
        if room.max() < box.size[:2].max() / 2 + 0.05:
            return None
        moved = thing.xyz + (places[::9][room.argmax()] - box.center) * [1, 1, 0]
        self.xyz, self.rgb = np.r_[self.xyz, moved], np.r_[self.rgb, thing.rgb]
        return Box.around(moved)


def walk(live: Scene, world: World) -> None:
    sensor = world.sensor()
    for number, stop in enumerate(world.stops()):
        for shot in sensor.look_around(stop):
            live.add_frame(*shot)
        if number % 3 == 0:  # so that the map is built up in steps
            live.ground("the chair")


def revisit(live: Scene, world: World, boxes: list[Box]) -> None:
    sensor, stops = world.sensor(1), world.stops()
    for box in boxes:
        apart = np.abs(np.linalg.norm((stops - box.center)[:, :2], axis=1) - 1.6)
        for stop in stops[apart.argsort()[:LOOKS]].repeat(2, axis=0):
            live.add_frame(*sensor.shot(stop, box.center))


def overlap(match: pruneground.Match, box: Box) -> float:
    return iou(match.aabb.low, match.aabb.high, box.low, box.high)


def chairs_at(live: Scene, box: Box) -> list[pruneground.Match]:
    """Return what is listed as a chair there, or is given as one when all are asked for."""
    every = [*live.objects, *live.ground("all the chairs").meant]
    return [own for own in every if "chair" in own.label and overlap(own, box) > 0.25]


def changes(live: Scene, world: World, chairs: list[Box]) -> Iterator[tuple[str, bool]]:
    """Move a chair, add a copy of another, and take a third away; then the same again."""
    chairs = [box for box in chairs if chairs_at(live, box)][:6]
    world.enclose()
    revisit(live, world, chairs)
    for number, box in enumerate(chairs):
        before = [own for own in live.objects if own.label not in STRUCTURE]
        if not (there := chairs_at(live, box)):
            continue
        way, thing = ("move", "add", "take")[number % 3], world.take(box)
        if way == "add":
            world.xyz, world.rgb = np.r_[world.xyz, thing.xyz], np.r_[world.rgb, thing.rgb]
        new = None if way == "take" else world.put(thing, [box])
        revisit(live, world, [box, *filter(None, [new])])
        if way != "add":
            yield "Ghosts", bool(chairs_at(live, box))
        if new:
            yield "Found in the new place", bool(found := chairs_at(live, new))
            same = there[0].id in [own.id for own in found]
            yield ("Id kept when moved", same) if way == "move" else ("Copy took the id", same)
        now = {own.id: own for own in live.objects}
        for own in (own for own in before if overlap(own, box) < 0.1):
            yield "Ids kept", own.id in now and overlap(now[own.id], own.aabb) > 0.25


def measure(data: Dataset, name: str, path: Path) -> Iterator[tuple[str, bool]]:
    whole, live = pruneground.load(path, one_room=True), Scene.empty(up="z")
    walk(live, world := World(whole))
    for sentence in data.sentences("val"):
        if sentence.scene == name and sentence.dataset == "scanrefer":
            for title, scene in (("the whole scan", whole), ("the map", live)):
                meant = scene.ground(sentence.text).meant[:1]
                best = max((overlap(own, data.target(sentence).box) for own in meant), default=0)
                yield f"Acc@0.25 on {title}", best >= 0.25
                yield f"Acc@0.5 on {title}", best >= 0.5
    yield from changes(live, world, [o.box for o in data.objects[name] if o.label in CHAIRS])


def main(data: Dataset, names: list[str]) -> bool:
    marks = defaultdict(list)
    for name in names or data.scans("val"):
        for title, mark in measure(data, name, data.scans("val")[name]):
            marks[title].append(mark)
    share = defaultdict(float, {title: 100 * np.mean(own) for title, own in marks.items()})
    for title, own in marks.items():
        print(f"{title}: {sum(own)} of {len(own)}, {share[title]:.1f}%")
    loss = share["Acc@0.25 on the whole scan"] - share["Acc@0.25 on the map"]
    return loss <= 5 and share["Ghosts"] < 5 and share["Ids kept"] > 95


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(not main(Dataset(sys.argv[1]), sys.argv[2:]))
