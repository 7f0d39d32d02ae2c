"""Read the sheets that raters return, and tell how far they agree."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

import numpy as np

from pruneground.base.errors import InputError, needing
from pruneground.formats import tables
from pruneground.formats.reading import decoding, naming, read_bytes, read_text
from pruneground.geometry.arrays import Floats
from pruneground.research.experiments.report import Row, Table

KEY = "study-key.json"
CRITERIA = {
    "Faithfulness": "Does it mean the marked object, and say nothing false about it?",
    "Completeness": "Does it say enough about where the object is to find it?",
    "Spatial precision": "Are its spatial relations right, and specific?",
    "Conciseness": "Is it short, with nothing said twice?",
}


def summarise_ratings(folder: Path, sheets: Sequence[Path]) -> Table:
    """Return the mean marks of each wording, and Krippendorff's alpha for each criterion."""
    content = read_bytes(folder / KEY)
    with naming(folder / KEY), decoding("the key of a study"):
        key = json.loads(content)
        variants, texts = (np.array([e[name] for e in key]) for name in ("variant", "description"))
    if len({path.resolve() for path in sheets}) < len(sheets):
        raise InputError("a sheet is named twice, and would agree with itself")
    marks = np.stack([_read_marks(path, texts.tolist()) for path in sheets])
    rows: list[Row] = [
        {"Wording": variant}
        | {name: _mean(marks[:, variants == variant, n]) for n, name in enumerate(CRITERIA)}
        for variant in sorted(set(variants.tolist()))
    ]
    alphas = (ordinal_alpha(marks[..., n]) for n in range(len(CRITERIA)))
    rounded = (None if alpha is None else round(alpha, 3) for alpha in alphas)
    rows.append({"Wording": "Krippendorff's alpha", **dict(zip(CRITERIA, rounded, strict=True))})
    method = (
        f"Means of {np.isfinite(marks).sum():,} marks from 1 to 5, on {len(sheets)} sheets."
        " Alpha uses the ordinal metric, and needs two raters whose marks vary."
    )
    return Table("Ratings of the wordings", method, rows)


def ordinal_alpha(marks: Floats) -> float | None:
    """Return Krippendorff's alpha of (raters, units) marks, where NaN is a missing one."""
    with needing("experiments", "Krippendorff's alpha"):
        from nltk.metrics.agreement import AnnotationTask
        from nltk.metrics.distance import interval_distance
    from scipy.stats import rankdata

    is_paired = np.isfinite(marks) & (np.isfinite(marks).sum(axis=0) > 1)
    if len(np.unique(marks[is_paired])) < 2:
        return None
    # The ordinal metric is the interval metric on the marks' mean ranks.
    rated = zip(*np.nonzero(is_paired), rankdata(marks[is_paired]), strict=True)
    return float(AnnotationTask(list(rated), interval_distance).alpha())


def _mean(marks: Floats) -> float | None:
    return round(float(np.nanmean(marks)), 2) if np.isfinite(marks).any() else None


def _read_marks(path: Path, descriptions: Sequence[str]) -> Floats:
    """Return (descriptions, criteria) marks. The rows may be in any order, and some missing."""
    table = tables.Table.under_header(read_text(path))
    names = [tables.plain_name(name) for name in table.names] if table else []
    wanted = [tables.plain_name(name) for name in ("row", *CRITERIA)]
    marks, seen = np.full((len(descriptions), len(CRITERIA)), np.nan), set()
    texts = dict(enumerate(map(_letters, descriptions), 1))
    with naming(path):
        if table is None or not {*wanted} <= {*names}:
            raise InputError(f"expected the columns row, description, {', '.join(CRITERIA)}")
        for row in table.rows:
            label, *cells = (row[names.index(name)].strip() for name in wanted)
            number = _whole(label) or 0
            if texts.get(number) != _letters(row[table.place]):
                raise InputError(f"row {label[:20]!r} is not a row of this study")
            if number in seen:
                raise InputError(f"row {number} is there twice")
            seen.add(number)
            for criterion, cell in enumerate(cells):
                if cell and (mark := _whole(cell)) not in range(1, 6):
                    raise InputError(f"row {number}: a mark is from 1 to 5, not {cell[:20]!r}")
                marks[number - 1, criterion] = mark if cell else np.nan
        if np.isnan(marks).all():
            raise InputError("the sheet holds no marks")
    return marks


def _whole(cell: str) -> int | None:
    with suppress(ValueError):
        if (number := float(cell.replace(",", "."))).is_integer():
            return int(number)
    return None


def _letters(text: str) -> str:
    """Spreadsheets change quotes, case and accents."""
    return re.sub("[^a-z]", "", normalize("NFKD", text).lower())
