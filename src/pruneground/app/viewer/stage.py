"""The 3D half of the viewer: the scan, and what is marked on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import viser

from pruneground.answers.pictures.marks import ANCHOR, DESTINATION, INK, MATCH, REGION, Colour
from pruneground.answers.result import Match, Result
from pruneground.app.viewer.cameras import Cameras, from_above, from_inside
from pruneground.app.viewer.cloud import Cloud
from pruneground.app.viewer.layer import Layer
from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.box import EDGES, Box
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.perception.prepared import PreparedScan
from pruneground.rendering.framing import inward
from pruneground.scene import Scene

_MOST_POINTS, _MOST_NEARBY, _MOST_TINTED = 400_000, 250_000, 60_000
_COARSE = 0.06  # metres between points, from which the match's surroundings are drawn anew
_NEARBY = np.array([7, 7, 6.0])  # metres
_MOST_LABELS = 80
_OTHER = (120, 125, 135)
_OVERVIEW = np.array([0.25, -1])
_ON_THE_FLOOR, _EYES = 0.12, 1.5  # metres
_TURNS = np.linspace(0, 2 * np.pi, 17)
# A ring with a pointer along +x, as a path on the floor.
_STANDING = np.r_[0.2 * np.exp(1j * _TURNS), 0.45, 0.33 + 0.1j, 0.45, 0.33 - 0.1j]


class Stage:
    """Draws one scene, in the frame of its largest room. One storey shows at a time."""

    def __init__(self, server: viser.ViserServer, cameras: Cameras, scene: Scene) -> None:
        self._page, self._cameras, self._scene = server.scene, cameras, scene
        self._frame, self._floor = scene.prepared.frame, 0.0
        self._whole: Layer | None = None
        self._detail: tuple[Box, Layer] | None = None
        self._speaker: Viewpoint | None = None
        self._page.reset()
        if points := scene.prepared.file_points:
            self._whole = Layer(self._page, "/scan", Cloud.of(points, self._frame, _MOST_POINTS))
        self.all_objects = self._page.add_frame("/all", show_axes=False, visible=not points)
        self.draw_all_objects()
        self.clear()

    def clear(self) -> None:
        """Light the whole storey, and look at it from above."""
        self.show([])
        rooms = [self._around(room) for room in self._scene.building.rooms]
        flat = [
            Box(np.r_[own.center[:2], self._floor + 0.3], own.size * [1, 1, 0]) for own in rooms
        ]
        self._cameras.fly(from_above(flat, _OVERVIEW))

    def show(
        self, chosen: Sequence[Match], anchors: Sequence[Match] = (), result: Result | None = None
    ) -> None:
        """Mark these matches, and dim all but the region of the answer that they are from."""
        self._page.remove_by_name("/answer")
        self._page.add_frame("/answer", show_axes=False)
        marked, destination = [(chosen, MATCH), (anchors, ANCHOR)], result and result.destination
        if destination and destination.meant != result.meant:  # type: ignore[union-attr]
            marked.append((destination.meant, DESTINATION))
        if chosen:
            self._go_to(chosen[0])
        lit = self._placed(result.region) if result and chosen and not destination else None
        if lit is not None and lit.contains(self._placed(chosen[0].box).center[None], 0.1):
            flat = Box(
                np.r_[lit.center[:2], self._floor + 0.03], lit.size * [1, 1, 0], lit.rotation
            )
            self._draw_lines("/answer/region", flat.corners()[EDGES], REGION, 3)
        else:
            lit = None
        self._draw_scan(chosen, lit)
        drawn = [(self._draw_matches(f"/answer/{rgb}", own, rgb, 4), rgb) for own, rgb in marked]
        if len(chosen) == 1 and (goal := chosen[0].goal):
            place, way = self._frame.to_room(goal.position), goal.forward @ self._frame.rotation
            drawn.append((self._draw_standing("/answer/goal", "robot", place, way, REGION), REGION))
        lines = np.concatenate([own for own, _ in drawn])
        colours = np.concatenate([np.full(own.shape, rgb, np.uint8) for own, rgb in drawn])
        self._cameras.show_in_front(lines, colours)

    def look_at(self, matches: Sequence[Match], *, as_the_speaker: bool = False) -> None:
        """Fly to where one match shows best, or to above several."""
        boxes, room = [self._placed(match.box) for match in matches], self._around(matches[0].scan)
        if as_the_speaker and (speaker := self._speaker):
            feet = Box(speaker.position - [0, 0, _EYES], np.array([0.5, 0.5, 0]))
            view = from_above([*boxes, feet], -_way(speaker))
        elif len(matches) == 1 and self._layers():
            own = np.r_[self._points_of(matches[0]), boxes[0].center[None]]
            view = from_inside(boxes[0], own, room, np.concatenate([a.xyz for a in self._layers()]))
        else:
            view = from_above(boxes, inward(boxes[0], room))
        self._cameras.fly(view)

    def show_speaker(self, viewpoint: Sequence[float] | None) -> None:
        """Mark where someone stands, given in the file's frame."""
        self._page.remove_by_name("/speaker")
        self._speaker = None
        if viewpoint is not None:
            self._speaker = own = Viewpoint.in_room(
                viewpoint, self._frame, self._scene.prepared.room
            )
            self._draw_standing(
                "/speaker", "you", np.r_[own.position[:2], self._floor], _way(own), INK
            )

    def clicked(self, origin: Floats, way: Floats) -> Match | list[float] | None:
        """Return the object that a ray meets, or on the floor a viewpoint that faces along it."""
        if layers := self._layers():
            places = np.concatenate([layer.points_along(origin, way) for layer in layers])
            places = places[np.argsort(places @ way)[:1]]
        else:
            places = origin + np.outer(np.arange(0, 150, 0.02), way)
            places = places[places[:, 2] > self._floor]
        if not len(places) and way[2] < 0:  # a scan's floor has holes
            places = origin + np.outer((self._floor - origin[2]) / way[2], way)
        things = self._things()
        met = [
            (int(inside.argmax()), float(match.box.size.prod()), number)
            for number, match in enumerate(things)
            if (inside := self._placed(match.box).contains(places, 0.02)).any()
        ]
        is_floor = len(places) and places[-1, 2] < self._floor + _ON_THE_FLOOR
        if met and not (layers and is_floor):
            return things[min(met)[2]]
        if (
            not is_floor
            or self._scene.building.distances(self._frame.to_file(places[-1])).min() > 0.5
        ):
            return None
        eyes = np.r_[places[-1, :2], self._floor + _EYES]
        return Viewpoint(eyes, float(np.arctan2(way[1], way[0]))).in_file(self._frame)

    def draw_all_objects(self) -> None:
        self._page.remove_by_name("/all/objects")
        self._draw_matches("/all/objects", self._things(), _OTHER, 1.5)

    def _things(self) -> list[Match]:
        """Return the furniture and the other things on this storey."""
        things = [match for match in self._scene.objects if match.label not in STRUCTURE]
        here = [m for m in things if -0.5 < self._placed(m.box).low[2] - self._floor < 2.2]
        return here if self._whole else things

    def _layers(self) -> list[Layer]:
        return [own for own in (self._whole, self._detail and self._detail[1]) if own]

    def _go_to(self, match: Match) -> None:
        """Change to its storey. Fill in its surroundings, if the whole scan had to be thinned."""
        floor = float(self._frame.to_room(match.scan.frame.origin)[2])
        if abs(floor - self._floor) > 1:
            self._floor = floor
            self.draw_all_objects()
        points, point = self._scene.prepared.file_points, self._placed(match.box).center
        if not (points and self._whole) or len(points) < _MOST_POINTS:
            return
        is_there = self._detail and self._detail[0].contains(point[None], -1.5)
        if self._whole.cloud.width > _COARSE and not is_there:
            nearby = Box(point, _NEARBY)
            if len(rows := self._frame.box_to_file(nearby).rows_within(points.xyz, 0)):
                cloud = Cloud.of(points, self._frame, _MOST_NEARBY, rows)
                self._detail = nearby, Layer(self._page, "/detail", cloud)

    def _points_of(self, match: Match) -> Floats:
        """Return the points that the detector gave it, or else those in its box."""
        xyz, rows = self._scene.prepared.file_points.xyz, match.item.rows  # type: ignore[union-attr]
        rows = match.box.rows_within(xyz, 0) if rows is None else rows
        return self._frame.to_room(xyz[spread_sample(rows, _MOST_TINTED)])

    def _draw_scan(self, chosen: Sequence[Match], lit: Box | None) -> None:
        if self._whole is None:
            return
        top = self._placed(chosen[0].box).high[2] + 0.05 if chosen else 0
        things = [own for match in chosen[:_MOST_LABELS] if len(own := self._points_of(match))]
        shown = self._whole.cloud.on_storey(self._floor, top)
        if self._detail:
            nearby, layer = self._detail
            shown[nearby.rows_within(self._whole.cloud.model.xyz, 0)] = False
            layer.draw(layer.cloud.on_storey(self._floor, top), lit, things)
        self._whole.draw(shown, lit, things)

    def _draw_matches(
        self, name: str, matches: Sequence[Match], rgb: Colour, width: float
    ) -> Floats:
        # Lines that lay on the surface would vanish among its points.
        boxes = [replace(box := self._placed(own.box), size=box.size + 0.04) for own in matches]
        lines = np.array([box.corners()[EDGES] for box in boxes]).reshape(-1, 2, 3)
        self._draw_lines(name, lines, rgb, width)
        for number, (match, box) in enumerate(zip(matches[:_MOST_LABELS], boxes, strict=False)):
            self._draw_label(
                f"{name}/{number}", match.label[:40], np.r_[box.center[:2], box.high[2]]
            )
        return lines

    def _draw_standing(
        self, name: str, label: str, place: Floats, way: Floats, rgb: Colour
    ) -> Floats:
        path = _STANDING * complex(*way[:2])
        path = place + np.c_[path.real, path.imag, np.full(len(path), 0.06)]
        self._draw_lines(name, lines := np.stack([path[:-1], path[1:]], axis=1), rgb, 4)
        self._draw_label(f"{name}/label", label, place)
        return lines

    def _draw_lines(self, name: str, lines: Floats, rgb: Colour, width: float) -> None:
        self._page.add_line_segments(name, lines, rgb, thickness=width, thickness_units="screen")

    def _draw_label(self, name: str, text: str, place: Floats) -> None:
        self._page.add_label(
            name, text, position=np.add(place, [0, 0, 0.05]), anchor="bottom-center"
        )

    def _placed(self, box: Box) -> Box:
        return self._frame.box_to_room(box)

    def _around(self, room: PreparedScan) -> Box:
        return Box.around(self._placed(room.frame.box_to_file(room.room)).corners())


def _way(viewpoint: Viewpoint) -> Floats:
    return np.array([np.cos(viewpoint.heading), np.sin(viewpoint.heading)])
