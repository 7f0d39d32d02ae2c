"""Tables of sentences, as spreadsheets save them and people type them."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from typing import NamedTuple

from pruneground.formats.dialects import SEPARATORS, Dialect, likeliest

SENTENCE_NAMES = tuple(
    "query queries sentence sentences text utterance description prompt question".split()
)


def plain_name(name: str) -> str:
    """Return "query" for "Query" or "query_text"."""
    return re.sub(r"[\W_]+|text$(?<=.text)", "", name.lower())


def sentence_column(names: Iterable[str]) -> int | None:
    """Return the place of the name that stands for sentences."""
    plain = [plain_name(name) for name in names]
    return next((plain.index(name) for name in SENTENCE_NAMES if name in plain), None)


def lines_of(text: str, *, is_table: bool = True) -> list[str]:
    """Return the lines without comments, and without Excel's hint at the separator.

    A table's row may start with "#12" or "#N/A", so there a comment needs a space.
    """
    comment = re.compile(r"\s*(#+(\s|$)|sep=)" if is_table else r"\s*(#|sep=)")
    return [line for line in io.StringIO(text, None) if not comment.match(line)]


def rows_of(lines: list[str], separator: str | None) -> list[list[str]]:
    """Return the rows that hold anything, without their empty cells at the end."""
    return [
        row[: max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)]
        for row in Dialect(separator).rows(lines)
        if "".join(row).strip(f" \xa0{SEPARATORS}")
    ]


class Table(NamedTuple):
    """Rows under a header that names a column of sentences, which is the one at `place`."""

    names: list[str]
    rows: list[list[str]]
    place: int

    @classmethod
    def under_header(cls, text: str, within: int = 20) -> Table | None:
        """Find such a header `within` the first rows, with whichever separator splits it most."""
        lines = lines_of(text)

        def header(dialect: Dialect) -> tuple[int, int]:
            """Return the width of the widest row that may be one, and minus its number."""
            rows = enumerate(rows_of(lines[:200], dialect.separator)[:within])
            named = ((len(row), -n) for n, row in rows if sentence_column(row) is not None)
            return max(named, default=(0, 0))

        width, number = header(dialect := likeliest(header))
        if not width:
            return None
        names, *rows = rows_of(lines, separator := dialect.separator)[-number:]
        place = sentence_column(names) or 0

        def mended(row: list[str]) -> list[str]:
            """Cells beyond the header's are the rest of a sentence typed without quotes."""
            row = row + [""] * (width - len(row))
            end = place + 1 + len(row) - width
            return [*row[:place], f"{separator} ".join(row[place:end]), *row[end:]]

        return cls(names, [mended(row) for row in rows if row != names], place)
