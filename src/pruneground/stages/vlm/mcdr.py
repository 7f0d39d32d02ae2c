"""Multi-View-Conditioned Description Reformulation: a VLM sees the region, and rewrites."""

from dataclasses import dataclass, replace

from pruneground.base.errors import InputError
from pruneground.geometry.region import Region
from pruneground.language.description import Description
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.reformulator import BuiltinReformulator
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.options import Rewrite
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import Prefix, UnusableReplyError, Vlm, VlmRequest, question_about
from pruneground.stages.vlm.rewrite import Restated, instructions
from pruneground.stages.vlm.vetting import Vetting
from pruneground.stages.vlm.views import Views

_MOST_TOKENS = 600


@dataclass(frozen=True)
class VlmReformulator:
    """Restates the sentence as single-anchor statements."""

    vlm: Vlm
    scorer: Scorer
    mode: Rewrite
    safeguards: bool

    def reformulate(self, scan: PreparedScan, query: Query, region: Region) -> Description:
        try:
            return self._described(self._ask(scan, query, region), scan, query, region)
        except UnusableReplyError as error:
            if not self.safeguards:
                query.note(f"The VLM {error}, so the sentence was not rewritten.")
                return query.parse.describe()
            query.note(f"The VLM {error}, so the built-in reformulator was used.")
            return BuiltinReformulator().reformulate(scan, query, region)

    def _ask(self, scan: PreparedScan, query: Query, region: Region) -> Restated:
        prefix = Prefix(instructions(self.mode), ())
        if self.mode != "text":
            views = Views.of(scan, self.safeguards)
            query.note(*views.notes)
            prefix = replace(prefix, images=views.sides(region))
        question = question_about(query.text)
        request = VlmRequest(prefix, question, Restated.schema_for(self.mode), _MOST_TOKENS)
        return Restated.read(self.vlm.ask(request), self.mode)

    def _described(
        self, restated: Restated, scan: PreparedScan, query: Query, region: Region
    ) -> Description:
        try:
            if self.safeguards:
                vetting = Vetting(self.scorer, scan, query, region)
                return vetting.description(restated, may_add=self.mode != "simplify")
            description = restated.described(restated.anchor_names())
            parse = self.scorer.parser.parse(description.text, scan.layout.names)
        except InputError as error:  # it is past a sentence's limits
            raise UnusableReplyError("gave a rewrite that is too long") from error
        return replace(description, parse=parse)
