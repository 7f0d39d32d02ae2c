"""Load scans as people saved them, and hold up and the answers against each folder's truth.json.

.venv/bin/python benchmarks/own_scans.py DATA/own-scans [--open-vocabulary] [--open-models]
"""

import json
import sys
from pathlib import Path

import numpy as np

import pruneground

UP_WITHIN, UNIT_WITHIN, NEAR = 10.0, 0.2, 0.5  # degrees, a share, and metres from the centre


def measure(folder: Path, options: dict) -> tuple[bool, list[bool]]:
    """Return whether up and the unit are right, and whether each answer is."""
    truth, camera = json.loads((folder / "truth.json").read_bytes()), {}
    if "depth_file" in truth:
        stated = truth["intrinsics"]
        camera = {
            "depth": folder / truth["depth_file"],
            "intrinsics": [stated[key] for key in ("fx", "fy", "cx", "cy")],
            "depth_scale": stated["depth_units_per_metre"],
        }
    scene = pruneground.load(folder / truth["file"], **options, **camera)
    frame, unit = scene.prepared.frame, truth["metres_per_unit"]
    tilt = np.degrees(np.arccos(min(frame.up @ truth["up"] / np.linalg.norm(truth["up"]), 1)))
    print(f"{folder.name}: up {tilt:.1f} degrees off, unit {frame.metres_per_unit / unit:.2f}x")
    right = []
    for query in truth["queries"]:
        meant = scene.ground(query["text"]).meant[:1]
        misses = [np.linalg.norm(match.box.center - query["center"]) * unit for match in meant]
        right.append(any(miss <= NEAR for miss in misses))
        print(f"  {query['text']}: {f'{misses[0]:.2f} m' if misses else 'not found'}", flush=True)
    return tilt <= UP_WITHIN and abs(frame.metres_per_unit / unit - 1) <= UNIT_WITHIN, right


def main(root: Path, options: dict) -> int:
    folders = sorted(path.parent for path in root.glob("*/truth.json"))
    ups, answers = zip(*(measure(folder, options) for folder in folders), strict=True)
    right = np.concatenate(answers)
    print(f"Right: {sum(ups)} of {len(ups)} frames, and {right.sum()} of {len(right)} answers")
    return not all(ups) or right.mean() < 0.5


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    options = {"open_vocabulary": "--open-vocabulary" in sys.argv}
    options["models"] = "open" if "--open-models" in sys.argv else None
    sys.exit(int(main(Path(sys.argv[1]), options)))
