"""The grounder that lets a VLM choose, and asks it where to look if nothing fits."""

from collections.abc import Sequence

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.region import Region
from pruneground.language.description import SPEAKER_NAME, Description
from pruneground.language.kinds import PLAUSIBLE
from pruneground.perception.prepared import PreparedScan
from pruneground.perception.second_look import WIDEST_PLACE, SecondLooks, with_seen
from pruneground.stages.builtin.grounder import MOST_CHOICES, BuiltinGrounder, note_unseen_colours
from pruneground.stages.options import SceneOptions
from pruneground.stages.protocols import Choice, Query
from pruneground.stages.vlm import UnusableReplyError, Vlm, ballot
from pruneground.stages.vlm.candidates import Candidate, at_place, likeliest
from pruneground.stages.vlm.lineup import MOST_CANDIDATES
from pruneground.stages.vlm.pointing import Pointer

_MOST_CALLS = 3
_CHOSEN = 0.3  # the summed chance from which the VLM has chosen something
_UNLISTED = 0.02  # the chance of a candidate that it does not list
_BELIEF_WEIGHT = 0.2  # of the built-in belief against the VLM's chance, as a power
_POINT = """\
A description of one object follows the images. Find that object, and draw a tight box around it \
on image 1, where it stands or hangs. If you cannot see it, box the place where it should be.
"""


class VlmGrounder:
    """Asks at most three times: to choose, where else the thing is, and to choose there."""

    def __init__(
        self, vlm: Vlm, builtin: BuiltinGrounder, looks: SecondLooks | None, settings: SceneOptions
    ) -> None:
        self._vlm, self._builtin, self._looks = vlm, builtin, looks
        self._below, self._kinds = settings["vlm_below"], builtin.scorer.parser.kinds
        self._pointer = Pointer(vlm, settings | {"vlm_depth": False}, _POINT)

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        ranking, parse = query.ranking, query.parse
        sure = ranking.scores[ranking.scores > 0.1] if parse.wants_all else ranking.scores[:1]
        if ranking.found and sure.min(initial=1) > self._below:
            return self._builtin.ground(scan, query, region, description)
        if why := _why_not_asked(query, len(sure)):
            query.note(f"The VLM was not asked, since {why}.")
            return self._builtin.ground(scan, query, region, description)
        try:
            choices = self._chosen(scan, query, region)
        except UnusableReplyError as error:
            query.note(f"The VLM {error}, so the built-in grounder was used.")
            return self._builtin.ground(scan, query, region, description)
        # The VLM read every word, but saw only this room.
        query.ignored[:] = [words for words in query.ignored if words in (parse.storey, parse.room)]
        note_unseen_colours(scan, query)
        return choices

    def _chosen(self, scan: PreparedScan, query: Query, region: Region) -> list[Choice]:
        ranking = self._builtin.scorer.among(scan, query, region.covers(scan.layout.centers))
        offered, may_search = likeliest(scan, ranking), query.parts == 1
        # The candidates for a word that means nothing to the detector are not worth a call.
        is_known = query.parse.is_english and query.kinds.max(initial=0) >= PLAUSIBLE / 4
        said: Floats = np.zeros(len(offered))
        if offered and (is_known or not may_search):
            said = ballot.chances(self._vlm, scan, query, [own.item for own in offered])
        if said.sum() < _CHOSEN and may_search and (there := self._searched(scan, query)):
            again = ballot.chances(self._vlm, scan, query, [own.item for own in there])
            if again.sum() >= _CHOSEN:
                query.note("The VLM pointed to where it is.")
                offered, said = there, again
        choices = _weighed(offered, said, query)
        if not (choices and choices[0].plausible):
            query.note("The VLM saw nothing that fits.")
        return choices

    def _searched(self, scan: PreparedScan, query: Query) -> list[Candidate]:
        place = self._pointer.box(scan, query)
        if self._looks and scan.is_as_detected and place.size.max() <= WIDEST_PLACE:
            scan = with_seen(scan, self._looks.at(scan, place))
        return at_place(scan, place, self._kinds.chances(scan.layout, query.parse.target))


def _why_not_asked(query: Query, count: int) -> str:
    parse = query.parse
    if parse.passed_over or any(own.identifier is not None for own in parse.mentions):
        return "it cannot see the earlier answer"
    if query.viewpoint is None and any(own.name == SPEAKER_NAME for own in parse.mentions):
        return "it is not known where you stand"
    if query.parts > _MOST_CALLS:
        return f"that would take more than {_MOST_CALLS} calls"
    return "there are more objects than it can be shown" if count > MOST_CANDIDATES else ""


def _weighed(offered: Sequence[Candidate], said: Floats, query: Query) -> list[Choice]:
    """Join the VLM's chances with the earlier beliefs, which it did not know."""
    if query.parse.wants_all:
        scores, found = said, said.max(initial=0) >= 0.5
        count = int((said >= 0.5).sum()) or MOST_CHOICES
    else:
        weights = (said + _UNLISTED) * np.array([own.belief for own in offered]) ** _BELIEF_WEIGHT
        scores = weights / weights.sum() * min(said.sum() + _UNLISTED, 1)
        found, count = said.sum() >= _CHOSEN, MOST_CHOICES
    name = query.parse.target_name if found and query.parse.is_english else None
    is_named = name and not query.parse.target.kinds and not query.parse.is_unnamed
    return [
        Choice(
            offered[n].item,
            float(scores[n]),
            offered[n].anchors,
            bool(found),
            name if is_named and said[n] >= _CHOSEN else None,
        )
        for n in np.argsort(-scores, kind="stable")[:count]
    ]
