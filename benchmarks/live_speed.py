"""Time a live map, weigh its memory, and check the limits.

    .venv/bin/python benchmarks/live_speed.py DATA/scans/val/scene0050_00.ply

The scan sets the yardstick. The map is of the demo room, alone and among nine more.
"""

import sys
import time
from functools import partial
from itertools import chain, cycle, islice, pairwise
from pathlib import Path

import numpy as np
import psutil
from timing import Timing, Yardstick, once

from pruneground import Scan, Scene
from pruneground.research.synthetic.rooms import demo_room
from pruneground.research.synthetic.walks import Sensor

FRAME_LIMIT, CHANGE_LIMIT, MEMORY_LIMIT = 0.1, 2, 1.2  # in Y, in Y, and as a ratio
STOPS = np.array([[3, 2.4, 0], [2, 1.5, 0], [4.5, 1.2, 0], [3.3, 3.4, 0]])
RED_CHAIR, PLACES = np.array([4.9, 3.85, 0.45]), np.array([[3, 1.2, 0.45], [1.6, 1.9, 0.45]])


def frames_and_memory(scan: Scan, yardstick: Yardstick) -> tuple[Timing, float]:
    """Return the time for a frame, and the map's memory after 10,000 against after 1,000."""
    sensor, held = Sensor(scan, error=0), []
    shots, shaky = [own for stop in STOPS for own in sensor.look_around(stop)], Sensor(scan)
    warm = Scene.empty(up="z")
    for shot in shots:
        warm.add_frame(*shot)
    warm.ground("the chair")
    scene, before = Scene.empty(up="z"), psutil.Process().memory_info().rss

    def thousand_frames() -> float:
        posed = ((*own[:3], shaky.disturbed(own.pose)) for own in islice(cycle(shots), 1000))
        times = [once(partial(scene.add_frame, *own)) for own in posed]
        scene.ground("the chair")
        held.append(psutil.Process().memory_info().rss)
        return float(np.median(times))

    timing, held = yardstick.beside(thousand_frames, 10), [held[0], held[-1]]
    more = [f"{(own - before) / 1e6:.0f}" for own in held]
    print(
        f"The process holds {held[0] / 1e6:.0f} MB, then {held[1] / 1e6:.0f}; of which new, {more}"
    )
    return timing, held[1] / held[0]


def change(scan: Scan, rooms: int, yardstick: Yardstick) -> Timing:
    """Return the time from the last frame that shows a moved chair to the right answer."""
    shifts = [[6.6 * (n % 5), 5 * (n // 5), 0] for n in range(rooms)]
    xyz, rgb = np.concatenate([scan.xyz + own for own in shifts]), np.tile(scan.rgb, (rooms, 1))
    scene = Scene.from_points(xyz, rgb, up="z", unit="m")
    is_chair = (np.abs(scan.xyz - RED_CHAIR)[:, :2].max(axis=1) < 0.33) & (scan.xyz[:, 2] > 0.02)
    sensor = Sensor(scan)
    for shot in (own for stop in STOPS for own in sensor.look_around(stop)):
        scene.add_frame(*shot)
    scene.ground("the chair")
    moves = pairwise(chain([RED_CHAIR], cycle(PLACES)))

    def moved() -> float:
        old, new = next(moves)
        sensor = Sensor(Scan(scan.xyz + np.outer(is_chair, new - RED_CHAIR), scan.rgb))
        for stop, place in ((stop, place) for stop in STOPS[:3] for place in (old, new, old, new)):
            scene.add_frame(*sensor.shot(stop + 0.01, place))
        start = time.perf_counter()
        (match,) = scene.ground("the red chair", viewpoint=(3, 2.4, 1.5)).meant
        elapsed = time.perf_counter() - start
        if np.linalg.norm(match.box.center - new) > 0.2:
            sys.exit("The answer is not the moved chair")
        return elapsed

    return yardstick.beside(moved)


def main(path: Path) -> bool:
    scan = demo_room().scan(spacing=0.02)[0]
    yardstick = Yardstick(path)
    changes = [change(scan, rooms, yardstick) for rooms in (1, 10)]
    for place, own in zip(("a room", "ten rooms"), changes, strict=True):
        print(f"From a change to the answer, in {place}: {own}")
    frame, growth = frames_and_memory(scan, yardstick)
    print(f"A frame of 640 x 480: {frame}")
    print(f"Memory after 10,000 frames, against after 1,000: {growth:.2f}x. {yardstick}")
    is_quick = frame.in_y <= FRAME_LIMIT and max(own.in_y for own in changes) <= CHANGE_LIMIT
    return is_quick and growth <= MEMORY_LIMIT


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Path(sys.argv[1])))
