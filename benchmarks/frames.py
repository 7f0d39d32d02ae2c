"""Measure accuracy on the val scans when they are saved in other frames and formats.

    .venv/bin/python benchmarks/frames.py DATA

Each scan is written to a file and loaded with no options. Each answer's `box` is mapped back, and
the box around its corners is held against the truth. The clean scans are judged the same way.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import pruneground
from pruneground import Box, Frame, Scan
from pruneground.app.saving import save_points
from pruneground.formats import read_scan
from pruneground.geometry.box import iou
from pruneground.research.evaluation.dataset import Dataset

MEAN_LOSS, WORST_LOSS = 3.0, 6.0  # points of Acc@0.25
SURVEY = np.array([500_000.0, 5_400_000, 300])


def turned(axes: str, *degrees: float) -> Frame:
    return Frame(
        rotation=Rotation.from_euler(axes, degrees, degrees=True).as_matrix().reshape(3, 3)
    )


def save_ply(scan: Scan, folder: Path) -> Path:
    save_points(scan, folder / "scan.ply")
    return folder / "scan.ply"


def save_glb(scan: Scan, folder: Path) -> Path:
    """Give each face a 2x2 block of the texture, with a texel for each corner."""
    side = int(np.ceil(np.sqrt(len(scan.faces))))
    blocks = np.stack(np.divmod(np.arange(len(scan.faces)), side), axis=1)
    texels = blocks[:, None] * 2 + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    image = np.zeros((2 * side, 2 * side, 3), np.uint8)
    image[texels[..., 0], texels[..., 1]] = scan.rgb[scan.faces[:, [0, 1, 2, 1]]]
    down, across = (texels[:, :3].reshape(-1, 2).T + 0.5) / (2 * side)
    visual = trimesh.visual.TextureVisuals(np.c_[across, 1 - down], image=Image.fromarray(image))
    corners = np.arange(scan.faces.size).reshape(-1, 3)
    mesh = trimesh.Trimesh(scan.xyz[scan.faces.ravel()], corners, visual=visual, process=False)
    mesh.export(folder / "scan.glb")
    return folder / "scan.glb"


def save_laz(scan: Scan, folder: Path) -> Path:
    file = laspy.create(point_format=2)
    file.header.offsets, file.header.scales = scan.xyz.min(axis=0), np.full(3, 0.001)
    file.x, file.y, file.z = scan.xyz.T
    file.red, file.green, file.blue = scan.rgb.T.astype(np.uint16) * 257
    file.write(folder / "scan.laz")
    return folder / "scan.laz"


def save_splat(scan: Scan, folder: Path) -> Path:
    """Put a Gaussian on each vertex, and add a tenth as many faint ones in the air."""
    random, count = np.random.default_rng(0), len(scan) // 10
    box = Box.around(scan.xyz)
    xyz = np.vstack([scan.xyz, random.uniform(box.low - 1, box.high + 1, (count, 3))])
    harmonics = (np.vstack([scan.rgb / 255, random.random((count, 3))]) - 0.5) / 0.2820948
    fields = {f"f_dc_{n}": harmonics[:, n] for n in range(3)}
    fields["opacity"] = np.r_[random.normal(3, 1.5, len(scan)), random.normal(-4, 0.5, count)]
    fields |= {f"scale_{n}": np.full(len(xyz), -4.5) for n in range(3)}
    fields |= {f"rot_{n}": np.full(len(xyz), float(n == 0)) for n in range(4)}
    return save_ply(Scan(xyz, fields={k: v.astype(np.float32) for k, v in fields.items()}), folder)


Variant = tuple[Frame, Callable[[Scan, Path], Path]]
FRAMES: dict[str, Variant] = {
    "y up": (turned("x", -90), save_ply),
    "z down": (turned("x", 180), save_ply),
    "tilted 20, turned 37": (turned("xz", 20, 37), save_ply),
    "millimetres": (Frame(metres_per_unit=0.001), save_ply),
    "scaled by 0.27": (Frame(metres_per_unit=1 / 0.27), save_ply),
    "survey coordinates": (Frame(SURVEY), save_ply),
}
FORMATS: dict[str, Variant] = {
    "textured GLB, y up": (turned("x", -90), save_glb),
    "LAZ, survey coordinates": (Frame(SURVEY), save_laz),
    "splat, y down": (turned("x", 90), save_splat),
}


def measure(data: Dataset, scans: dict[str, Scan], variant: Variant) -> tuple[float, str]:
    """Return Acc@0.25, and the worst errors of up and of the unit."""
    (frame, save), right, tilts, scales = variant, [], [], []
    sentences = defaultdict(list)
    for sentence in data.sentences("val"):
        if sentence.dataset == "scanrefer":
            sentences[sentence.scene].append(sentence)
    for name, scan in scans.items():
        with tempfile.TemporaryDirectory() as folder:
            moved = replace(scan, xyz=frame.to_file(scan.xyz), fields={})
            scene = pruneground.load(save(moved, Path(folder)), cache=False)
        found = scene.prepared.frame
        tilts.append(np.degrees(np.arccos(min(found.up @ frame.up, 1))))
        scales.append(abs(found.metres_per_unit / frame.metres_per_unit - 1))
        for sentence in sentences[name]:
            true, meant = data.target(sentence).box, scene.ground(sentence.text).meant[:1]
            boxes = [frame.box_to_room(match.box) for match in meant]
            right.append(any(iou(b.low, b.high, true.low, true.high) >= 0.25 for b in boxes))
    errors = (
        f"{len(right)} sentences; up within {max(tilts):.1f} degrees, unit within {max(scales):.0%}"
    )
    return 100 * float(np.mean(right)), errors


def pieces(scans: dict[str, Scan]) -> None:
    """Count how often up is misjudged in pieces from 1.4 to 2.6 m across."""
    random, wrong = np.random.default_rng(0), []
    for xyz in [scan.xyz for scan in scans.values()] * 5:
        apart = np.abs(xyz - random.choice(xyz))[:, :2].max(axis=1)
        piece = Scan(xyz[apart < random.uniform(0.7, 1.3)])
        turns = (np.eye(3), Rotation.random(rng=random).as_matrix())
        found = (pruneground.Scene.from_points(piece.xyz @ turn).prepared.frame for turn in turns)
        wrong.append(
            [f.up @ t[2] < np.cos(np.radians(10)) for f, t in zip(found, turns, strict=True)]
        )
    level, tumbled = np.sum(wrong, axis=0)
    print(f"Of {len(wrong)} small pieces, up is wrong in {level}, and in {tumbled} once turned")


def main(data: Dataset) -> int:
    scans = {name: read_scan(path) for name, path in data.scans("val").items()}
    meshes = {name: scan for name, scan in scans.items() if scan.faces is not None}
    passed = True
    for own, variants in ((scans, FRAMES), (meshes, FORMATS)):
        clean, errors = measure(data, own, (Frame(), save_ply))
        print(f"{f'clean, {len(own)} scans':26}{clean:5.1f}  {errors}", flush=True)
        losses = []
        for name, variant in variants.items():
            accuracy, errors = measure(data, own, variant)
            losses.append(clean - accuracy)
            print(f"  {name:24}{accuracy:5.1f}  {errors}", flush=True)
        print(f"  mean loss {np.mean(losses):.1f}, worst {max(losses):.1f}")
        passed &= np.mean(losses) <= MEAN_LOSS and max(losses) <= WORST_LOSS
    pieces(scans)
    print("Within the limits" if passed else "Over the limits")
    return not passed


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Dataset(sys.argv[1])))
