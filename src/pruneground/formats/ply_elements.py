"""The PLY container: a header, then tables of numbers and lists in text or binary.

trimesh is not used for this. It refuses binary files with mixed polygons or trailing bytes, and
takes some cut-off files for whole ones.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pruneground.base.errors import InputError
from pruneground.formats.reading import file_name

TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8"},
    **{
        f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}"
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
COLOUR_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), "rgb")
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply\s(.*?)^end_header[ \t]*\r?\n", re.I | re.S | re.M)
_TEXTURE = re.compile(rb"^[ \t]*comment[ \t]+TextureFile:?[ \t]+(\S.*)", re.I | re.M)
_LONGEST_HEADER = 1 << 20
_CUT_OFF = "the file is cut off or damaged: its data does not match its PLY header"


class Property(NamedTuple):
    """A column. `name` is its `spelling` in lower case. A list has a `count_type` too."""

    name: str
    spelling: str
    type: str
    count_type: str | None = None


@dataclass(frozen=True)
class Element:
    """A table that the header declares."""

    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    """`byte_order` is empty for text, and `size` is where the data starts."""

    byte_order: str
    elements: list[Element]
    size: int
    textures: list[str]


class Fan(NamedTuple):
    """One triangle of each of some polygons: which of their `corners`, and so which vertices."""

    polygons: NDArray[Any]
    corners: list[int]
    faces: NDArray[Any]


def columns_of(table: NDArray[Any]) -> set[str]:
    return set(table.dtype.names or ())


def colour_names(columns: Collection[str]) -> Sequence[str] | None:
    return next((names for names in COLOUR_NAMES if set(columns) >= set(names)), None)


def colours_in(table: NDArray[Any]) -> NDArray[Any] | None:
    names = colour_names([name for name in columns_of(table) if table[name].ndim == 1])
    return None if names is None else np.column_stack([table[name] for name in names])


def fans_of(polygons: NDArray[Any]) -> list[Fan]:
    """Return the triangles of a table of faces."""
    for name in ("vertex_indices", "vertex_index"):
        if f"{name} count" in columns_of(polygons):
            steps = ([0, n, n + 1] for n in range(1, polygons[name].shape[1] - 1))
            return [Fan(polygons, corners, polygons[name][:, corners]) for corners in steps]
    return []


def read_header(content: bytes) -> Header:
    """Read the header at the start of a file's bytes."""
    found = _HEADER.match(content, 0, _LONGEST_HEADER)
    if found is None:
        starts_well = content[:3].lower() == b"ply"
        raise InputError("the PLY header is cut off" if starts_well else "not a PLY file")
    byte_order, elements = None, list[Element]()
    for line in found[1].splitlines():
        spelling = b"".join(line.split()[-1:]).decode("latin-1")
        match [word.decode("latin-1") for word in line.lower().split()]:
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                byte_order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if count.isdecimal() and len(count) < 20:
                elements.append(Element(name, int(count)))
            case ["property", kind, name] if elements and kind in TYPES:
                elements[-1].properties.append(Property(name, spelling, TYPES[kind]))
            case ["property", "list", size, kind, name] if elements and {size, kind} <= set(TYPES):
                elements[-1].properties.append(Property(name, spelling, TYPES[kind], TYPES[size]))
            case words:
                raise InputError(f"the PLY header has a bad line: {' '.join(words)[:60]!r}")
    if byte_order is None:
        raise InputError("the PLY header names no format")
    names = (name.strip(b'" \t\r') for name in _TEXTURE.findall(found[1]))
    return Header(byte_order, elements, found.end(), [file_name(name) for name in names])


def read_tables(content: bytes, header: Header) -> dict[str, list[NDArray[Any]]]:
    """Return each element's rows as structured arrays: one for each shape that its lists take."""
    try:
        body = np.frombuffer(content, np.uint8, offset=header.size)
        if not header.byte_order:
            # Text is a binary file in which every value is a double. Some locales write 0,5.
            text = content[header.size :].replace(b",", b".").strip(b" \t\r\n\0\x1a")
            body = np.fromstring(text, sep=" ").view(np.uint8)
        tables, start = {}, 0
        for element in header.elements:
            tables[element.name], start = _read_table(body, start, element, header.byte_order)
    except (ValueError, OverflowError) as error:
        raise InputError(_CUT_OFF) from error
    if not header.byte_order and start < len(body):
        raise InputError("the file holds more numbers than its PLY header declares")
    return tables


def _read_table(
    body: NDArray[np.uint8], start: int, element: Element, byte_order: str
) -> tuple[list[NDArray[Any]], int]:
    if not element.count or not element.properties:
        return [], start
    if element.count > len(body) - start:
        raise ValueError("more rows than bytes")
    runs, left, reach = defaultdict(list), element.count, element.count
    while left:
        # Take the rows ahead to be shaped like the next one, and keep those that are.
        row = _row_type(body, start, element, byte_order)
        rows = np.frombuffer(
            body, row, max(min(left, reach, (len(body) - start) // row.itemsize), 1), start
        )
        alike = np.ones(len(rows), bool)
        for column in element.properties:
            if column.count_type:
                alike &= rows[f"{column.name} count"] == rows[column.name].shape[1]
        kept = len(rows) if alike.all() else int(alike.argmin())
        if not kept:
            raise ValueError("a list's length is not a whole number")
        runs[row].append(body[start : start + kept * row.itemsize])
        start, left, reach = start + kept * row.itemsize, left - kept, 2 * kept + 64
    return [
        (np.concatenate(parts) if parts[1:] else parts[0]).view(row) for row, parts in runs.items()
    ], start


def _row_type(
    body: NDArray[np.uint8], start: int, element: Element, byte_order: str
) -> np.dtype[Any]:
    def stored(code: str) -> np.dtype[Any]:
        return np.dtype(byte_order + code if byte_order else "f8")

    fields: list[Any] = []
    for name, _, kind, count_type in element.properties:
        if count_type is None:
            fields.append((name, stored(kind)))
            start += stored(kind).itemsize
        else:
            length = int(np.frombuffer(body, stored(count_type), 1, start)[0])
            fields += [(f"{name} count", stored(count_type)), (name, stored(kind), (length,))]
            start += stored(count_type).itemsize + length * stored(kind).itemsize
    return np.dtype(fields)
