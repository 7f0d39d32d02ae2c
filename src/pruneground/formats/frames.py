"""Find the files of one RGB-D frame, or of a folder of posed frames, and fuse them."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pruneground.errors import InputError
from pruneground.formats.meshes import placed
from pruneground.formats.reading import decoding, naming, read_bytes
from pruneground.formats.rgbd import (
    intrinsics_from,
    one_frame,
    parse_image,
    parse_intrinsics,
    unprojected,
)
from pruneground.formats.trajectories import parse_poses
from pruneground.geometry.arrays import Floats
from pruneground.geometry.scan import Declared, Scan
from pruneground.geometry.voxels import one_per_voxel

_Opened: TypeAlias = tuple[list[bytes], Callable[[], Scan]]

_MOST_FRAMES = 300
_VOXEL = 0.012  # metres
_FRAMES_AT_ONCE = 20
_ON_TIME = 0.05  # seconds between an image and its pose


def open_frames(
    path: Path,
    suffixes: Collection[str],
    depth: str | Path | None = None,
    intrinsics: str | Path | Sequence[float] | None = None,
    depth_scale: float | None = None,
) -> _Opened:
    """Return all that decides the scan, and a function that makes it."""
    camera = None if intrinsics is None else _camera(intrinsics)
    if path.is_dir():
        if depth is not None:
            raise InputError(f"{path}: --depth goes with one colour image, not with a folder")
        with naming(path):
            return _open_folder(path, suffixes, camera, depth_scale)
    image = read_bytes(path)
    if camera is None:
        raise InputError(f"{path}: an RGB-D frame needs --depth and --intrinsics")
    readings = image if depth is None else read_bytes(Path(depth))

    def parse() -> Scan:
        values = parse_image(readings, colour=False)
        if depth is None and values.dtype == np.uint8:
            raise InputError("a colour image needs its --depth")
        rgb = None if depth is None else parse_image(image, colour=True)
        return one_frame(rgb, values, camera, depth_scale)

    return [image, readings, camera.tobytes(), repr(depth_scale).encode()], parse


def _camera(given: str | Path | Sequence[float]) -> Floats:
    if not isinstance(given, str | Path):
        return intrinsics_from(given)
    if isinstance(given, str) and re.fullmatch(r"[-+\d\s.,;eE]+", given):
        return parse_intrinsics(given.encode())
    content = read_bytes(Path(given))
    with naming(Path(given)):
        return parse_intrinsics(content)


def _open_folder(
    folder: Path, suffixes: Collection[str], camera: Floats | None, depth_scale: float | None
) -> _Opened:
    files = {
        path: path.relative_to(folder).as_posix().lower()
        for path in sorted((*folder.glob("*"), *folder.glob("*/*")))
        if path.is_file() and not path.name.startswith(".")
    }

    def named(pattern: str, endings: Collection[str]) -> list[Path]:
        return [
            p for p, n in files.items() if re.search(pattern, n) and p.suffix.lower() in endings
        ]

    depths = _numbered(named("depth", (*suffixes, ".npy")))
    if not depths:
        raise InputError('the folder holds no numbered images with "depth" in their path')
    colours = _numbered(named("^(?!.*(depth|label|instance|mask|conf))", suffixes))
    if camera is None:
        stated = named(
            "intrinsic|camera(?!.*(pose|traj))|calib", (".txt", ".json", ".yaml", ".yml")
        )
        if not stated:
            raise InputError("the folder holds no file of intrinsics; give --intrinsics")
        camera = _camera(max(stated, key=lambda path: "depth" in files[path]))
    chosen = list(depths)[:: -(-len(depths) // _MOST_FRAMES)]
    pose_files = named("pose|traj|groundtruth|odometry", (".txt", ".log")) or named("", (".log",))
    poses = _poses(pose_files, list(depths), chosen)
    frames = [
        (read_bytes(depths[n]), read_bytes(_nearest(colours, n)) if colours else b"", poses[n])
        for n in chosen
        if n in poses and np.isfinite(poses[n]).all()
    ]
    if not frames:
        raise InputError("none of the depth images has a pose")
    contents = [part for *images, pose in frames for part in (*images, pose.tobytes())]
    settings = [camera.tobytes(), repr(depth_scale).encode()]
    return contents + settings, lambda: _fused(frames, camera, depth_scale)


def _numbered(paths: list[Path]) -> dict[float, Path]:
    """Key files by the last number in their names, which counts frames or seconds."""
    numbers = ((re.findall(r"[0-9]+(?:\.[0-9]+)?", path.stem), path) for path in paths)
    return dict(sorted((float(found[-1]), path) for found, path in numbers if found))


def _nearest(files: dict[float, Path], number: float) -> Path:
    return files.get(number) or files[min(files, key=lambda other: abs(other - number))]


def _poses(files: list[Path], numbers: list[float], chosen: list[float]) -> dict[float, Floats]:
    """Return camera-to-world matrices, from a file for each frame or from one for all."""
    if not files:
        raise InputError('the folder holds no poses, in files named like "pose" or "trajectory"')

    def read(path: Path) -> tuple[Floats, Floats | None]:
        content = read_bytes(path)
        with naming(Path(path.name)), decoding("a list of poses"):
            return parse_poses(content)

    if len(each := _numbered(files)) > 1 or each.keys() == {*numbers}:
        return {number: read(each[number])[0][0] for number in chosen if number in each}
    poses, times = read(files[0])
    if times is not None:
        nearest = {number: np.abs(times - number).argmin() for number in chosen}
        if timed := {n: poses[k] for n, k in nearest.items() if abs(times[k] - n) < _ON_TIME}:
            return timed
    if len(poses) != len(numbers):
        raise InputError(
            f"{files[0].name} holds {len(poses)} poses for {len(numbers)} depth images"
        )
    return dict(zip(numbers, poses, strict=True))


def _fused(
    frames: list[tuple[bytes, bytes, Floats]], camera: Floats, depth_scale: float | None
) -> Scan:
    points = [np.zeros((0, 6))]
    for number, (depth, colour, pose) in enumerate(frames, 1):
        rgb = parse_image(colour, colour=True) if colour else None
        frame = unprojected(rgb, parse_image(depth, colour=False), camera, depth_scale)
        # Neighbouring frames see the same surfaces, so a part of each is plenty.
        rows = slice(None, None, (1 + len(frames) * len(frame) // 12_000_000) | 1)
        colours = 0 * frame.xyz if frame.rgb is None else frame.rgb
        points.append(np.c_[placed(frame.xyz[rows], pose), colours[rows]])
        if number % _FRAMES_AT_ONCE == 0 or number == len(frames):
            joined = np.concatenate(points)
            points = [
                joined[np.sort(one_per_voxel(joined[:, :3], _VOXEL))] if len(joined) else joined
            ]
    scan = Scan.from_arrays(points[0][:, :3], points[0][:, 3:].astype(np.uint8) if colour else None)
    # People hold a camera roughly upright.
    up = -np.sign(camera[1]) * np.mean([pose[:3, 1] for *_, pose in frames], axis=0)
    x, y, z = up / (np.linalg.norm(up) + 1e-9)
    return Scan(scan.xyz, scan.rgb, declared=Declared((x, y, z), 1))
