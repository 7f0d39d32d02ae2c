"""The whole network: point tokens spliced into a Qwen2 prompt."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Qwen2Config, Qwen2ForCausalLM

from pruneground.stages.spatiallm.encoder import Sonata


class SpatialConfig(Qwen2Config):
    """Qwen2's settings, with `point_config`, `projector` and the three point tokens' ids."""

    model_type = "spatiallm_qwen"


class SpatialLm(Qwen2ForCausalLM):
    """Its keys are those of a SpatialLM 1.1 checkpoint."""

    config_class = SpatialConfig

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.point_backbone = Sonata(config.point_config)
        narrow, wide = config.point_config["enc_channels"][-1], config.hidden_size
        self.point_proj = (
            nn.Sequential(nn.Linear(narrow, narrow), nn.GELU(), nn.Linear(narrow, wide))
            if getattr(config, "projector", "linear") == "mlp"
            else nn.Linear(narrow, wide)
        )
        self.post_init()

    @property
    def bins(self) -> int:
        return self.config.point_config["num_bins"]

    def embed(self, ids: Sequence[int]) -> Tensor:
        """Return the embeddings of text tokens."""
        return self.model.embed_tokens(torch.tensor(ids, dtype=torch.long, device=self.device))

    def spliced(self, ids: Sequence[int], point_tokens: Tensor) -> Tensor:
        """Return a prompt's embeddings, with the point tokens between its two markers."""
        start = ids.index(self.config.point_start_token_id) + 1
        before, after = (
            self.embed(ids[:start]),
            self.embed(ids[ids.index(self.config.point_end_token_id) :]),
        )
        return torch.cat([before, point_tokens.to(before.dtype), after])
