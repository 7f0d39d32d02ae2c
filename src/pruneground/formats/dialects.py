"""How a table's cells are separated.

`csv.Sniffer` fails on titles above a table, and takes decimal commas for separators. So each
dialect is tried, and the one under which the cells make the most sense is taken.
"""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pruneground.base.errors import InputError

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Dialect:
    """A separator of None stands for any run of spaces."""

    separator: str | None
    decimal_comma: bool = False

    def rows(self, lines: Iterable[str]) -> list[list[str]]:
        if self.separator is None:
            return [line.split() for line in lines]
        try:
            return list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"not a table ({error})") from error

    def cells(self, line: str) -> list[str]:
        return [cell.strip().strip('"') for row in self.rows([line]) for cell in row]

    def plain(self, line: str) -> str:
        """Return a line with its numbers as NumPy reads them."""
        line = line.rstrip("\n\0\x1a").replace("\N{MINUS SIGN}", "-")
        if self.decimal_comma and self.separator == ",":
            return re.sub(r'"([-+]?\d*),(\d+([eE][-+]?\d+)?)"', r"\1.\2", line)
        return line.replace(",", ".") if self.decimal_comma else line


def likeliest(sense: Callable[[Dialect], Any], *, of_numbers: bool = False) -> Dialect:
    """Return the dialect with the most `sense`. Numbers may be parted by spaces, or hold commas."""
    if not of_numbers:
        return max(map(Dialect, SEPARATORS), key=sense)
    separators = (*SEPARATORS[1:], None, ",")
    return max((Dialect(s, comma) for s in separators for comma in (False, True)), key=sense)
