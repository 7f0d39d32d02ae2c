"""Frames and clouds as a server gets them: as files."""

from collections.abc import Sequence
from pathlib import Path

from pruneground.formats import read_scan
from pruneground.formats.posed import Posed
from pruneground.formats.rgbd import parse_image


def posed_frame(
    rgb: bytes | None,
    depth: bytes,
    intrinsics: Sequence[float],
    pose: Sequence[float],
    depth_scale: float | None,
) -> Posed:
    image = parse_image(rgb, colour=True) if rgb else None
    return Posed.of_frame(image, parse_image(depth, colour=False), intrinsics, pose, depth_scale)


def posed_cloud(path: Path, pose: Sequence[float] | None) -> Posed:
    scan = read_scan(path)
    return Posed.of_cloud(scan.xyz, scan.rgb, pose)
