"""The paper's LLM-Grounder."""

from dataclasses import dataclass, replace

from pruneground.geometry.region import Region
from pruneground.language.description import Description
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Choice, Query
from pruneground.stages.spatiallm.crops import among_given, as_object, crops_of
from pruneground.stages.spatiallm.predictor import Predictor, merged
from pruneground.stages.spatiallm.prompts import class_name, wording_of

_NEAR_POINTS = 0.1  # metres


@dataclass(frozen=True)
class LlmGrounder:
    """Reads the region's points and the description, and writes the box.

    Attributes:
        votes: Whether several draws vote on the place. The paper decodes once.
    """

    predictor: Predictor
    votes: bool = True

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        is_raw = self.predictor.checkpoint.skills.raw_sentences
        wording = query.text if is_raw else wording_of(description)
        crops, name = crops_of(scan, query, region), class_name(description.target)
        everywhere = (
            one for crop in crops for one in self.predictor.ground(crop, wording, name, self.votes)
        )
        found = merged([replace(one, score=one.score / len(crops)) for one in everywhere])
        real = [f for f in found if any(f.box.contains(c.xyz, _NEAR_POINTS).any() for c in crops)]
        if found and not real:
            query.note("The grounder's box holds no points.")
        if query.parse.wants_all:
            query.note("This grounder looks for one object, so others that fit may be missing.")
            real = [one for one in real if one.score >= real[0].score / 2]
        choices = [
            Choice(as_object(number, one.name, one.box, crops), one.score, plausible=bool(real))
            for number, one in enumerate(real or found)
        ]
        return among_given(scan, query, choices)
