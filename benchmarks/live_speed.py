"""Time a live map, weigh its memory, and check the limits.

    .venv/bin/python benchmarks/live_speed.py DATA/scans/val/scene0050_00.ply

The scan sets the yardstick. The map is of the demo room, alone and among nine more.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from timing import measure_yardstick

from pruneground import Scan, Scene
from pruneground.research.synthetic.rooms import demo_room
from pruneground.research.synthetic.walks import Sensor

FRAME_LIMIT, CHANGE_LIMIT, MEMORY_LIMIT = 0.1, 2, 1.2  # in Y, in Y, and as a ratio
STOPS = np.array([[3, 2.4, 0], [2, 1.5, 0], [4.5, 1.2, 0], [3.3, 3.4, 0]])
RED_CHAIR, PLACES = np.array([4.9, 3.85, 0.45]), np.array([[3, 1.2, 0.45], [1.6, 1.9, 0.45]])


def frames_and_memory(scan: Scan) -> tuple[float, float]:
    """Return the seconds for a frame, and the map's memory after 10,000 against after 1,000."""
    sensor, held = Sensor(scan, error=0), []
    shots, shaky = [own for stop in STOPS for own in sensor.look_around(stop)], Sensor(scan)
    warm = Scene.empty(up="z")
    for shot in shots:
        warm.add_frame(*shot)
    warm.ground("the chair")
    scene, times, before = Scene.empty(up="z"), [], psutil.Process().memory_info().rss
    for number, shot in enumerate(islice(cycle(shots), 10_000), 1):
        pose, start = shaky.disturbed(shot.pose), time.perf_counter()
        scene.add_frame(*shot[:3], pose)
        times.append(time.perf_counter() - start)
        if number % 500 == 0:
            scene.ground("the chair")
        if number in (1000, 10_000):
            held.append(psutil.Process().memory_info().rss)
    more = [f"{(own - before) / 1e6:.0f}" for own in held]
    print(
        f"The process holds {held[0] / 1e6:.0f} MB, then {held[1] / 1e6:.0f}; of which new, {more}"
    )
    return float(np.median(times)), held[1] / held[0]


def change(scan: Scan, rooms: int) -> float:
    """Return the seconds from the last frame that shows a moved chair to the right answer."""
    shifts = [[6.6 * (n % 5), 5 * (n // 5), 0] for n in range(rooms)]
    xyz, rgb = np.concatenate([scan.xyz + own for own in shifts]), np.tile(scan.rgb, (rooms, 1))
    scene, times, old = Scene.from_points(xyz, rgb, up="z", unit="m"), [], RED_CHAIR
    is_chair = (np.abs(scan.xyz - RED_CHAIR)[:, :2].max(axis=1) < 0.33) & (scan.xyz[:, 2] > 0.02)
    sensor = Sensor(scan)
    for shot in (own for stop in STOPS for own in sensor.look_around(stop)):
        scene.add_frame(*shot)
    scene.ground("the chair")
    for new in islice(cycle(PLACES), 5):
        sensor = Sensor(Scan(scan.xyz + np.outer(is_chair, new - RED_CHAIR), scan.rgb))
        for stop, place in ((stop, place) for stop in STOPS[:3] for place in (old, new, old, new)):
            scene.add_frame(*sensor.shot(stop + 0.01, place))
        start, old = time.perf_counter(), new
        (match,) = scene.ground("the red chair", viewpoint=(3, 2.4, 1.5)).meant
        times.append(time.perf_counter() - start)
        if np.linalg.norm(match.box.center - new) > 0.2:
            sys.exit("The answer is not the moved chair")
    return float(np.median(times))


def main(path: Path) -> bool:
    scan = demo_room().scan(spacing=0.02)[0]
    changes, yardstick = [change(scan, rooms) for rooms in (1, 10)], measure_yardstick(path)
    print(f"Y = {yardstick:.3f} s")
    for place, own in zip(("a room", "ten rooms"), changes, strict=True):
        print(f"From a change to the answer, in {place}: {own:.2f} s, {own / yardstick:.1f} Y")
    frame, growth = frames_and_memory(scan)
    print(f"A frame of 640 x 480: {frame * 1000:.1f} ms, Y/{yardstick / frame:.0f}")
    print(f"Memory after 10,000 frames, against after 1,000: {growth:.2f}x")
    is_quick = frame <= FRAME_LIMIT * yardstick and max(changes) <= CHANGE_LIMIT * yardstick
    return is_quick and growth <= MEMORY_LIMIT


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not main(Path(sys.argv[1])))
