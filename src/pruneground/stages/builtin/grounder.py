"""The built-in grounder."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.region import Region
from pruneground.language.description import SPEAKER_NAME, Description
from pruneground.language.kinds import PLAUSIBLE
from pruneground.language.synonyms import COLOURS
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.protocols import Choice, Query

_MOST_CHOICES = 5
_DOUBT = 0.12


def _trust(kind_chances: Floats, least: float) -> Floats:
    """Discount doubtful names. An object that fits the sentence is likelier to fit the name too."""
    return kind_chances**_DOUBT * np.minimum(kind_chances / least, 1)


@dataclass(frozen=True)
class BuiltinGrounder:
    """Chooses among the objects in the region with the learned scorer."""

    scorer: Scorer

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        layout, parser, parse = scan.layout, self.scorer.parser, description.parse
        if description.text != query.text:
            if parse is None or parse.text != description.text:  # a user's own stage wrote it
                parse = parser.parse(description.text, layout.names)
            query = self.scorer.query(scan, parse, query.viewpoint, query.notes)
        self._note_missing(scan, query)
        inside, kinds = region.covers(layout.centers), query.kinds
        ranking = self.scorer.among(scan, query, inside)
        if not len(ranking.rows):
            return []

        least = parser.kinds.least_chance(query.parse.target_name, scan.objects_are_given)
        is_there = bool(query.plausible[inside].any())
        truth, found = self.scorer.truth(layout, query.parse, ranking, is_there)
        if is_there and not found:
            query.notes.append(f"No {query.parse.target_name} fits the rest of the sentence.")
        chances = ranking.chances(query.parse.wants_all)
        scores = chances * truth * _trust(kinds[ranking.rows], least)
        order = np.argsort(-scores - 1e-3 * chances, kind="stable")
        meant = (chances > 0.5) & (kinds[ranking.rows] >= 0.3 * kinds.max())
        shown = (
            order[meant[order]]
            if query.parse.wants_all and found and meant.any()
            else order[:_MOST_CHOICES]
        )
        return [
            Choice(
                item=scan.objects[ranking.rows[place]],
                score=float(scores[place]),
                anchors=tuple(
                    scan.objects[row] for row in dict.fromkeys(ranking.anchors[place].values())
                ),
                plausible=found,
            )
            for place in shown
        ]

    def _note_missing(self, scan: PreparedScan, query: Query) -> None:
        """Say which of the sentence's things could not be used."""
        parse, layout = query.parse, scan.layout
        if np.isnan(layout.rgb).all() and COLOURS.keys() & set(
            parse.mentions[parse.target].adjectives
        ):
            query.notes.append("The scene has no colours, so the colour could not be checked.")
        for name in dict.fromkeys(parse.mentions[n].name for n in (parse.target, *parse.anchors())):
            if name == SPEAKER_NAME:
                if query.viewpoint is None:
                    query.notes.append("The sentence depends on where you stand; give a viewpoint.")
                continue
            is_target = name == parse.target_name
            chances = self.scorer.parser.kinds.chances(layout, name)
            if not (query.plausible if is_target else chances >= PLAUSIBLE).any():
                query.notes.append(self._why_missing(scan, name, is_target))

    def _why_missing(self, scan: PreparedScan, name: str, is_target: bool) -> str:
        lexicon = self.scorer.parser.lexicon
        listed = scan.objects_are_given and name in lexicon.names
        if listed or name in scan.layout.names or lexicon.share(name):
            return f"No {name} was recognised in the scene."
        hint = ' To look for it in a scan, add --open-vocabulary after: pip install ".[open]"'
        return f'I don\'t know the word "{name}".' + hint * is_target
