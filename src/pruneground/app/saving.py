"""The files that commands write."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pruneground.answers.inventory import as_csv
from pruneground.answers.result import Match
from pruneground.base.output import check_output, replacing
from pruneground.formats.ply import write_ply
from pruneground.geometry.scan import Scan

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
POINT_SUFFIXES = (".ply",)
ROW_SUFFIXES = (".txt", ".npy")
TABLE_SUFFIXES = (".csv",)


def planned(
    path: Path | None, count: int, suffixes: Collection[str], inputs: Sequence[Path | None]
) -> Sequence[Path | None]:
    """Return a path for each of `count` answers, having checked them before any work is done."""
    if path is None:
        return [None] * count
    check_output(path, suffixes, inputs if count == 1 else ())
    if count == 1:
        return [path]
    paths = [path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1)]
    for numbered in paths:
        check_output(numbered, suffixes, inputs)
    return paths


def save_points(scan: Scan, path: Path) -> None:
    with replacing(path) as file:
        write_ply(scan, file)


def save_rows(scan: Scan, path: Path) -> None:
    """Write which rows of the input a scan's points are, counting from 0."""
    rows = (origins := scan.origins())[origins >= 0]
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, rows)
        else:
            file.write("".join(f"{row}\n" for row in rows.tolist()).encode())


def save_table(matches: Sequence[Match], path: Path) -> None:
    save_bytes(as_csv(matches), path)


def save_picture(image: Image, path: Path) -> None:
    save_bytes(encoded(image, PICTURE_SUFFIXES[path.suffix.lower()]), path)


def save_bytes(content: bytes, path: Path) -> None:
    with replacing(path) as file:
        file.write(content)


def encoded(image: Image, kind: str = "PNG") -> bytes:
    image.save(content := BytesIO(), kind, compress_level=2, quality=92)
    return content.getvalue()
