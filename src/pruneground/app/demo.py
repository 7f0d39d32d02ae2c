"""A generated room, put through the same pipeline as any user's file."""

import multiprocessing
import shutil
import sys
from pathlib import Path

from pruneground.api import load
from pruneground.app import saving, terminal
from pruneground.geometry.box import Box
from pruneground.research.synthetic.rooms import demo_room

SENTENCES = (
    "the chair closest to the window",
    "the pillow on the couch",
    "Find the red chair. It is next to the table.",
    "the plant in the corner",
)


def run_demo(folder: Path) -> bool:
    """Write the room and a picture of the first answer. Return whether everything was found."""
    room, picture = folder / "room.ply", folder / "answer.png"
    folder.mkdir(exist_ok=True)
    # Numba compiles the drawing code on first use, so another process gets that done meanwhile.
    compiler = multiprocessing.get_context("spawn").Process(target=_draw_anything, daemon=True)
    compiler.start()
    with terminal.progress_bar(log=True) as progress:
        progress("Furnishing a room", 0)
        saving.save_points(demo_room().scan()[0], room)
        scene = load(room, progress=progress)
        results = [scene.ground(sentence) for sentence in SENTENCES]
        progress("Drawing", 0.9)
        compiler.join()
        saving.save_picture(scene.picture(results[0]), picture)
    for result in results:
        terminal.print_result(result)
    terminal.say(f"Wrote {room} and {picture}. Try your own sentence:")
    command = "pruneground" if shutil.which("pruneground") else f"{sys.executable} -m pruneground"
    terminal.say(f'  {command} ground {room} "the lamp next to the couch" --picture lamp.png')
    return all(result.found for result in results)


def _draw_anything() -> None:
    from pruneground.rendering.camera import Camera
    from pruneground.rendering.raster import render
    from pruneground.stages.vlm.views import Views

    scan = demo_room().scan(spacing=0.2)[0]
    views = Views(scan, room := Box.around(scan.xyz))
    camera = Camera.looking_at(room.high, room.center, (8, 8))
    render(views.model, camera, views.shown(camera))
