"""The stages that options choose by name."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from pruneground.caching import Cache
from pruneground.errors import InputError, needing
from pruneground.models import Models
from pruneground.sight.calibration import Calibration
from pruneground.spatiallm import Precision
from pruneground.stages import Grounder, Pruner, Reformulator
from pruneground.stages.ground.builtin import BuiltinGrounder
from pruneground.stages.ground.by_sight import SightedGrounder
from pruneground.stages.ground.looks import Looks
from pruneground.stages.prune.builtin import BuiltinPruner
from pruneground.stages.reformulate.builtin import BuiltinReformulator
from pruneground.stages.scoring.scorer import Scorer
from pruneground.vlm import Vlm
from pruneground.vlm.opening import open_vlm
from pruneground.vlm.settings import VlmSettings, check_choice

StageName: TypeAlias = Literal["auto", "builtin", "vlm"]


@dataclass(frozen=True)
class NamedStages:
    """Makes stages that share a scorer and a VLM. Those of the paper are imported on use."""

    scorer: Scorer
    settings: VlmSettings
    safeguards: bool
    cache: Cache | None
    open_vocabulary: bool

    def pruner(self, name: str) -> Pruner:
        if not self._means_vlm("pruner", name):
            return BuiltinPruner(self.scorer, self.open_vocabulary)
        from pruneground.stages.prune.lgsp import VlmPruner

        return VlmPruner(self._vlm, self.scorer, self.settings, self.safeguards)

    def reformulator(self, name: str) -> Reformulator:
        if not self._means_vlm("reformulator", name):
            return BuiltinReformulator(self.scorer)
        with needing("vlm-client", "a VLM's rewrite"):
            from pruneground.stages.reformulate.mcdr import VlmReformulator

        return VlmReformulator(self._vlm, self.scorer, self.settings.vlm_rewrite, self.safeguards)

    def grounder(self, name: str, precision: Precision) -> Grounder:
        """Return the built-in grounder, or the one that suits the checkpoint of this name."""
        check_choice("grounder's precision", precision, get_args(Precision))
        if name == "builtin":
            return BuiltinGrounder(self.scorer)
        with needing("llm", f"the grounder {name}"):
            from pruneground.stages.ground.llm import grounder_at

        return grounder_at(name, precision, self.scorer)

    def sighted(self, grounder: Grounder, models: Models, encoder: str | Path | None) -> Grounder:
        """Give the built-in grounder an open vocabulary."""
        if not isinstance(grounder, BuiltinGrounder):
            raise InputError("the open vocabulary works only with the built-in grounder")
        calibration = Calibration.read(models.path("sight.npz"))
        looks = Looks(str(encoder or calibration.model), self.cache)
        return SightedGrounder(grounder, looks, calibration)

    def _means_vlm(self, stage: str, name: str) -> bool:
        check_choice(stage, name, get_args(StageName))
        return name == "vlm" or (name == "auto" and self.settings.vlm is not None)

    @cached_property
    def _vlm(self) -> Vlm:
        if self.settings.vlm is None:
            raise InputError("that stage needs a VLM; name one with --vlm")
        return open_vlm(self.settings.vlm, self.settings.vlm_url, cache=self.cache)
