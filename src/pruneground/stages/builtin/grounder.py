"""The built-in grounder."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.region import Region
from pruneground.language.areas import kind_of_room
from pruneground.language.description import EARLIER_NAME, SPEAKER_NAME, Description
from pruneground.language.kinds import PLAUSIBLE
from pruneground.language.synonyms import COLOURS, SHADES
from pruneground.language.words import tokenize
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.inputs import weighed
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.protocols import Choice, Query

MOST_CHOICES = 5
NO_VIEWPOINT = "The sentence depends on where you stand; give a viewpoint."
_COUNTED = 0.1  # the least score with which an object makes up a stated number


@dataclass(frozen=True)
class BuiltinGrounder:
    """Chooses among the objects in the region with the learned scorer."""

    scorer: Scorer

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        if description.text != query.text:
            parse = description.parse
            if parse is None or parse.text != description.text:  # a user's own stage wrote it
                parse = self.scorer.parser.parse(description.text, scan.layout.names)
            if not query.parse.is_english and parse.is_english:
                query.ignored.clear()
            anew = self.scorer.query(scan, parse, query.viewpoint, query.notes)
            query = replace(anew, ignored=query.ignored)
        parse = query.parse
        ranking = self.scorer.among(scan, query, region.covers(scan.layout.centers))
        self._note_missing(scan, query)
        if ranking.is_there and not ranking.found:
            query.note(f"No {parse.target_name} fits the rest of the sentence.")
        count = MOST_CHOICES
        if parse.wants_all and ranking.found:
            # What the speaker takes for granted lowers every score alike.
            count = int((ranking.scores > ranking.scores.max() / 2).sum())
            if parse.number and (ranking.scores > _COUNTED).sum() >= parse.number:
                count = parse.number
        shown = zip(ranking.rows, ranking.scores.tolist(), ranking.anchors[:count], strict=False)
        return [
            Choice(
                scan.objects[row],
                score,
                tuple(scan.objects[n] for n in dict.fromkeys(anchors.values())),
                ranking.found,
            )
            for row, score, anchors in shown
        ]

    def _note_missing(self, scan: PreparedScan, query: Query) -> None:
        """Say which of the sentence's things could not be used."""
        parse, layout = query.parse, scan.layout
        if not parse.is_english:
            words = ", ".join(f'"{word}"' for word in tokenize(parse.text)[:6] if word.isalpha())
            query.note(f"Only English is understood, and not {words}.")
            return
        note_unseen_colours(scan, query)
        if not query.ranking.is_there:
            query.note(
                "Parts of things are not recognised."
                if parse.is_part
                else self._why_missing(scan, parse.target_name, True)
            )
            if parse.is_part or not self._is_known(scan, parse.target_name):
                query.ignored.append(parse.target.typed)
        elif parse.target.identifier is None and not query.kinds.any():
            query.note(
                f"A {parse.target_name} cannot be recognised; this is what fits the other words."
            )
            query.ignored.append(parse.target.typed)
        for number in parse.anchors():
            anchor = parse.mentions[number]
            if anchor.name == SPEAKER_NAME:
                why = "" if query.viewpoint else NO_VIEWPOINT
            elif anchor.name == EARLIER_NAME and anchor.identifier is None:
                continue  # "it" is mostly the target itself
            elif number not in weighed(parse) and not anchor.measures:
                why = "The sentence names more things than can be weighed."
            else:
                is_there = (
                    anchor.identifier is not None
                    or self.scorer.parser.kinds.chances(layout, anchor).max(initial=0) >= PLAUSIBLE
                )
                why = "" if is_there else self._why_missing(scan, anchor.name, False)
            if why:
                query.note(why)
                query.ignored.append(anchor.typed)

    def _is_known(self, scan: PreparedScan, name: str) -> bool:
        lexicon = self.scorer.parser.lexicon
        listed = scan.objects_are_given and name in lexicon.names
        return bool(
            listed or name in scan.layout.names or lexicon.share(name) or kind_of_room(name)
        )

    def _why_missing(self, scan: PreparedScan, name: str, is_target: bool) -> str:
        if self._is_known(scan, name):
            return f"No {name} was recognised in the scene."
        hint = ' To look for it in a scan, add --open-vocabulary after: pip install ".[open]"'
        return f'I don\'t know the word "{name}".' + hint * is_target


def note_unseen_colours(scan: PreparedScan, query: Query) -> None:
    words = (word for mention in query.parse.mentions for word in mention.adjectives)
    colours = [word for word in words if word.split()[-1] in {*COLOURS, *SHADES}]
    if colours and np.isnan(scan.layout.rgb).all():
        query.note("The scene has no colours, so the colour could not be checked.")
        query.ignored.extend(colours)
