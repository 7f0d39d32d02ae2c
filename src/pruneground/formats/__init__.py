"""Read users' files: one module for each format, and one table of readers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from pruneground.base.errors import InputError, needing
from pruneground.base.options import CameraOptions
from pruneground.formats import recordings
from pruneground.formats.archives import ARCHIVES
from pruneground.formats.objects_json import ObjectList, parse_objects
from pruneground.formats.reading import (
    GZIP,
    AnyPath,
    References,
    gunzipped,
    naming,
    read_bytes,
    suffix_of,
)
from pruneground.formats.sources import source_of
from pruneground.geometry.arrays import bounds
from pruneground.geometry.scan import Scan

# A module is imported only for a file of its own, since its library may be slow to load or absent.
SCAN_READERS = {
    ".ply": "ply.parse_ply",
    ".glb": "gltf.parse_gltf",
    ".gltf": "gltf.parse_gltf",
    ".obj": "obj.parse_obj",
    ".stl": "stl.parse_stl",
    ".off": "off.parse_off",
    ".splat": "splats.parse_splat",
    ".spz": "spz.parse_spz",
    ".usdz": "usdz.parse_usdz",
    ".pcd": "pcd.parse_pcd",
    ".las": "las.parse_las",
    ".laz": "las.parse_las",
    ".e57": "e57.parse_e57",
    **dict.fromkeys(".xyz .xyzn .xyzrgb .pts .csv .tsv .txt .asc".split(), "text.parse_text"),
    ".npy": "arrays.parse_numpy",
    ".npz": "arrays.parse_numpy",
    ".bin": "arrays.parse_floats",
}
_REFERRING = (".ply", ".glb", ".gltf", ".obj")
_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".ppm", ".pgm", ".tif", ".tiff")


@dataclass(frozen=True)
class ScanFile:
    """A scan that has been read into memory, but not yet parsed.

    Attributes:
        contents: With `references`, all that decides what `parse` returns.
    """

    contents: Sequence[bytes]
    references: References
    parse: Callable[[], Scan]


def open_scan(path: Path, **camera: Unpack[CameraOptions]) -> ScanFile:
    """Read a scan file, an archive, a colour image with its depth, a recording or a capture."""
    has_camera = any(value is not None for value in camera.values())
    if recordings.is_recording(path):
        if has_camera:
            raise InputError(f"{path}: a recording states its own cameras and poses")
        fused = partial(recordings.fused_recording, path)
        return ScanFile([*recordings.digests(path)], References(path.parent), fused)
    source = source_of(path, SCAN_READERS, _IMAGES, has_camera)
    suffix, references = suffix_of(source), References(cast(AnyPath, source.parent))
    if source.is_dir() or suffix in _IMAGES or camera.get("depth") is not None:
        from pruneground.formats.frames import open_frames

        contents, parse = open_frames(source, _IMAGES, **camera)
    elif has_camera:
        raise InputError(
            f"{path}: --intrinsics, --depth-scale and --poses go with images, not with a scan"
        )
    elif suffix not in SCAN_READERS:
        with naming(path):
            path.stat()
            expected = ", ".join([*SCAN_READERS, *recordings.RECORDINGS, *ARCHIVES])
            raise InputError(f"not a scan that can be read; expected {expected}")
    else:
        is_gzipped = source.name.lower().endswith(".gz")
        contents = [suffix.encode(), content := read_bytes(source)]

        def parse() -> Scan:
            module, function = SCAN_READERS[suffix].split(".")
            with needing("formats", f"reading {suffix}"):
                reader = getattr(import_module(f"{__name__}.{module}"), function)
            # A browser may have unpacked a download, and kept its name.
            plain = gunzipped(content) if is_gzipped and content.startswith(GZIP) else content
            return reader(plain, references) if suffix in _REFERRING else reader(plain)

    return ScanFile(contents, references, naming(source)(parse))


def read_scan(path: Path, **camera: Unpack[CameraOptions]) -> Scan:
    """Read a scan as it is in the file."""
    return open_scan(path, **camera).parse()


def is_object_list(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".jsonl")


def read_objects(path: Path) -> ObjectList:
    """Read a list of boxes."""
    content = read_bytes(path)
    with naming(path):
        return parse_objects(content)


def summarise(path: Path, **camera: Unpack[CameraOptions]) -> dict[str, Any]:
    """Return a file's number of points, whether it has colour, and its bounds, as JSON values."""
    if is_object_list(path):
        objects = read_objects(path).objects()
        xyz = np.concatenate([item.box.corners() for item in objects])
        counts = {"points": 0, "objects": len(objects)}
        has_colour = any(item.rgb is not None for item in objects)
    else:
        scan = read_scan(path, **camera)
        xyz = scan.xyz if (finite := scan.finite()).all() else scan.xyz[finite]
        has_colour = scan.rgb is not None and not scan.declared.has_flat_colours
        counts = {"points": len(scan), "faces": 0 if scan.faces is None else len(scan.faces)}
    low, high = bounds(xyz)
    return counts | {"has_colour": has_colour, "min": low.tolist(), "max": high.tolist()}
