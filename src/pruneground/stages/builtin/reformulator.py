"""The built-in reformulator."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from pruneground.geometry.layout import lengths
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.region import Region
from pruneground.language.description import MOST_STATEMENTS, Description
from pruneground.language.relations import Relation, holds
from pruneground.language.words import noun_key
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Query

_MOST_ADDED = 2
_SURE_ENOUGH = 0.4  # of an added anchor's name
_OBSERVED = (
    Relation.ON,
    Relation.HOLDING,
    Relation.INSIDE,
    Relation.UNDER,
    Relation.ABOVE,
    Relation.NEAR,
)


class BuiltinReformulator:
    """Splits the sentence into statements, and adds relations seen around the best guess.

    The added ones are no evidence for that guess, so the description's `text` stays the sentence.
    """

    def reformulate(self, scan: PreparedScan, query: Query, region: Region) -> Description:
        stated = query.parse.describe()
        inside = region.covers(scan.layout.centers)
        ranking = query.ranking.within(inside)
        if query.parse.wants_all or not (len(ranking.rows) and (inside & query.plausible).any()):
            return stated
        anchors = [scan.objects[row] for row in ranking.anchors[0].values()]
        return with_relations_seen(stated, scan, region, ranking.rows[0], anchors)


def with_relations_seen(
    stated: Description,
    scan: PreparedScan,
    region: Region,
    target: int,
    anchors: Iterable[SceneObject],
) -> Description:
    """Add how the object in the row `target` stands to kinds that were not yet spoken of."""
    mentioned = {stated.target, *stated.anchors, *(noun_key(own.label or "") for own in anchors)}
    room_left = min(_MOST_ADDED, max(MOST_STATEMENTS - len(stated.statements), 0))
    seen = list(islice(_relations_seen(scan, region, target, mentioned), room_left))
    added = (f"the {stated.target} is {relation.value} the {name}" for relation, name in seen)
    return replace(
        stated,
        anchors=(*stated.anchors, *(name for _, name in seen)),
        statements=(*stated.statements, *added),
    )


def _relations_seen(
    scan: PreparedScan, region: Region, target: int, mentioned: set[str]
) -> Iterator[tuple[Relation, str]]:
    """Yield the target's relations to other kinds in the region, the most telling first."""
    layout = scan.layout
    rows = np.argsort(lengths(layout.centers - layout.centers[target]))
    reaches_in = region.reached_by(layout.low, layout.high)
    named_surely = layout.label_probabilities.max(axis=1) * layout.scores > _SURE_ENOUGH
    rows = rows[(reaches_in & named_surely)[rows]]
    skipped = {*mentioned, *STRUCTURE, "object", noun_key(scan.objects[target].label or "")}
    rows = rows[[noun_key(scan.objects[row].label or "") not in skipped for row in rows]]
    for relation in _OBSERVED if len(rows) else ():
        for row in rows[holds(relation, layout, np.array([target]), rows)]:
            if (name := noun_key(scan.objects[row].label or "")) not in skipped:
                skipped.add(name)
                yield relation, name
