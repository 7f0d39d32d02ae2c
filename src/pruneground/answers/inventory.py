"""A scene's objects as tables."""

import csv
import io
from collections import Counter
from collections.abc import Iterable

from pruneground.answers.result import Match
from pruneground.base.output import inert
from pruneground.geometry.arrays import rounded

_COLUMNS = "id label score room room_kind x y z size_x size_y size_z".split()


def counts(matches: Iterable[Match]) -> dict[str, int]:
    """Return how many there are of each label, the commonest first."""
    return dict(Counter(sorted(match.label for match in matches)).most_common())


def as_csv(matches: Iterable[Match]) -> bytes:
    """Return a row for each object, with the centre and size of its `aabb`."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(_COLUMNS)
    for match in matches:
        identifier = inert(match.id) if isinstance(match.id, str) else match.id
        box = (*rounded(match.aabb.center), *rounded(match.aabb.size))
        writer.writerow([identifier, inert(match.label), round(match.score, 4), *match.room, *box])
    return text.getvalue().encode("utf-8-sig", "replace")
