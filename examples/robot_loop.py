"""Keep a map up to date from a bag: python examples/robot_loop.py BAG MAP.pgmap SENTENCE [NAME]

It follows the object that the sentence means, and can give it a name for next time.
"""

import sys
from pathlib import Path

import pruneground

bag, saved, sentence, *name = sys.argv[1:]
scene = pruneground.load(saved) if Path(saved).exists() else pruneground.Scene.empty(up="z")


def report() -> pruneground.Match | None:
    match = next(iter(scene.ground(sentence).meant), None)
    if match is None:
        print("not seen")
    elif match.goal is None:
        print(f"{match.label} {match.id}: no free floor beside it yet")
    else:
        position, forward = (vector.round(2).tolist() for vector in match.goal)
        print(f"{match.label} {match.id}: go to {position}, and face {forward}")
    return match


for number, frame in enumerate(pruneground.read_recording(bag), 1):
    scene.add(frame)  # on a robot: scene.add_frame(rgb, depth, intrinsics, pose)
    if number % 150 == 0:
        report()

if (found := report()) and name:
    scene.rename(found.id, name[0])
scene.save(saved)
