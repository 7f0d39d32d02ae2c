"""Folders of posed RGB-D frames: one module for each layout, and one table of readers."""

from collections.abc import Callable, Iterable

from pruneground.base.errors import InputError
from pruneground.formats.captures import (
    arkitscenes,
    nerfstudio,
    plain,
    redwood,
    replica,
    scannet,
    seven_scenes,
    stray_scanner,
    tum,
)
from pruneground.formats.captures.capture import Capture
from pruneground.formats.captures.folders import Folder
from pruneground.formats.rgbd import Camera

type _Reader = Callable[[Folder, Camera | None], Capture]

# Each layout's test for a folder, and its reader. The first that fits is taken.
LAYOUTS: tuple[tuple[Callable[[Folder], bool], _Reader], ...] = (
    (nerfstudio.fits, nerfstudio.read),
    (scannet.fits, scannet.read),
    (replica.fits, replica.read),
    (stray_scanner.fits, stray_scanner.read),
    (arkitscenes.fits, arkitscenes.read),
    (tum.fits, tum.read),
    (seven_scenes.fits, seven_scenes.read),
    (redwood.fits, redwood.read),
)


def read_capture(folder: Folder, camera: Camera | None) -> Capture:
    """Read the capture that a folder is, or the only one that it holds."""
    if read := _reader(folder):
        return read(folder, camera)
    inner = {own: read for own in folder.folders() if (read := _reader(own))}
    if not inner or _has_other_frames(folder, inner):
        return plain.read(folder, camera)
    (own, read), *others = inner.items()
    if others:
        raise InputError(f"the folder holds {len(inner)} captures; name one, such as {own.name}")
    return read(own, camera)


def _reader(folder: Folder) -> _Reader | None:
    return next((read for fits, read in LAYOUTS if fits(folder)), None)


def _has_other_frames(folder: Folder, captures: Iterable[Folder]) -> bool:
    inside = tuple(f"{own.name}/" for own in captures)
    return any(not name.startswith(inside) for name in plain.depth_files(folder))
