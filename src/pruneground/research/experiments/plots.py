"""Draw a table's curves."""

from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

from pruneground.base.output import replacing
from pruneground.research.evaluation.metrics import Rate
from pruneground.research.experiments.report import Cell, Row, Table


def draw(table: Table, path: Path) -> None:
    """Write a PNG with one line for each series."""
    curves = table.curves
    assert curves is not None

    def series(row: Row) -> str:
        return ", ".join(str(row[name]) for name in curves.series).replace("$", r"\$")

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for label, rows in groupby(sorted(table.rows, key=series), series):
        points = [(_number(row[curves.x]), _number(row[curves.y])) for row in rows]
        axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=label)
    axes.set(title=table.title, xlabel=curves.x, ylabel=curves.y)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=130)


def _number(cell: Cell) -> Cell:
    return cell.value if isinstance(cell, Rate) else cell
