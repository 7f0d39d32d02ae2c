"""ROS 1 and ROS 2 bags, and MCAP files."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pruneground.base.errors import needing
from pruneground.formats.reading import naming
from pruneground.geometry.scan import Declared, Scan

if TYPE_CHECKING:
    from pruneground.formats.posed import Posed

RECORDINGS = (".bag", ".mcap", ".db3")


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in RECORDINGS or bool(path.is_dir() and _parts(path))


def read_recording(path: str | Path) -> Iterator["Posed"]:
    """Yield a recording's depth frames, or else its clouds, each posed in the root frame of tf."""
    with needing("formats", "reading a recording"):
        from pruneground.formats.recordings.playing import played
    with naming(Path(path)):
        Path(path).stat()
        yield from played(Path(path))


def digests(path: Path) -> Iterator[bytes]:
    """Stand for a recording's content, which may not fit in memory."""
    with naming(path):
        for part in _parts(path) if path.is_dir() else [path]:
            with part.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()


def fused_recording(path: Path) -> Scan:
    from pruneground.formats.posed import fused_scan
    from pruneground.geometry.fusion.voxel_map import VoxelMap

    voxels = VoxelMap()
    for posed in read_recording(path):
        with naming(path):
            posed.fuse_into(voxels)
    with naming(path):
        return replace(fused_scan(voxels), declared=Declared((0, 0, 1), 1))


def _parts(folder: Path) -> list[Path]:
    """Return the files of a ROS 2 bag."""
    if not (folder / "metadata.yaml").is_file():
        return []
    return sorted(part for kind in ("db3", "mcap") for part in folder.glob(f"*.{kind}*"))
