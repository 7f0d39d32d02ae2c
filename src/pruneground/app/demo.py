"""A generated room, put through the same pipeline as any user's file."""

import shutil
import sys
from pathlib import Path

from pruneground.api import load
from pruneground.app import saving, terminal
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
    with terminal.progress_bar(log=True) as progress:
        progress("Furnishing a room", 0)
        saving.save_points(demo_room().scan()[0], room)
        scene = load(room, progress=progress)
        results = [scene.ground(sentence) for sentence in SENTENCES]
        progress("Drawing", 0.9)
        saving.save_picture(scene.picture(results[0]), picture)
    for result in results:
        terminal.print_result(result)
    terminal.say(f"Wrote {room} and {picture}. Try your own sentence:")
    command = "pruneground" if shutil.which("pruneground") else f"{sys.executable} -m pruneground"
    terminal.say(f'  {command} ground {room} "the lamp next to the couch" --picture lamp.png')
    return all(result.found for result in results)
