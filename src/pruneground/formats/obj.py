"""Wavefront OBJ with its materials.

trimesh is not used for this. It drops, repeats and reorders vertices, so that rows no longer match
the file's, and it counts negative indices from the end of the file instead of from the face.
"""

import re
from collections import defaultdict
from functools import partial

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.meshes import WHITE, Palette, Part, diffuse_tint, fanned
from pruneground.formats.reading import References, decoding, encoding_of
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.scan import Declared, Scan, as_bytes

_STATEMENT = re.compile(r"^[ \t]*(v|vt|f|usemtl|mtllib)[ \t]+([^\n#]*)", re.M)
_KINDS = {"v": 0, "vt": 1, "f": 2, "usemtl": 3, "mtllib": 4}
_MAP_OPTIONS = re.compile(r"^(-\w+(\s+([-+.\d]+|on|off)(?=\s))*\s+)+")


def parse_obj(content: bytes, references: References) -> Scan:
    """Read a mesh or a cloud. Its points are the file's `v` lines, in their order."""
    kinds, lines = bytearray(), defaultdict(list)
    for statement in _STATEMENT.finditer(_text(content).replace("\\\n", " ")):
        kinds.append(_KINDS[statement[1]])
        lines[statement[1]].append(statement[2])
    if not lines["v"]:
        raise InputError("the scan holds no points")
    palette = Palette()
    with decoding("an OBJ file"), np.errstate(all="ignore"):
        vertices = _numbers(lines["v"], 6 if len(lines["v"][0].split()) >= 6 else 3)
        xyz, rgb = vertices[:, :3], vertices[:, 3:] if vertices.shape[1] == 6 else None
        if not lines["f"]:
            return palette.joined([Part(xyz, rgb=rgb)], Declared())
        sizes, indices = _corners(lines["f"])
        order, triangles = np.frombuffer(kinds, np.uint8), fanned(sizes)

        def so_far(kind: str) -> Ints:
            """For each corner, how many statements of a kind came before its face."""
            return np.repeat(np.cumsum(order == _KINDS[kind])[order == _KINDS["f"]], sizes)[
                triangles
            ]

        def rows(column: int, kind: str) -> Ints:
            own = indices[triangles, column]
            return np.where(own < 0, own + so_far(kind), own - 1)

        has_uv = bool(lines["vt"] and indices[:, 1].any())
        places = _materials(lines["mtllib"], references, palette, has_uv, rgb is None)
        images = np.array([-1, *(places.get(name.strip(), -1) for name in lines["usemtl"])])
        uv = _numbers(lines["vt"], 2)[rows(1, "vt")] if has_uv else None
        part = Part(xyz, rows(0, "v"), rgb, images[so_far("usemtl")[:, 0]], uv)
        return palette.joined([part], Declared())


def _text(content: bytes) -> str:
    text = content.decode(encoding_of(content[:8192]), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _numbers(lines: list[str], count: int) -> Floats:
    """Return the first few numbers of each line. Some locales write 0,5."""
    plain = (line.replace(",", ".") or "?" for line in map(str.strip, lines))
    return np.loadtxt(plain, usecols=range(count), ndmin=2)


def _corners(faces: list[str]) -> tuple[Ints, Ints]:
    """Return each polygon's size, and each corner's vertex and texture number; 0 for none."""
    sizes = np.array([len(face.split()) for face in faces])
    text = " ".join(faces).replace("//", "/0/")
    parts = "".join(text.split(maxsplit=1)[:1]).count("/") + 1
    numbers = np.fromstring(text.replace("/", " "), np.int64, sep=" ")
    if len(numbers) == parts * sizes.sum() and text.count("/") == (parts - 1) * sizes.sum():
        table = numbers.reshape(-1, parts)
        return sizes, np.c_[table, np.zeros(len(table), np.int64)][:, :2]
    pairs = [f"{corner}/".split("/")[:2] for corner in text.split()]
    return sizes, np.array([(int(vertex), int(texture or 0)) for vertex, texture in pairs])


def _materials(
    libraries: list[str], references: References, palette: Palette, textured: bool, flat: bool
) -> dict[str, int]:
    """Return each material's place in the palette."""
    colours, textures, name = {}, {}, ""
    for line in dict.fromkeys(map(str.strip, libraries)):
        # One name may hold spaces, and so may a list of names.
        files = (
            [references.read(line)] if references.read(line) else map(references.read, line.split())
        )
        if not (texts := [_text(content) for content in files if content]):
            palette.lacks(line)
        for key, value in re.findall(r"^[ \t]*(\w+)[ \t]+(\S.*)", "\n".join(texts), re.M):
            if key.lower() == "newmtl":
                name = value.split("#")[0].strip()
            elif key.lower() == "kd" and value[0] in "0123456789.":
                colours[name] = as_bytes(_numbers([f"{value} " * 3], 3)[0].clip(0, 1))
            elif key.lower() == "map_kd" and textured:
                file = _MAP_OPTIONS.sub("", value.strip()[:1000]).strip('"')
                textures[name] = palette.texture(file, partial(references.read, file))
    places = {name: palette.flat(colour) for name, colour in colours.items() if flat}
    return places | {
        name: palette.tinted(place, diffuse_tint(colours.get(name, WHITE)))
        for name, place in textures.items()
        if place is not None
    }
