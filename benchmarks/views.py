"""Time the nine views of a scan and the pictures of a VLM's candidates, and check the limits.

    .venv/bin/python benchmarks/views.py DATA/scans/val/scene{0050,0063}_00.ply

The first scan sets the yardstick. Meshes are also drawn by pyrender on OSMesa, as the paper's
authors do; docs/speed.md says how to install that.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import Yardstick, seconds

import pruneground
from pruneground.geometry.objects import STRUCTURE
from pruneground.rendering.camera import Camera
from pruneground.rendering.framing import edge_views
from pruneground.stages.vlm import BOXED_SIDE
from pruneground.stages.vlm.close_views import CloseViews
from pruneground.stages.vlm.lineup import MOST_CANDIDATES, Lineup
from pruneground.stages.vlm.views import Views

LIMIT, LINEUP_LIMIT = 1 / 3, 1 / 2  # in Y
PEER_LIMIT = 1 / 5  # of pyrender's time


def with_pyrender(
    points: pruneground.Scan, room: pruneground.Box, tuned: bool
) -> Callable[[], list[np.ndarray]]:
    """Return a job that draws the same views, unlit.

    The authors go through trimesh, with flat faces, and open a context for each size. The `tuned`
    job hands over the arrays as they are, to contexts that are already open.
    """
    os.environ["PYOPENGL_PLATFORM"] = "osmesa"
    import pyrender
    import trimesh

    cameras = [Camera.above(room, (BOXED_SIDE, BOXED_SIDE)), *edge_views(room, (512, 512))]
    kept = {size: pyrender.OffscreenRenderer(*size) for size in {c.size for c in cameras}}

    def mesh() -> pyrender.Mesh:
        if tuned:
            return pyrender.Mesh(
                [pyrender.Primitive(points.xyz, color_0=points.rgb, indices=points.faces)]
            )
        loaded = trimesh.Trimesh(points.xyz, points.faces, vertex_colors=points.rgb, process=False)
        return pyrender.Mesh.from_trimesh(loaded, smooth=False)

    def draw() -> list[np.ndarray]:
        images = []
        for size in kept:
            scene, renderer = (
                pyrender.Scene(),
                kept[size] if tuned else pyrender.OffscreenRenderer(*size),
            )
            scene.add(mesh())
            for camera in (camera for camera in cameras if camera.size == size):
                pose, half = np.eye(4), size[0] / camera.scale / 2
                pose[:3] = np.c_[camera.axes.T * [1, -1, -1], camera.position]
                lens = (
                    pyrender.PerspectiveCamera(np.pi / 2)
                    if camera.perspective
                    else pyrender.OrthographicCamera(half, half)
                )
                scene.main_camera_node = scene.add(lens, pose=pose)
                images.append(renderer.render(scene, pyrender.RenderFlags.FLAT)[0])
            if not tuned:
                renderer.delete()
        return images

    if not all(np.ptp(image) > 50 for image in draw()):
        sys.exit("pyrender drew nothing")
    return draw


def measure(path: Path, yardstick: Yardstick) -> bool:
    """Print a scan's times, and return whether they are within the limits."""
    scan = pruneground.load(path).prepared
    points, room = scan.points, scan.room
    ours = yardstick.of(lambda: Views(points, room).overview, 5)
    print(f"{path.name}: {ours}")
    things = [item for item in scan.objects if item.label not in STRUCTURE][:MOST_CANDIDATES]
    views, lineup = Views.of(scan), Lineup.of(scan)
    first = yardstick.of(
        lambda: Lineup(scan, views, CloseViews(scan, views)).images(things, None), 3
    )
    again = seconds(lambda: lineup.images(things, None), 9)
    print(f"  {len(things)} candidates: {first}; again, {again * 1000:.0f} ms")
    is_quick = ours.in_y < LIMIT and first.in_y < LINEUP_LIMIT
    if points.faces is None:
        return is_quick
    peer, tuned = (seconds(with_pyrender(points, room, tuned)) for tuned in (False, True))
    for name, time in (("as the authors call it", peer), ("tuned", tuned)):
        print(f"  pyrender, {name}: {time * 1000:.0f} ms, {time / ours.seconds:.1f} times as long")
    return is_quick and ours.seconds <= PEER_LIMIT * peer


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    yardstick = Yardstick(Path(sys.argv[1]))
    missed = [name for name in sys.argv[1:] if not measure(Path(name), yardstick)]
    print(f"{yardstick} on {os.cpu_count()} cores")
    print(f"Over a limit: {', '.join(missed)}" if missed else "Within the limits")
    sys.exit(bool(missed))
