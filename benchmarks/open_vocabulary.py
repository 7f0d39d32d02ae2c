"""Run the open vocabulary with the real SigLIP: what it finds, and what it costs.

    .venv/bin/python benchmarks/open_vocabulary.py DATA/scans/val/scene0050_00.ply

The first run downloads the model. It fails if stripes are not told from plain cloth, or if a
sentence whose vectors are known takes over three times as long as without the open vocabulary.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import seconds

import pruneground
from pruneground.research.synthetic.rooms import demo_room

REPEAT_LIMIT = 3
CLOTHS = {"blue": (40, 60, 140), "red": (170, 40, 40), "green": (40, 110, 60), "grey": (70, 70, 70)}


def cushions_told_apart() -> tuple[int, int]:
    """Ask for a striped and a plain cushion of the same mean colour, each way round."""
    scan, instances, objects = demo_room().scan(spacing=0.012)
    (pillow,) = (item for item in objects if item.label == "pillow")
    own, shift = instances == pillow.id, np.array([0.9, 0, 0])
    xyz = np.vstack([scan.xyz[~own], scan.xyz[own], scan.xyz[own] + shift])
    centers, right = (pillow.box.center, pillow.box.center + shift), []
    for cloth in CLOTHS.values():
        striped = np.where(scan.xyz[own, :1] // 0.045 % 2, cloth, (225, 225, 225))
        covers = {"striped": striped, "plain": np.broadcast_to(striped.mean(axis=0), striped.shape)}
        for order in (["striped", "plain"], ["plain", "striped"]):
            rgb = np.vstack([scan.rgb[~own], *(covers[word] for word in order)]).astype(np.uint8)
            scene = pruneground.Scene.from_points(xyz, rgb, open_vocabulary=True)
            for word, center in zip(order, centers, strict=True):
                meant = scene.ground(f"the {word} cushion").meant
                right.append(any(match.box.contains(center[None])[0] for match in meant))
    return sum(right), len(right)


def main(path: Path) -> int:
    right, asked = cushions_told_apart()
    print(f"Striped and plain cushions told apart: {right} of {asked}")
    plain, scene = pruneground.load(path), pruneground.load(path, open_vocabulary=True)
    for sentence in ("the black chair", "the piano", "the giraffe", "the umbrella"):
        start = time.perf_counter()
        result = scene.ground(sentence)
        elapsed = time.perf_counter() - start
        answer = [(m.label, round(m.score, 2), m.aabb.center.round(1)) for m in result.meant]
        print(f"  {sentence:18}{elapsed:6.2f} s  {answer}")
    again, without = (seconds(lambda s=s: s.ground("the black chair")) for s in (scene, plain))
    print(f"  asked again {again * 1000:.1f} ms, {again / without:.1f} times as long as without")
    return right < 0.85 * asked or again > REPEAT_LIMIT * without


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PRUNEGROUND_CACHE"] = folder
        sys.exit(main(Path(sys.argv[1])))
