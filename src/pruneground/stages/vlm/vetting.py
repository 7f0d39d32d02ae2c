"""Hold a VLM's rewrite against the sentence and the perceived objects, before it is believed."""

from dataclasses import dataclass, replace

from pruneground.geometry.region import Region
from pruneground.language.description import Description, Parse
from pruneground.language.kinds import ACCEPTABLE_FIT, PLAUSIBLE
from pruneground.language.synonyms import ANYTHING
from pruneground.language.words import noun_key
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import UnusableReplyError
from pruneground.stages.vlm.rewrite import Restated


@dataclass(frozen=True)
class Vetting:
    """The checks for one sentence in one region."""

    scorer: Scorer
    scan: PreparedScan
    query: Query
    region: Region

    def description(self, restated: Restated, may_add: bool) -> Description:
        """Return what can be believed of a rewrite, and note the rest."""
        query, stated = self.query, self.query.parse.describe()
        target = self._noun(restated.target)
        # What serves a need is only the parser's guess.
        is_need = bool(query.parse.target.kinds)
        agrees = self._alike(target, stated.target) and not is_need
        if not (agrees or self._is_mentioned(target) or is_need or self._is_vague(stated.target)):
            raise UnusableReplyError("named a target that the sentence does not")

        nouns = {anchor: self._noun(anchor) for anchor in restated.anchor_names()}
        kept = tuple(
            anchor
            for anchor, noun in nouns.items()
            if self._is_mentioned(noun) or (may_add and self._is_in_region(noun))
        )
        description = restated.described(kept)
        if agrees:
            # Statements cannot say "not", "second" or "all", and would outvote those words.
            more = "" if _is_beyond_statements(query.parse) else f". {description.text}"
            description = replace(description, text=query.text.rstrip(" .") + more)
        parse = self.scorer.parser.parse(description.text, self.scan.layout.names)
        rewritten = self.scorer.query(self.scan, parse, query.viewpoint, [])
        if not self._is_true(rewritten) and self._is_true(query):
            raise UnusableReplyError("gave a rewrite that fits nothing in the region")

        if not agrees:
            query.note(f'The VLM took the target to be "{description.target}".')
        if dropped := ", ".join(anchor for anchor in nouns if anchor not in kept):
            where = "recognised in the region" if may_add else "in the sentence"
            query.note(f"Dropped added anchors that were not {where}: {dropped}.")
        return replace(description, parse=parse)

    def _noun(self, phrase: str) -> str:
        return self.scorer.parser.lexicon.noun_in(phrase, self.scan.layout.names)

    def _alike(self, one: str, other: str) -> bool:
        if ANYTHING & {one, other}:
            return one == other
        fit = self.scorer.parser.lexicon.fit
        return max(fit(one, other), fit(other, one)) >= ACCEPTABLE_FIT

    def _is_vague(self, noun: str) -> bool:
        known = {*self.scorer.parser.lexicon.names, *map(noun_key, self.scan.layout.names)}
        return noun not in known - ANYTHING

    def _is_mentioned(self, noun: str) -> bool:
        names = (mention.name for mention in self.query.parse.mentions)
        return noun in noun_key(self.query.text).split() or any(self._alike(noun, n) for n in names)

    def _is_in_region(self, noun: str) -> bool:
        layout = self.scan.layout
        chances = self.scorer.parser.kinds.chances(layout, noun)
        return bool((chances[self.region.reached_by(layout.low, layout.high)] >= PLAUSIBLE).any())

    def _is_true(self, query: Query) -> bool:
        """Whether a wording fits something in the region."""
        inside = self.region.covers(self.scan.layout.centers)
        if not query.plausible[inside].any():
            return False
        return self.scorer.among(self.scan, query, inside).found


def _is_beyond_statements(parse: Parse) -> bool:
    denials = (word.startswith("not ") for word in parse.target.adjectives)
    return bool(
        parse.wants_all or parse.rank or any(denials) or any(m.negated for m in parse.mentions)
    )
