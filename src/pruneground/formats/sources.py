"""Find the scan that a folder or an archive stands for."""

import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath, PurePosixPath

from pruneground.base.errors import InputError
from pruneground.base.output import printable
from pruneground.formats.archives import ARCHIVES, open_archive
from pruneground.formats.reading import AnyPath, References, naming, suffix_of

_RARELY_SCANS = (".txt", ".csv", ".tsv", ".bin", ".npy", ".npz")
_PAPERS = ("readme", "license", "licence", "info", "metadata", "credits")
_COLMAP_MODELS = ("", "sparse/0/", "sparse/", "0/")
_MOST_NAMED = 5


def source_of(
    path: Path, scans: Collection[str], images: Collection[str], has_camera: bool
) -> AnyPath:
    """Return a file, or a folder of frames, given the suffixes of scans and of images."""
    images = (*images, ".npy")
    if path.is_dir():
        files = (file.relative_to(path) for depth in ("*", "*/*") for file in path.glob(depth))
        points = None if has_camera else _colmap_points(path)
        return path if points is None or _has_depth(files, images) else points
    if suffix_of(path) not in ARCHIVES:
        return path
    folder = open_archive(path)
    with naming(path):
        return folder if has_camera else _in_archive(folder, scans, images)


def _in_archive(folder: zipfile.Path, scans: Collection[str], images: Collection[str]) -> AnyPath:
    files = [PurePosixPath(member.filename) for member in folder.root.filelist]
    readable = [f for f in files if suffix_of(f) in scans and f.stem.lower() not in _PAPERS]
    # The sparse cloud beside a capture is only what its poses were found with.
    found = [f for f in readable if suffix_of(f) not in _RARELY_SCANS and f.stem != "sparse_pc"]
    if not found:
        if _has_depth((file.relative_to(folder.at) for file in files), images):
            return folder
        if points := _colmap_points(folder):
            return points
        found = readable
    if len(found) == 1:
        return zipfile.Path(folder.root, str(found[0]))
    if found:
        raise InputError(f"it holds {len(found)} scans ({_listed(found)}); unpack it and name one")
    raise InputError(f"it holds no scan that can be read, and no depth images: {_listed(files)}")


def _has_depth(files: Iterable[PurePath], images: Collection[str]) -> bool:
    return any("depth" in str(file).lower() and suffix_of(file) in images for file in files)


def _colmap_points(folder: AnyPath) -> AnyPath | None:
    """Return the points of a model's folder, or of a project's first model."""
    names = (f"{model}points3D.{kind}" for model in _COLMAP_MODELS for kind in ("bin", "txt"))
    return next(filter(None, map(References(folder).find, names)), None)


def _listed(files: list[PurePosixPath]) -> str:
    names = sorted(printable(str(file)[-60:]) for file in files)
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
