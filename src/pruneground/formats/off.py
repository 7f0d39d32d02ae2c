"""Geomview's OFF, with COFF, NOFF and the like.

trimesh is not used for this, since it drops the colours.
"""

import re
from dataclasses import replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.meshes import Palette, Part, fanned, with_face_colours
from pruneground.formats.reading import check_promise, decoding, encoding_of
from pruneground.geometry.paint import UNPAINTED
from pruneground.geometry.scan import Declared, Scan, as_bytes, check_count

# The keyword is optional, and ModelNet leaves out the line break after it.
_HEADER = re.compile(r"\s*+(?:([STCN4]*)OFF)?\s*+(\d+)\s+(\d+)[^\r\n]*")


def parse_off(content: bytes) -> Scan:
    """Read a mesh or a cloud, with the colours of its vertices or faces."""
    if re.match(rb"\w*OFF\s+BINARY", content[:100]):
        raise InputError("binary OFF cannot be read; save it as text, or as a PLY")
    text = re.sub(r"#[^\r\n]*", "", content.decode(encoding_of(content[:8192]), "replace"))
    if (header := _HEADER.match(text)) is None:
        raise InputError("not an OFF file of three dimensions, or its header is cut off")
    with decoding("an OFF file"), np.errstate(all="ignore"):
        kind, count, polygons = header[1] or "", int(header[2]), int(header[3])
        if not count:
            raise InputError("the scan holds no points")
        check_count(count)
        lines = list(filter(str.strip, text[header.end() :].replace(",", ".").splitlines()))
        check_promise(count + polygons, len(lines), "points and faces")
        table, palette = np.loadtxt(lines[:count], ndmin=2), Palette()
        xyz = table[:, [0, 1, 2]] / (table[:, [3]] if "4" in kind else 1)
        # Normals come before colours, but not in the NCOFF that MeshLab writes.
        start = 3 + ("4" in kind) + 3 * ("CN" in kind)
        has_colour = "C" in kind and table.shape[1] - 2 * ("ST" in kind) >= start + 3
        part = Part(xyz, rgb=table[:, start : start + 3] if has_colour else None)
        if polygons:
            part = _with_faces(part, palette, lines[count : count + polygons])
        return palette.joined([part], Declared())


def _with_faces(part: Part, palette: Palette, lines: list[str]) -> Part:
    """Each line has a number of corners, those corners, and perhaps a colour."""
    lengths = np.array([len(line.split()) for line in lines])
    numbers, starts = np.fromstring(" ".join(lines), sep=" "), np.cumsum(lengths) - lengths
    sizes = numbers[starts].astype(int) if len(numbers) == lengths.sum() else lengths
    if ((sizes < 0) | (sizes >= lengths)).any():
        raise InputError("the file is cut off or damaged: a face lacks some of its corners")
    polygon = np.repeat(np.arange(len(sizes)), np.maximum(sizes - 2, 0))
    shifts = starts + 1 - (np.cumsum(sizes) - sizes)
    part = replace(part, faces=numbers[fanned(sizes) + shifts[polygon, None]].astype(int))
    if not (is_coloured := lengths - sizes > 3).any():
        return part
    colours = np.full((len(sizes), 3), UNPAINTED, np.uint8)
    colours[is_coloured] = as_bytes(numbers[(starts + 1 + sizes)[is_coloured, None] + [0, 1, 2]])
    return with_face_colours(part, palette, colours[polygon])
