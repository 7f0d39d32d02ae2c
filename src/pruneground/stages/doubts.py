"""Decide where a second look may pay."""

from pruneground.geometry.box import Box
from pruneground.geometry.objects import SMALL, STRUCTURE
from pruneground.geometry.region import Region
from pruneground.perception.prepared import PreparedScan
from pruneground.perception.second_look import WIDEST_PLACE
from pruneground.stages.protocols import Query

_SURE = 0.5  # the confidence from which an object is taken as it is
_CONCEIVABLE = 0.01  # the least chance of the target's kind


def doubtful_places(scan: PreparedScan, query: Query, region: Region | None) -> list[Box]:
    """Return the boxes of small, unsure candidates, or of the anchor beside which nothing fits.

    With a region, only its likeliest candidate counts. Without pruning, every one does.
    """
    ranking, parse = query.ranking, query.parse
    if parse.wants_all or not (scan.is_as_detected and parse.is_english):
        return []
    if region is not None:
        ranking = ranking.within(region.covers(scan.layout.centers))
    places = [
        item.box
        for row in ranking.rows[: None if region is None else 1]
        if (item := scan.objects[row]).box.size.max() <= SMALL
        and query.kinds[row] >= _CONCEIVABLE
        and (item.confidence < _SURE or not ranking.found)
    ]
    if places or ranking.found or not len(ranking.rows):
        return places
    anchors = (scan.objects[row] for row in ranking.anchors[0].values())
    return [
        item.box
        for item in anchors
        if item.label not in STRUCTURE and item.box.size[:2].max() <= WIDEST_PLACE
    ][:1]
