"""Where a robot should stand to face an object: python examples/goal_pose.py SCAN SENTENCE"""

import json
import sys

import numpy as np

import pruneground

CLEARANCE, RADIUS, HEIGHT = 0.5, 0.25, 1.2  # metres: from the object, and the robot's own

scene = pruneground.load(sys.argv[1])
result = scene.ground(sys.argv[2])
if not result.found:
    sys.exit(" ".join(["Not found.", *result.notes]))

# The room frame is in metres, with z up and the floor at 0, however the file lies.
match, frame, room = result.meant[0], result.frame, result.room
box = frame.box_to_room(match.box)
heights = room.points.xyz[:, 2]
obstacles = room.points.xyz[(heights > 0.1) & (heights < HEIGHT), :2]

# Try its front first. If it has none, start from the side towards the middle of the room.
front = room.room.center - box.center if match.facing is None else match.facing @ frame.rotation
for turn in sorted(np.radians(np.arange(-165, 181, 15)), key=abs):
    angle = np.arctan2(front[1], front[0]) + turn
    outward = np.array([np.cos(angle), np.sin(angle), 0])
    reach = np.abs(outward @ box.rotation) @ box.size / 2
    spot = (box.center + outward * (reach + CLEARANCE)) * [1, 1, 0]
    is_free = np.hypot(*(obstacles - spot[:2]).T).min() > RADIUS
    if is_free and room.room.contains(spot[None], margin=0.1):
        goal = {"position": frame.to_file(spot), "forward": frame.rotation @ -outward}
        print(json.dumps({name: vector.round(3).tolist() for name, vector in goal.items()}))
        break
else:
    sys.exit(f"There is no room to stand by the {match.label}.")
