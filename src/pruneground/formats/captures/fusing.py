"""Decode a capture's frames, and join them into one scan."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats.captures.agreement import Reading, agreed_reading
from pruneground.formats.captures.capture import Capture, Direction, Frame
from pruneground.formats.captures.overlap import View
from pruneground.formats.captures.video import video_frames
from pruneground.formats.posed import Posed, fused_scan
from pruneground.formats.rgbd import (
    Size,
    fitted,
    parse_image,
    photograph,
    readings_in,
    size_of,
    steps_in_a_metre,
)
from pruneground.formats.trajectories import spellings
from pruneground.geometry.arrays import Floats
from pruneground.geometry.fusion.voxel_map import VoxelMap
from pruneground.geometry.photograph import Photograph
from pruneground.geometry.scan import Declared, Scan

_MOST_PHOTOGRAPHS, _USUAL_DEPTH = 40, 2.0


def fused(capture: Capture, depth_scale: float | None, poses: str | None) -> Scan:
    """Return a capture's points in the frame of its poses. The options are the user's."""
    if capture.cloud:
        from pruneground.formats.ply import parse_ply

        return parse_ply(capture.cloud)
    capture, spelt = _with_true_poses(capture)
    frames, colour_size = capture.frames, size_of(next(_colours(capture)))
    camera, first, notes = frames[0].camera, _first_depth(capture), []
    steps = steps_in_a_metre(first, depth_scale, camera.depth_scale or capture.depth_scale)
    if capture.is_camera_assumed:
        if size_of(first) != camera.size:
            raise InputError("the folder holds no file of intrinsics; give --intrinsics")
        values = ",".join(map(str, camera.intrinsics))
        notes.append(f"The intrinsics were taken to be {values}; --intrinsics overrides that.")

    def view(number: int) -> View:
        return _view(frames[number], steps, colour_size).shrunk()

    reading = agreed_reading(capture, spelt, view, steps, depth_scale is not None, poses)
    unit = reading.metres_per_unit or _likely_unit(readings_in(first) / reading.steps)
    (scan, photographs), up = _joined(capture, reading, unit), _up(capture, reading.poses)
    declared = Declared(up, reading.metres_per_unit, notes=(*notes, *reading.notes))
    return Scan(scan.xyz, scan.rgb, declared=declared, photographs=photographs)


def _first_depth(capture: Capture) -> NDArray[Any]:
    for frame in capture.frames:
        if readings_in(image := parse_image(frame.depth, colour=False)).any():
            return image
    raise InputError("the depth images hold no readings")


def _likely_unit(depth: Floats) -> float:
    """Return the metres in a unit that nobody knows, if this frame looks a usual way ahead."""
    return _USUAL_DEPTH / float(np.median(depth[depth > 0]))


def _joined(capture: Capture, reading: Reading, unit: float) -> tuple[Scan, tuple[Photograph, ...]]:
    """Return the surfaces as the last frames to see them left them, and some of the frames."""
    frames, voxels = capture.frames, VoxelMap(unit)
    photographs, step = [], -(-len(frames) // _MOST_PHOTOGRAPHS)
    for number, (rgb, pose) in enumerate(zip(_colours(capture), reading.poses, strict=True)):
        depth, intrinsics = _view(frames[number], reading.steps, size_of(rgb))
        if rgb is not None and number % step == 0:
            photographs.append(photograph(rgb, depth, intrinsics, pose))
        _posed(rgb, depth * unit, intrinsics, pose, capture.to_colour).fuse_into(voxels)
    return fused_scan(voxels), tuple(photographs)


def _with_true_poses(capture: Capture) -> tuple[Capture, dict[str, Floats]]:
    """Leave out the frames whose poses are no rigid motions, and return the others' matrices."""
    if len({len(frame.pose) for frame in capture.frames}) > 1:
        raise InputError("some poses are matrices and others quaternions")
    if not (spelt := spellings(np.array([frame.pose for frame in capture.frames]))):
        raise InputError("the poses hold no rotations, as matrices or as unit quaternions")
    kept = np.flatnonzero(np.isfinite(next(iter(spelt.values()))[:, 0, 0]))
    whole = {name: own[kept] for name, own in spelt.items() if np.isfinite(own[kept]).all()}
    return capture._replace(frames=[capture.frames[int(n)] for n in kept]), whole


def _colours(capture: Capture) -> Iterator[NDArray[Any] | None]:
    sources = [frame.colour for frame in capture.frames]
    if capture.video:
        return video_frames(capture.video, map(int, sources))
    return (_image(own) if isinstance(own, bytes) and own else None for own in sources)


def _image(content: bytes) -> NDArray[Any]:
    return np.atleast_3d(parse_image(content, colour=True))


def _view(frame: Frame, steps: float, colour_size: Size | None) -> View:
    depth = readings_in(parse_image(frame.depth, colour=False)) / steps
    if frame.mask:
        mask = _image(frame.mask)
        rows, columns = (np.arange(n) * mask.shape[k] // n for k, n in enumerate(depth.shape))
        depth *= mask[rows][:, columns, 0] > 0
    return View(depth, fitted(frame.camera.intrinsics, depth, frame.camera.size, colour_size))


def _posed(
    rgb: NDArray[Any] | None,
    depth: Floats,
    intrinsics: Floats,
    pose: Floats,
    to_colour: list[list[float]] | None,
) -> Posed:
    """A colour camera of its own is used unless its images were resized."""
    is_apart = rgb is not None and to_colour and abs(2 * to_colour[0][2] / rgb.shape[1] - 1) <= 0.2
    # A capture's poses were checked as it was read, and may be scaled.
    frame = Posed.of_frame(None if is_apart else rgb, depth, intrinsics, np.eye(4), 1)
    frame = replace(frame, pose=pose)
    return frame.coloured(rgb, np.array(to_colour)) if is_apart and rgb is not None else frame


def _up(capture: Capture, poses: Floats) -> Direction:
    """People hold a camera roughly upright, or a phone on its side."""
    right, down = poses[:, :3, :2].mean(axis=0).T
    if capture.up and np.abs(np.array([right, down]) @ capture.up).max() > 0.3:
        return capture.up
    up = -np.sign(capture.frames[0].camera.intrinsics[1]) * down
    x, y, z = up / (np.linalg.norm(up) + 1e-9)
    return x, y, z
