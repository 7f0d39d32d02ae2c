"""The 3D half of the viewer: the scan, the boxes on it, and the camera."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import viser

from pruneground.answers.pictures.cloud import Cloud, best_view
from pruneground.answers.pictures.marks import ANCHOR, MATCH, REGION, Colour
from pruneground.answers.result import Match, Result
from pruneground.app.viewer.layer import Layer
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import EDGES, Box
from pruneground.geometry.objects import STRUCTURE
from pruneground.perception.prepared import PreparedScan
from pruneground.rendering.framing import FIELD_OF_VIEW
from pruneground.scene import Scene

_MOST_POINTS, _MOST_NEARBY = 400_000, 250_000
_COARSE = 0.06  # metres between points, from which the match's surroundings are drawn anew
_NEARBY = np.array([7, 7, 6.0])  # metres
_MOST_LABELS = 80
_OTHER = (120, 125, 135)
_FLIGHT, _FLIGHT_STEPS = 0.45, 18  # seconds


class Stage:
    """Draws one scene, in the frame of its largest room. One storey shows at a time."""

    def __init__(self, server: viser.ViserServer, scene: Scene) -> None:
        self._server, self._scene, self._frame = server, scene, scene.prepared.frame
        self._floor, self._flight = 0.0, object()
        self._whole: Layer | None = None
        self._detail: tuple[Box, Layer] | None = None
        server.initial_camera.fov = np.radians(FIELD_OF_VIEW)
        server.scene.reset()
        if points := scene.prepared.file_points:
            self._whole = Layer(server.scene, "/scan", Cloud.of(points, self._frame, _MOST_POINTS))
        self.all_objects = server.scene.add_frame("/all", show_axes=False, visible=not points)
        self._draw_all_objects()
        self.clear()

    def clear(self) -> None:
        """Light the whole storey, and look at it from above."""
        self._restart()
        self._draw_scan(0, None)
        corners = [self._around(room).corners() for room in self._scene.building.rooms]
        whole = Box.around(np.concatenate(corners))
        middle = np.r_[whole.center[:2], self._floor + 0.3]
        self._fly(middle + np.array([0.2, -0.8, 1.25]) * (whole.size[:2].max() + 0.5), middle)

    def show(self, result: Result, chosen: Sequence[Match]) -> None:
        """Dim all but the region, and box these matches and their anchors."""
        self._restart()
        if not chosen:
            self._draw_scan(0, None)
            return
        best, region = self._placed(chosen[0].box), self._placed(result.region)
        floor = float(self._frame.to_room(result.room.frame.origin)[2])
        if abs(floor - self._floor) > 1:
            self._floor = floor
            self._draw_all_objects()
        self._focus_on(best.center)
        self._draw_scan(best.high[2] + 0.05, region)
        flat = replace(region, center=np.r_[region.center[:2], floor], size=region.size * [1, 1, 0])
        anchors = [anchor for anchor in chosen[0].anchors if anchor.label not in STRUCTURE]
        self._draw_boxes("/answer/region", [flat], REGION, 3)
        self._draw_matches("/answer/match", chosen, MATCH, 4)
        self._draw_matches("/answer/anchors", anchors, ANCHOR, 3)
        near = [a for a in anchors if self._placed(a.box).contains(best.center[None], 2)]
        self.look_at(result, [*chosen, *near])

    def look_at(self, result: Result, matches: Sequence[Match]) -> None:
        """Fly to where the first match shows best, with the others in view."""
        layer = self._detail[1] if self._detail else self._whole
        boxes, room = [self._placed(match.box) for match in matches], self._around(result.room)
        self._fly(*best_view(boxes, room, (layer.cloud, layer.shown) if layer else None))

    def _restart(self) -> None:
        self._server.scene.remove_by_name("/answer")
        self._server.scene.add_frame("/answer", show_axes=False)

    def _focus_on(self, point: Floats) -> None:
        """Fill in the surroundings of a point, if the whole scan had to be thinned."""
        points = self._scene.prepared.file_points
        if not (points and self._whole) or len(points) < _MOST_POINTS:
            return
        is_there = self._detail and self._detail[0].contains(point[None], -1.5)
        if self._whole.cloud.width > _COARSE and not is_there:
            nearby = Box(point, _NEARBY)
            if len(rows := self._frame.box_to_file(nearby).rows_within(points.xyz, 0)):
                cloud = Cloud.of(points, self._frame, _MOST_NEARBY, rows)
                self._detail = nearby, Layer(self._server.scene, "/detail", cloud)

    def _draw_scan(self, top: float, lit: Box | None) -> None:
        if self._whole is None:
            return
        shown = self._whole.cloud.on_storey(self._floor, top)
        if self._detail:
            nearby, layer = self._detail
            shown[nearby.rows_within(self._whole.cloud.model.xyz, 0)] = False
            layer.draw(layer.cloud.on_storey(self._floor, top), lit)
        self._whole.draw(shown, lit)

    def _draw_all_objects(self) -> None:
        things = [match for match in self._scene.objects if match.label not in STRUCTURE]
        here = [m for m in things if -0.5 < self._placed(m.box).low[2] - self._floor < 2.2]
        self._server.scene.remove_by_name("/all/objects")
        self._draw_matches("/all/objects", here if self._whole else things, _OTHER, 1.5)

    def _draw_matches(self, name: str, matches: Sequence[Match], rgb: Colour, width: float) -> None:
        boxes = [self._placed(match.box) for match in matches]
        self._draw_boxes(name, boxes, rgb, width)
        for number, (match, box) in enumerate(zip(matches[:_MOST_LABELS], boxes, strict=False)):
            top = np.r_[box.center[:2], box.high[2] + 0.05]
            self._server.scene.add_label(
                f"{name}/{number}", match.label[:40], position=top, anchor="bottom-center"
            )

    def _draw_boxes(self, name: str, boxes: Iterable[Box], rgb: Colour, width: float) -> None:
        # Lines that lay on the surface would vanish among its points.
        grown = [replace(box, size=box.size + 0.05 * (box.size > 0)) for box in boxes]
        segments = np.array([box.corners()[EDGES] for box in grown]).reshape(-1, 2, 3)
        self._server.scene.add_line_segments(
            name, segments, rgb, thickness=width, thickness_units="screen", position=(0, 0, 0.02)
        )

    def _placed(self, box: Box) -> Box:
        return self._frame.box_to_room(box)

    def _around(self, room: PreparedScan) -> Box:
        return self._placed(room.frame.box_to_file(room.room))

    def _fly(self, eye: Floats, target: Floats) -> None:
        """Move every camera there smoothly. A later flight takes over."""
        self._server.initial_camera.position, self._server.initial_camera.look_at = eye, target
        self._flight = flight = object()
        cameras = [client.camera for client in self._server.get_clients().values()]
        starts = [(camera.position, camera.look_at) for camera in cameras]

        def move() -> None:
            for share in (1 - np.cos(np.linspace(0, np.pi, _FLIGHT_STEPS + 1)[1:])) / 2:
                if flight is not self._flight:
                    return
                for camera, (position, look_at) in zip(cameras, starts, strict=True):
                    with camera.client.atomic():
                        camera.position = position + share * (eye - position)
                        camera.look_at = look_at + share * (target - look_at)
                time.sleep(_FLIGHT / _FLIGHT_STEPS)

        threading.Thread(target=move, daemon=True).start()
