"""A table of results, as Markdown and as JSON."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pruneground.base.output import printable, replacing
from pruneground.research.evaluation.metrics import Rate

type Cell = str | int | float | Rate | None
type Row = dict[str, Cell]


class Curves(NamedTuple):
    """The columns to plot. Rows that agree in the `series` columns make one line."""

    x: str
    y: str
    series: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """One experiment's result.

    Attributes:
        method: What the figures mean, in Markdown.
        not_run: What is missing, and how to get it.
    """

    title: str
    method: str
    rows: list[Row] = field(default_factory=list)
    curves: Curves | None = None
    not_run: str | None = None

    def to_markdown(self) -> str:
        """Return a page. A percentage is followed by its 95% interval."""
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        lines = [_line(columns), "|---" * len(columns) + "|"] if columns else []
        lines += [_line(row.get(name) for name in columns) for row in self.rows]
        missing = self.not_run or (None if self.rows else "the data has nothing to measure it on.")
        parts = (
            f"# {self.title}",
            self.method,
            "\n".join(lines),
            missing and f"Not run: {missing}",
        )
        return "\n\n".join(filter(None, parts)) + "\n"


def save(table: Table, folder: Path, name: str, settings: Mapping[str, Any]) -> None:
    """Write `name.md` and `name.json`."""
    plot = f"\n![{table.title}]({name}.png)\n" if table.curves and table.rows else ""
    values = {key: value for key, value in asdict(table).items() if key != "curves"}
    texts = {"md": table.to_markdown() + plot, "json": json.dumps({**values, "settings": settings})}
    for suffix, text in texts.items():
        with replacing(folder / f"{name}.{suffix}") as file:
            file.write(text.encode())


def _line(cells: Iterable[Cell]) -> str:
    return f"| {' | '.join(map(_written, cells))} |"


def _written(cell: Cell) -> str:
    if isinstance(cell, Rate):
        return f"{cell.value + 0} ({cell.low + 0} to {cell.high + 0})"
    if isinstance(cell, str):
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(cell))
    return "" if cell is None else f"{cell:,}"
