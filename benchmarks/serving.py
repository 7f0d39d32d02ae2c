"""Load the HTTP service, and time it, the viewer and batches against the library.

    .venv/bin/python benchmarks/serving.py SCAN.ply OTHER.ply ...

It needs the `test` extra. Sentences go to the first scan, and the others are uploaded meanwhile.
The last scan and a building made of them all are timed too.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx2
import numpy as np
import psutil
from buildings import side_by_side
from speed import SENTENCES, command
from timing import seconds

import pruneground
from pruneground.app.saving import save_points
from pruneground.app.viewer.cameras import Cameras
from pruneground.app.viewer.server import PrivateServer
from pruneground.app.viewer.stage import Stage
from pruneground.formats import read_scan

CLIENTS, UPLOADERS, DURATION = 16, 2, 60  # the last in seconds
OVERHEAD, GROWTH, STALL = 0.005, 1.1, 4  # seconds, of memory, and of a sentence's time
BATCH_GAIN = 1.7  # of two cores over one
BUDGET = 150  # MB, so that scenes have to make room


def upload(client: httpx2.Client, path: Path) -> str:
    response = client.post("/scenes", files={"scan": (path.name, path.read_bytes())})
    return f"/scenes/{response.raise_for_status().json()['id']}"


def ask(client: httpx2.Client, scene: str, sentence: str) -> dict:
    return client.post(f"{scene}/ground", json={"query": sentence}).raise_for_status().json()


def overhead(client: httpx2.Client, path: Path) -> bool:
    room, scene = upload(client, path), pruneground.load(path)
    drawing = seconds(lambda: client.get(f"{room}/picture", params={"query": SENTENCES[1]}), 3)
    pairs = [
        [seconds(lambda s=s: ask(client, room, s)), seconds(lambda s=s: scene.ground(s).to_dict())]
        for s in SENTENCES * 5
    ]
    over_http, in_process = np.median(pairs, axis=0)
    print(
        f"HTTP, {scene.building.point_count:,} points:"
        f" {drawing * 1000:.0f} ms for a picture, {over_http * 1000:.1f} ms for a sentence"
        f" against {in_process * 1000:.1f} ms in process"
    )
    client.delete(room)
    return np.median(np.subtract(*np.transpose(pairs))) <= OVERHEAD


def stall(client: httpx2.Client, room: str, building: Path) -> bool:
    usual, times = seconds(lambda: ask(client, room, SENTENCES[1])), []
    with ThreadPoolExecutor(1) as pool:
        uploading = pool.submit(upload, client, building)
        while not uploading.done():
            start = time.perf_counter()
            ask(client, room, SENTENCES[1])
            times.append(time.perf_counter() - start)
    client.delete(uploading.result())
    middle, slow, worst = np.quantile(times, [0.5, 0.95, 1]) * 1000
    print(
        f"While a building is prepared: median {middle:.0f}, 95% {slow:.0f}, worst {worst:.0f} ms"
    )
    return middle / 1000 <= STALL * usual


def load(client: httpx2.Client, room: str, paths: list[Path], server: psutil.Process) -> bool:
    scenes = {path: pruneground.load(path, cache=False) for path in paths}
    expected = {(p, s): scene.ground(s).to_dict() for p, scene in scenes.items() for s in SENTENCES}
    end = time.monotonic() + DURATION

    def call(number: int) -> list[bool]:
        same, others = [], cycle(paths[1:])
        while time.monotonic() < end:
            path = next(others) if number < UPLOADERS else paths[0]
            scene = upload(client, path) if number < UPLOADERS else room
            same += [ask(client, scene, s) == expected[path, s] for s in SENTENCES]
        return same

    with ThreadPoolExecutor(CLIENTS) as pool:
        callers, memory = pool.map(call, range(CLIENTS)), []
        while time.monotonic() < end:
            time.sleep(1)
            memory.append(server.memory_info().rss / 1e6)
        same = np.concatenate(list(callers))
    _, middle, last = (max(third) for third in np.array_split(memory, 3))
    print(
        f"{CLIENTS} clients: {same.sum()} of {len(same)} answers as from one,"
        f" {len(client.get('/scenes').json())} uploads; {middle:.0f} MB, then {last:.0f} MB"
    )
    return same.all() and last <= GROWTH * middle


def service(paths: list[Path], building: Path, scratch: Path) -> bool:
    line = [sys.executable, "-m", "pruneground", "serve", "--port", "0", "--memory", str(BUDGET)]
    with subprocess.Popen([*line, "--store", scratch / "store"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline().decode())[0]
            with httpx2.Client(base_url=address, timeout=300, trust_env=False) as client:
                room = upload(client, paths[0])
                passed = stall(client, room, building)
                for path in (paths[0], paths[-1], building):
                    passed &= overhead(client, path)
                return passed & load(client, room, paths, psutil.Process(server.pid))
        finally:
            server.terminate()


def viewer(path: Path) -> None:
    """Time the viewer's own work. How fast a browser draws depends on its GPU."""
    scene, server, start = pruneground.load(path), PrivateServer(0), time.perf_counter()
    stage = Stage(server, Cameras(server), scene)
    opening, results = time.perf_counter() - start, [scene.ground(s) for s in SENTENCES]

    def show(result: pruneground.Result) -> None:
        stage.show(result.meant, result.matches[0].anchors, result)
        stage.look_at(result.meant or result.matches)

    each = seconds(lambda: [*map(show, results)], 3) / len(results)
    print(
        f"Viewer, {scene.building.point_count:,} points:"
        f" {opening:.1f} s to open, {each * 1000:.0f} ms to show an answer"
    )


def batch(paths: list[Path], scratch: Path) -> bool:
    rows = [{"scan": str(path), "query": s} for path in paths for s in SENTENCES * 16]
    (table := scratch / "table.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cores, times = os.sched_getaffinity(0), []
    for run, count in enumerate((1, 2) * 3):
        os.sched_setaffinity(0, sorted(cores)[:count])
        times.append(command("batch", table, PRUNEGROUND_CACHE=str(scratch / f"{run}"))[0])
    os.sched_setaffinity(0, cores)
    pairs = np.reshape(times, (-1, 2))
    (one, two), gain = np.median(pairs, axis=0), np.median(pairs[:, 0] / pairs[:, 1])
    print(
        f"Batch, {len(rows)} rows in {len(paths)} new scans: {one:.1f} s on one core,"
        f" {two:.1f} s on two, {gain:.2f}x"
    )
    return gain >= BATCH_GAIN


def main(paths: list[Path], scratch: Path) -> int:
    os.environ["PRUNEGROUND_CACHE"] = str(scratch)
    building = scratch / "building.ply"
    save_points(side_by_side([read_scan(path) for path in paths] * 2, 5)[0], building)
    passed = service(paths, building, scratch)
    passed &= batch(paths, scratch)
    for path in (paths[0], paths[-1], building):
        viewer(path)
    print("Within the limits" if passed else "Over the limits")
    return not passed


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main([Path(name).resolve() for name in sys.argv[1:]], Path(folder)))
