"""Write scanned rooms as a data folder, in the layout of docs/data.md."""

import gzip
import json
from pathlib import Path

import numpy as np

from pruneground.base.output import replacing
from pruneground.base.progress import Progress
from pruneground.formats.ply import write_ply
from pruneground.geometry.arrays import rounded
from pruneground.geometry.box import Box
from pruneground.geometry.scan import Scan
from pruneground.research.evaluation.tables import SPLITS
from pruneground.research.training.homes.scanning import Scanned
from pruneground.research.training.homes.speaking import Row, spoken

_FEWEST_POINTS = 8


def object_rows(scene: str, scan: Scanned) -> list[Row]:
    """Return the things that were seen, each with the box around what was seen of it."""
    rows = []
    for number, (thing, facing, colour) in enumerate(scan.things):
        if (own := scan.owners == number).sum() >= _FEWEST_POINTS:
            xyz, rgb = scan.xyz[own].astype(float), scan.rgb[own] * 255
            thirds = np.array_split(rgb[rgb.sum(axis=1).argsort()], 3)
            row = {"scene": scene, "id": number, "label": thing.label, "shade": colour}
            row |= {"rgb": rgb.mean(axis=0).round().tolist(), "centroid": rounded(xyz.mean(axis=0))}
            row |= {"facing": None if facing is None else rounded(facing)}
            palette = [part.mean(axis=0).round().tolist() for part in thirds]
            row |= {"palette": {"rgb": palette, "weights": [1 / 3] * 3}}
            rows.append(row | Box.around(xyz).to_dict(rotation=False))
    return rows


def write_points(root: Path, scene: str, scan: Scanned) -> None:
    with replacing(root / "scans" / "train" / f"{scene}.ply") as file:
        write_ply(Scan.from_arrays(scan.xyz, scan.rgb), file)
    with replacing(root / "scans" / "train" / f"{scene}.labels.npz") as file:
        np.savez_compressed(file, instance=scan.owners.astype(np.int16))


def write_tables(root: Path, scenes: list[list[Row]], progress: Progress) -> None:
    """Write the objects, and sentences about them. The splits come last, to mark it as whole."""
    objects = [row for rows in scenes for row in rows]
    tables = {"objects": objects, "object_colours": [row | row["palette"] for row in objects]}
    for number, rows in enumerate(scenes):
        progress("Describing rooms", number / len(scenes))
        for name, new in zip(("queries", "train_phrases"), spoken(rows), strict=True):
            tables.setdefault(name, []).extend(new)
    (root / SPLITS).parent.mkdir(exist_ok=True)
    for name, rows in tables.items():
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        with replacing((root / SPLITS).with_name(f"{name}.jsonl.gz")) as file:
            file.write(gzip.compress(lines.encode(), mtime=0))
    with replacing(root / SPLITS) as file:
        file.write(json.dumps({"train": [rows[0]["scene"] for rows in scenes], "val": []}).encode())
