"""Which objects the statements about a match speak of."""

import re

import numpy as np

from pruneground.answers.result import Match, Result
from pruneground.geometry.layout import lengths
from pruneground.geometry.region import Region
from pruneground.language.kinds import PLAUSIBLE, Kinds
from pruneground.stages.builtin.reformulator import with_relations_seen

_NEAR = 0.3  # metres, over which an object gets less likely to be the one meant


def statements_about(result: Result, match: Match, kinds: Kinds) -> dict[str, list[Match]]:
    """Return each statement with its other objects. What was seen of the best is seen anew."""
    description, scan = result.description, match.scan
    if result.wants_all or match is not result.matches[0]:
        anchors, row = [own.item for own in match.anchors], scan.objects.index(match.item)
        whole = Region.whole(scan.room)
        description = with_relations_seen(result.parse.describe(), scan, whole, row, anchors)
    about = {}
    for statement in description.statements:
        subject, _, rest = statement.partition(" is ")
        text = rest if subject.endswith(description.target) else statement
        names = [own for own in description.anchors if re.search(rf"\b{re.escape(own)}\b", text)]
        whole_names = (own for own in names if sum(own in other for other in names) == 1)
        about[statement] = [own for name in whole_names if (own := _named(name, match, kinds))]
    return about


def _named(name: str, match: Match, kinds: Kinds) -> Match | None:
    """Return the match's anchor of a kind, or else the one near it."""
    objects, layout, box = match.scan.objects, match.scan.layout, match.item.box
    chances = kinds.chances(layout, name) * [own is not match.item for own in objects]
    gaps = lengths(np.maximum(np.maximum(layout.low - box.high, box.low - layout.high), 0))
    is_anchor = np.isin([str(own.id) for own in objects], [str(own.id) for own in match.anchors])
    merits = np.log(chances + 1e-9) - gaps / _NEAR * ~is_anchor + 9 * is_anchor
    row = int(np.where(chances >= PLAUSIBLE, merits, -np.inf).argmax())
    return Match.of(objects[row], match.scan) if chances[row] >= PLAUSIBLE else None
