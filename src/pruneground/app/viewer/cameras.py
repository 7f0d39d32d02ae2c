"""The cameras of the open pages: where they go, and the lines that are drawn in front of them."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import viser

from pruneground.geometry.arrays import Bytes, Floats, spread_sample
from pruneground.geometry.box import Box
from pruneground.rendering.framing import FIELD_OF_VIEW, inward, oblique_view
from pruneground.rendering.sightlines import Sightlines

_FLIGHT, _FLIGHT_STEPS, _AT_REST = 0.45, 18, 0.15  # seconds, steps, seconds
_AROUND, _REACH = 0.3, 3.5  # metres that stay in view; and in which things may be in the way
_WIDER, _NARROWEST, _WIDEST = 1.15, 50, 95  # than a close-up; degrees
_STEEP = np.radians(62)
_NEARER = 0.05  # a line's distance from the eye, as a share of its true one


class View(NamedTuple):
    eye: Floats
    target: Floats
    degrees: float = FIELD_OF_VIEW


def from_above(boxes: Sequence[Box], side: Floats) -> View:
    """Return a view over the walls that holds all the boxes, from this level direction."""
    whole = Box.around(np.concatenate([box.corners() for box in boxes]))
    radius, angle = float(np.linalg.norm(whole.size)) / 2 + _AROUND, np.arctan2(side[1], side[0])
    return View(oblique_view(whole.center, radius, angle, (1, 1), _STEEP).position, whole.center)


def from_inside(box: Box, own: Floats, room: Box, xyz: Floats) -> View:
    """Return the view of someone who stands where the points `xyz` hide least of the `own` ones."""
    floor = room.low * [0, 0, 1]
    box, room = (Box(each.center - floor, each.size, each.rotation) for each in (box, room))
    near = spread_sample(xyz[np.abs(xyz - floor - box.center)[:, :2].max(axis=1) < _REACH], 60_000)
    sightlines = Sightlines(near - floor, room, outside=1e-4)
    camera, _ = sightlines.camera(box, own - floor, inward(box, room) / 2, 2)
    degrees = np.clip(np.degrees(2 * np.arctan(_WIDER / camera.scale)), _NARROWEST, _WIDEST)
    return View(camera.position + floor, box.center + floor, float(degrees))


class Cameras:
    """Moves every page's camera, and shows each some lines that nothing hides.

    viser hides a line behind the scan. So when a camera comes to rest, it gets a copy that is
    shrunk towards its eye, which looks the same from there.
    """

    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._flight = server, object()
        self._lines: Floats = np.zeros((0, 2, 3))
        self._colours: Bytes = np.zeros((0, 2, 3), np.uint8)
        self._timer, self._drawn = threading.Timer(0, print), list[viser.LineSegmentsHandle]()
        self._lock = threading.Lock()
        server.on_client_connect(self._follow)

    def show_in_front(self, lines: Floats, colours: Bytes) -> None:
        """Replace the (N, 2, 3) lines, whose ends have these colours."""
        with self._lock:
            self._lines, self._colours = lines, colours
        self._draw_at_rest()

    def fly(self, view: View) -> None:
        """Move there smoothly. A later flight takes over."""
        goal, first = (
            np.r_[view.eye, view.target, np.radians(view.degrees)],
            self._server.initial_camera,
        )
        first.position, first.look_at, first.fov = view.eye, view.target, goal[6]
        self._flight = flight = object()
        cameras = [client.camera for client in self._server.get_clients().values()]
        starts = [np.r_[camera.position, camera.look_at, camera.fov] for camera in cameras]

        def move() -> None:
            for share in (1 - np.cos(np.linspace(0, np.pi, _FLIGHT_STEPS + 1)[1:])) / 2:
                if flight is not self._flight:
                    return
                for camera, start in zip(cameras, starts, strict=True):
                    now = start + share * (goal - start)
                    with camera.client.atomic():
                        camera.position, camera.look_at, camera.fov = now[:3], now[3:6], now[6]
                self._draw_at_rest()
                time.sleep(_FLIGHT / _FLIGHT_STEPS)

        threading.Thread(target=move, daemon=True).start()

    def _follow(self, client: viser.ClientHandle) -> None:
        client.camera.on_update(lambda _: self._draw_at_rest())
        self._draw_at_rest()

    def _draw_at_rest(self) -> None:
        with self._lock:
            while self._drawn:
                self._drawn.pop().remove()
            self._timer.cancel()
            self._timer = threading.Timer(_AT_REST, self._draw)
            self._timer.daemon = True
            self._timer.start()

    def _draw(self) -> None:
        with self._lock:
            if threading.current_thread() is not self._timer or not len(self._lines):
                return
            self._drawn = [
                client.scene.add_line_segments(
                    "/in front",
                    (self._lines - client.camera.position) * _NEARER,
                    self._colours,
                    thickness=2,
                    thickness_units="screen",
                    position=client.camera.position,
                )
                for client in self._server.get_clients().values()
            ]
