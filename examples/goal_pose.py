"""Where a robot should stand to face an object: python examples/goal_pose.py SCAN SENTENCE"""

import json
import sys

import pruneground

scene = pruneground.load(sys.argv[1], robot_radius=0.25)
result = scene.ground(sys.argv[2])
if not result.found:
    sys.exit(" ".join(["Not found.", *result.notes]))
if (match := result.meant[0]).goal is None:
    sys.exit(f"There is no room to stand by the {match.label}.")
print(json.dumps(match.to_dict()["goal"]))
