"""A file of sentences: one on each line, a column of a table, or JSON."""

from pathlib import Path
from typing import Any

from pruneground.base.errors import InputError
from pruneground.formats.dialects import SEPARATORS, Dialect, likeliest
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import naming, read_text
from pruneground.formats.tables import Table, lines_of, rows_of, sentence_column


def read_sentences(path: Path) -> list[str]:
    """Return the sentences in their order, without the entries that hold no words."""
    text, suffix = read_text(path), path.suffix.lower()
    is_table = suffix in (".csv", ".tsv")
    with naming(path):
        if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith('{"'):
            entries = _from_json(parse_json(text))
        elif table := Table.under_header(text) if is_table else Table.under_header(text, 1):
            entries = [row[table.place] for row in table.rows]
        else:
            lines = lines_of(text, is_table=is_table)
            entries = _without_header(lines) if is_table else lines
        sentences = [" ".join(entry.split()) for entry in entries if any(map(str.isalpha, entry))]
        if not sentences:
            raise InputError("the file holds no sentences")
        return sentences


def _from_json(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, dict):
        if (place := sentence_column(value)) is None:
            keys = ", ".join(value)[:80]
            raise InputError(f'no key is named "query", "sentence" or "text": {keys}')
        value = list(value.values())[place]
    if isinstance(value, list) and depth < 3:
        return [sentence for entry in value for sentence in _from_json(entry, depth + 1)]
    if not isinstance(value, str | None):
        raise InputError(f"a sentence must be text, not {str(value)[:40]}")
    return [value or ""]


def _without_header(lines: list[str]) -> list[str]:
    """Take the one column that holds phrases. If rows differ in width, commas are punctuation."""

    def even_width(dialect: Dialect) -> int:
        widths = [len(row) for row in rows_of(lines, dialect.separator)]
        return widths[0] if len(widths) > 1 and len({*widths}) == 1 else 0

    if even_width(dialect := likeliest(even_width)) > 1:
        columns = zip(*rows_of(lines, dialect.separator), strict=True)
        wordy = [column for column in columns if any(" " in cell.strip() for cell in column)]
        if len(wordy) != 1:
            raise InputError('it is unclear which column holds the sentences; name it "query"')
        # Above the phrases, a single word is the column's name.
        return list(wordy[0][" " not in wordy[0][0].strip() :])
    return [", ".join(row).strip().strip(SEPARATORS) for row in rows_of(lines, ",")]
