"""The stages that options choose by name."""

from functools import cached_property
from pathlib import Path

from pruneground.base.caching import Cache
from pruneground.base.errors import InputError, needing
from pruneground.base.models import Models
from pruneground.perception.second_look import SecondLooks
from pruneground.perception.sight.calibration import Calibration
from pruneground.perception.sight.glossary import Glossary
from pruneground.stages.asking import Renamed
from pruneground.stages.builtin.by_photograph import Renamer
from pruneground.stages.builtin.by_sight import SightedGrounder
from pruneground.stages.builtin.embeddings import Embeddings
from pruneground.stages.builtin.grounder import BuiltinGrounder
from pruneground.stages.builtin.pruner import BuiltinPruner
from pruneground.stages.builtin.reformulator import BuiltinReformulator
from pruneground.stages.builtin.scorer import Scorer
from pruneground.stages.options import SceneOptions
from pruneground.stages.protocols import Grounder, Pruner, Reformulator
from pruneground.stages.vlm import Vlm
from pruneground.stages.vlm.opening import open_vlm


class NamedStages:
    """Makes stages that share a scorer and a VLM. Those of the paper are imported on use."""

    def __init__(self, options: SceneOptions) -> None:
        self._options, self._models = options, Models.at(options["models"])
        self.scorer = Scorer(self._models)

    def pruner(self) -> Pruner | None:
        if not isinstance(name := self._options["pruner"], str):
            return name
        if self._means_vlm(name):
            return self._lgsp()
        sighted, generous = self._options["open_vocabulary"], self._options["grounder"] == "vlm"
        return None if name == "none" else BuiltinPruner(sighted, generous)

    def lone_pruner(self) -> Pruner | None:
        """Return the pruner for when only a region is asked for, if that is another."""
        is_idle = self._options["grounder"] == "vlm" and self._options["pruner"] == "auto"
        return self._lgsp() if is_idle else None

    def _lgsp(self) -> Pruner:
        from pruneground.stages.vlm.lgsp import VlmPruner

        return VlmPruner(self._vlm, self._options)

    def reformulator(self) -> Reformulator | None:
        if not isinstance(name := self._options["reformulator"], str):
            return name
        if not self._means_vlm(name):
            return None if name == "none" else BuiltinReformulator()
        with needing("vlm-client", "a VLM's rewrite"):
            from pruneground.stages.vlm.mcdr import VlmReformulator
        mode, safeguards = self._options["vlm_rewrite"], self._options["safeguards"]
        return VlmReformulator(self._vlm, self.scorer, mode, safeguards)

    def grounder(self) -> Grounder:
        name, builtin = self._options["grounder"], BuiltinGrounder(self.scorer)
        if self._options["open_vocabulary"]:
            if name != "builtin":
                raise InputError("the open vocabulary works only with the built-in grounder")
            return SightedGrounder(builtin, self._embeddings, self._calibration)
        if not isinstance(name, str | Path):
            return name
        if name == "builtin":
            return builtin
        if name == "vlm":
            from pruneground.stages.vlm.choosing import VlmGrounder

            return VlmGrounder(self._vlm, builtin, self.second_looks, self._options)
        with needing("llm", f"the grounder {name}"):
            from pruneground.stages.spatiallm import by_category, by_sentence, predictor
        model = predictor.Predictor.of(str(name), self._options["grounder_precision"])
        if model.checkpoint.skills.task == "grounding":
            return by_sentence.LlmGrounder(model, votes=self._options["safeguards"])
        return by_category.CategoryGrounder(model, builtin)

    def renamed(self) -> Renamed | None:
        if not self._options["open_vocabulary"]:
            return None
        glossary = Glossary.read(self._models.path("glossary.npz"))
        return Renamer(self._embeddings, glossary, self.scorer.parser.kinds).renamed

    @cached_property
    def second_looks(self) -> SecondLooks | None:
        is_wanted = self._options["second_look"] and self._options["safeguards"]
        return SecondLooks(self._models, self._cache) if is_wanted else None

    def _means_vlm(self, name: str) -> bool:
        is_free = self._options["vlm"] is not None and self._options["grounder"] != "vlm"
        return name == "vlm" or (name == "auto" and is_free)

    @property
    def _cache(self) -> Cache | None:
        return Cache.chosen(self._options["cache"])

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration.read(self._models.path("sight.npz"))

    @cached_property
    def _embeddings(self) -> Embeddings:
        return Embeddings(str(self._options["open_model"] or self._calibration.model), self._cache)

    @cached_property
    def _vlm(self) -> Vlm:
        if self._options["vlm"] is None:
            raise InputError("that stage needs a VLM; name one with --vlm")
        return open_vlm(self._options["vlm"], self._options["vlm_url"], cache=self._cache)
