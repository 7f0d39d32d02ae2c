"""The table of a batch: a scan and a sentence in each row, and optionally how to open the scan."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pruneground.base.errors import InputError
from pruneground.base.options import SourceOptions, declared
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import naming, read_text
from pruneground.formats.tables import SENTENCE_NAMES, Table, plain_name

_SCAN_NAMES = ("scan", "scanpath", "scanfile", "file", "filename", "path", "scene")
FILES = ("objects", "depth", "intrinsics")
_SETTINGS = {plain_name(key): key for key in declared(SourceOptions) if key not in FILES}


@dataclass(frozen=True)
class Row:
    """One question.

    Attributes:
        number: Its place among the table's rows, from 1.
        cells: Its values by their columns' plain names, without the empty ones.
        folder: Where its relative paths start.
    """

    number: int
    cells: dict[str, Any]
    folder: Path

    @property
    def scan(self) -> str:
        return self._first(_SCAN_NAMES)

    @property
    def query(self) -> str:
        return self._first(SENTENCE_NAMES)

    def heading(self) -> dict[str, Any]:
        """Return the keys that tie an answer to this row."""
        own = {"id": self.cells["id"]} if "id" in self.cells else {}
        return {"row": self.number, **own, "scan": self.scan, "query": self.query}

    def source(self) -> tuple[tuple[str, str], ...]:
        """Return the scan's path and `load`'s keywords, as text. Rows that agree share a scene."""
        paths = {"path": self.scan} | {key: _text(self.cells.get(key, "")) for key in FILES}
        found = {
            key: value if key == "intrinsics" and _are_numbers(value) else self._resolved(value)
            for key, value in paths.items()
            if value
        }
        found |= {key: _text(self.cells[n]) for n, key in _SETTINGS.items() if n in self.cells}
        return tuple(found.items())

    def viewpoint(self) -> list[float] | None:
        if "viewpoint" not in self.cells:
            return None
        if not _are_numbers(text := _text(self.cells["viewpoint"]).strip("[]()")):
            raise InputError(f"a viewpoint is X,Y,Z or X,Y,Z,HEADING, not {text[:60]!r}")
        return [float(part) for part in re.split(r"[\s,;]+", text)]

    def after(self) -> list[str]:
        """Return what was said before: one sentence, or in JSON a list of them."""
        said = self.cells.get("after", [])
        return [*map(str, said)] if isinstance(said, list) else [str(said)]

    def _first(self, names: tuple[str, ...]) -> str:
        return next((_text(self.cells[name]) for name in names if name in self.cells), "")

    def _resolved(self, name: str) -> str:
        path = self.folder / name.replace("\\", "/").replace("\0", "")
        return str(Path(name).expanduser() if name.startswith("~/") else path.resolve())


def read_rows(path: Path) -> list[Row]:
    """Read a CSV, a TSV or JSON Lines."""
    text = read_text(path)
    with naming(path):
        if text.lstrip().startswith(("{", "[")):
            records = parse_json(text)
            records = records if isinstance(records, list) else [records]
        else:
            table = Table.under_header(text)
            records = (
                [dict(zip(table.names, row, strict=False)) for row in table.rows] if table else []
            )
        if not all(isinstance(record, dict) for record in records):
            raise InputError('expected {"scan": ..., "query": ...} on each line')
        rows = [
            Row(number, _filled(record), path.resolve().parent)
            for number, record in enumerate(records, 1)
        ]
        if not any(row.scan for row in rows) or not any(row.query for row in rows):
            raise InputError('expected rows under columns named "scan" and "query"')
        return rows


def _filled(record: dict[str, Any]) -> dict[str, Any]:
    values = ((k, v.strip() if isinstance(v, str) else v) for k, v in record.items())
    return {plain_name(key): value for key, value in values if value not in (None, "")}


def _text(value: object) -> str:
    return (
        ",".join(map(str, value)) if isinstance(value, list) else " ".join(str(value).splitlines())
    )


def _are_numbers(text: str) -> bool:
    number = r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
    return all(re.fullmatch(number, part) for part in re.split(r"[\s,;]+", text))
