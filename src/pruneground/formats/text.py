"""XYZ, PTS, CSV and TXT: one point on each line, however it was saved."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats import colmap
from pruneground.formats.columns import are_degrees, axis_names, from_named, from_unnamed
from pruneground.formats.dialects import Dialect, likeliest
from pruneground.formats.reading import check_promise, encoding_of
from pruneground.geometry.scan import Scan, check_count

_HEAD_LINES, _LONGEST_LINE = 200, 10_000
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)", re.I | re.ASCII)
_GROUPED = re.compile(r"[-+]?\d{1,3}([\s,.']\d{3})+[.,]\d+")
_FILLER = ' \t\r\n,;|"\0\x1a\xa0'
_COMMENTS = ("#", "//", "%")


def parse_text(content: bytes) -> Scan:
    """Read the points in a file's bytes."""
    if colmap.is_text(content):
        return colmap.parse_text(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding_of(content[:8192]), errors="replace")
    head = [line.rstrip("\n") for line in islice(text, _HEAD_LINES)]
    if max(map(len, head), default=0) > _LONGEST_LINE:
        raise InputError(f"a line is over {_LONGEST_LINE:,} characters; put each point on its own")
    head = [line.replace("\0", " ") for line in head]
    dialect, first, used = _layout(head)
    names = _names(head[:first], dialect, len(dialect.cells(head[first].rstrip(_FILLER[:-4]))))
    if names is None and _is_numbering(dialect.cells(head[first])):
        first += 1
    text.seek(0)
    counts = [int(line) for line in head[:first] if re.fullmatch(r"\s*[0-9]{1,18}\s*", line)]
    rows = _Rows(islice(text, first, None), dialect, first, sum(counts[-1:]))
    try:
        table = np.loadtxt(
            iter(rows), delimiter=dialect.separator, usecols=used, quotechar='"', ndmin=2
        )
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"line {rows.number} is not a point like those before it: {rows.line.strip()[:60]!r}"
        ) from error
    check_promise(rows.promised, len(table))
    if names is None:
        return from_unnamed(table)
    return from_named({names[n]: c for n, c in zip(used, table.T, strict=True) if n < len(names)})


def _layout(head: list[str]) -> tuple[Dialect, int, list[int]]:
    """Return the dialect that finds the most numbers, the first point's line, and their columns."""
    lines = {n: line for n, line in enumerate(head) if not line.lstrip().startswith(_COMMENTS)}
    last = [line for line in lines.values() if line.strip(_FILLER)][-12:]

    def numbers(dialect: Dialect) -> int:
        # A wrong dialect finds numbers too, but it leaves cells that are half a number.
        rows = [dialect.cells(dialect.plain(line)) for line in last]
        found = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
        torn = sum(bool(re.fullmatch(r"[-+\d.,]+[\s;|][-+\d\s.,;|]+", c)) for r in rows for c in r)
        return sum(count for count in found if count >= 3) - 9 * torn

    dialect = likeliest(numbers, of_numbers=True)
    rows = {n: dialect.cells(dialect.plain(line)) for n, line in lines.items()}
    shapes = {
        n: tuple(k for k, c in enumerate(row) if _NUMBER.fullmatch(c)) for n, row in rows.items()
    }
    points = [shape for shape in shapes.values() if len(shape) >= 3]
    if not points:
        raise InputError("no line near the top holds a point's x, y and z as plain numbers")
    usual = max(dict.fromkeys(points), key=points.count)
    # A first point with a bad cell must not pass for a title.
    first = next(n for n, shape in shapes.items() if len({*usual} - {*shape}) <= 1)
    cells = Dialect(dialect.separator or "\t").cells(last[-1])
    for cell in cells if len(cells) >= 3 else ():
        if _GROUPED.fullmatch(cell) and not _NUMBER.fullmatch(dialect.plain(cell)):
            raise InputError(f"{cell[:30]!r} has its thousands marked; save plain numbers")
    return dialect, first, list(usual)


def _names(above: list[str], dialect: Dialect, width: int) -> list[str] | None:
    """Return the columns' names, if a line above the points gives them."""
    for line in reversed(above):
        line = line.lstrip(" #/%").rstrip(_FILLER[:-4])
        for names in (dialect.cells(line), re.sub(r"\s*[(\[].*?[)\]]", "", line).split()):
            if (axis_names(names) or are_degrees(names)) and len(names) == width:
                return names
        if axis_names(names := dialect.cells(line)) and dialect.separator:
            if len(names) < width and dialect.separator == ",":
                raise InputError(
                    f"the header names {len(names)} columns, but a point has {width};"
                    " if commas also mark decimals, save it with semicolons"
                )
            return names
    return None


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row is the 0, 1, 2 that pandas writes above columns without names."""
    return [cell for cell in cells if cell] == [str(n) for n in range(len(cells) - ("" in cells))]


@dataclass
class _Rows:
    """The lines that should be points. It knows the last one, and what PTS counts have promised."""

    lines: Iterator[str]
    dialect: Dialect
    number: int
    promised: int
    line: str = ""

    def __iter__(self) -> Iterator[str]:
        dialect, separator, count = self.dialect, self.dialect.separator, 0
        hole = separator and re.compile(f"(?<![^{separator}])(?=[{separator}]|$)")
        for line in self.lines:
            self.line, self.number = line, self.number + 1
            core = line.strip(_FILLER)
            if not core or core.startswith(_COMMENTS):
                continue
            if len(core) < 12 and core.isdecimal() and self.promised == count > 0:
                self.promised += int(core)
                continue
            line = dialect.plain(line)
            if hole and separator and (separator * 2 in line or separator in (line[0], line[-1])):
                line = hole.sub("nan", line)
            check_count(count := count + 1)
            yield line
        if not count:
            raise InputError("the scan holds no points")
