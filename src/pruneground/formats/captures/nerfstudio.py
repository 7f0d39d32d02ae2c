"""The `transforms.json` of nerfstudio, and of Instant NGP, which it comes from."""

from pathlib import Path
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.captures import plain
from pruneground.formats.captures.capture import Capture, Frame
from pruneground.formats.captures.folders import Folder
from pruneground.formats.captures.matching import chosen
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import decoding, naming
from pruneground.formats.rgbd import Camera, camera_from
from pruneground.formats.trajectories import completed

_INDEX = "transforms.json"
_DEPTH_KEYS = ("depth_file_path", "depth_path")
_PINHOLES = ("OPENCV", "FULL_OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")


def fits(folder: Folder) -> bool:
    if not folder.has(_INDEX):
        return False
    names_depth = any(key.encode() in folder.read(_INDEX) for key in _DEPTH_KEYS)
    return names_depth or not plain.holds_frames(folder)


def read(folder: Folder, given: Camera | None) -> Capture:
    content = folder.read(_INDEX)
    with naming(Path(_INDEX)), decoding("nerfstudio's"):
        # The poses and the points are both saved with `applied_transform` applied.
        index = parse_json(content.decode("utf-8-sig"))
        listed = [index | entry for entry in index["frames"]]
        if listed := [entry for entry in listed if _depth_of(entry)]:
            scale = index.get("integer_depth_scale") or index.get("depth_unit_scale_factor")
            return Capture(_frames(folder, listed, given), "opengl", scale and float(scale))
        if "ply_file_path" not in index:
            raise InputError("it names neither depth images nor a ply_file_path")
        return Capture((), cloud=folder.read(index["ply_file_path"]))


def _frames(folder: Folder, listed: list[dict[str, Any]], given: Camera | None) -> list[Frame]:
    # As in nerfstudio, a frame is dropped by deleting its image.
    present = [entry for entry in listed if folder.has(_depth_of(entry))] or listed
    with_colour = [entry for entry in present if _colour_of(folder, entry)]
    entries, frames = with_colour or present, []
    matrices = (np.array(entry["transform_matrix"], np.float64) for entry in entries)
    poses = [completed(own.reshape(1, -1)).reshape(16) for own in matrices]
    for number, pose in chosen(dict(enumerate(poses))):
        entry = entries[number]
        colour = folder.read(_colour_of(folder, entry)) if with_colour else b""
        mask = folder.read(entry["mask_path"]) if "mask_path" in entry else b""
        depth = folder.read(_depth_of(entry))
        frames.append(Frame(depth, pose, given or _camera(entry), colour, mask))
    return frames


def _depth_of(entry: dict[str, Any]) -> str:
    return next((entry[key] for key in _DEPTH_KEYS if entry.get(key)), "")


def _colour_of(folder: Folder, entry: dict[str, Any]) -> str:
    names = (entry.get("file_path", "") + suffix for suffix in ("", *folder.image_suffixes))
    return next(filter(folder.has, names), "")


def _camera(entry: dict[str, Any]) -> Camera:
    if (model := entry.get("camera_model", "OPENCV")) not in _PINHOLES:
        raise InputError(f"the camera is {str(model)[:40]}; undistort the images to a pinhole's")
    if not entry.keys() >= {"fl_x", "fl_y", "cx", "cy"}:
        raise InputError("it lacks fl_x, fl_y, cx or cy; give --intrinsics")
    size = (float(entry["w"]), float(entry["h"])) if entry.get("w") and entry.get("h") else None
    # It counts from the corner of the first pixel, not from its centre.
    return camera_from([entry["fl_x"], entry["fl_y"], entry["cx"] - 0.5, entry["cy"] - 0.5], size)
