"""A file of sentences: one on each line, a column of a table, or JSON."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from pruneground.errors import InputError
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import encoding_of, naming, read_bytes

_NAMES = "query queries sentence sentences text utterance description prompt question".split()
_SEPARATORS = ",;\t|"
_HEAD_ROWS = 20


def read_sentences(path: Path) -> list[str]:
    """Return the sentences in their order, without the entries that hold no words."""
    content, suffix = read_bytes(path), path.suffix.lower()
    with naming(path):
        text = content.decode(encoding_of(content))
        if "\0" in text:
            raise InputError("not text; save it as UTF-8")
        if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith('{"'):
            entries = _from_json(parse_json(text))
        else:
            entries = _from_table(text, is_table=suffix in (".csv", ".tsv"))
        sentences = [" ".join(entry.split()) for entry in entries if any(map(str.isalpha, entry))]
        if not sentences:
            raise InputError("the file holds no sentences")
        return sentences


def _column(names: list[str]) -> int | None:
    """Return the place of the name that stands for sentences."""
    plain = [re.sub(r"[\W_]+|text$(?<=.text)", "", name.lower()) for name in names]
    return next((plain.index(name) for name in _NAMES if name in plain), None)


def _from_json(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, dict):
        if (place := _column(list(value))) is None:
            raise InputError(
                f'no key is named "query", "sentence" or "text": {", ".join(value)[:80]}'
            )
        value = list(value.values())[place]
    if isinstance(value, list) and depth < 3:
        return [sentence for entry in value for sentence in _from_json(entry, depth + 1)]
    if not isinstance(value, str | None):
        raise InputError(f"a sentence must be text, not {str(value)[:40]}")
    return [value or ""]


def _from_table(text: str, *, is_table: bool) -> list[str]:
    lines = [
        line for line in io.StringIO(text, None) if not line.lstrip().startswith(("#", "sep="))
    ]
    try:
        tables = {s: _rows(lines, s) for s in _SEPARATORS}
    except csv.Error as error:
        if not is_table:
            return lines
        raise InputError(f"not a table ({error})") from error
    headed = [
        (len(row), separator, rows[number + 1 :], place)
        for separator, rows in tables.items()
        for number, row in enumerate(rows[: _HEAD_ROWS if is_table else 1])
        if (place := _column(row)) is not None
    ]
    if headed:
        return _under_header(*max(headed, key=lambda found: found[0]))
    return _without_header(tables) if is_table else lines


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [row for row in rows if "".join(row).strip(f" \xa0{_SEPARATORS}")]


def _under_header(width: int, separator: str, rows: list[list[str]], place: int) -> list[str]:
    """Cells beyond the header's width are the rest of a sentence that was typed without quotes."""
    extras = [max(len(_trimmed(row)) - width, 0) for row in rows]
    cells = (row[place : place + 1 + extra] for row, extra in zip(rows, extras, strict=True))
    return [text for own in cells if _column([text := f"{separator} ".join(own)]) is None]


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)]


def _without_header(tables: dict[str, list[list[str]]]) -> list[str]:
    """Take the one column that holds phrases. If rows differ in width, commas are punctuation."""
    for rows in tables.values():
        rows = [_trimmed(row) for row in rows]
        if len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
            wordy = [c for c in zip(*rows, strict=True) if any(" " in cell.strip() for cell in c)]
            if len(wordy) != 1:
                raise InputError('it is unclear which column holds the sentences; name it "query"')
            # Above the phrases, a single word is the column's name.
            return list(wordy[0][" " not in wordy[0][0].strip() :])
    return [", ".join(_trimmed(row)).strip(_SEPARATORS) for row in tables[","]]
