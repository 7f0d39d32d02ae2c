"""SigLIP's two towers: pictures and phrases as unit vectors in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, SiglipTextModel, SiglipVisionModel
from transformers.utils import logging

from pruneground.base.errors import VlmError
from pruneground.geometry.arrays import Bytes, Floats

_BATCH = 8


class Encoder:
    """Each tower loads when it is first needed."""

    def __init__(self, model: str) -> None:
        self._model = model

    @torch.inference_mode()
    def pictures(self, pictures: Sequence[Bytes]) -> Floats:
        """Encode square pictures of one size."""
        pixels = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1
        parts = (self._eye(part, interpolate_pos_encoding=True) for part in pixels.split(_BATCH))
        return _unit(torch.cat([part.pooler_output for part in parts]))

    @torch.inference_mode()
    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Encode noun phrases."""
        # The model reads its answer from the last place, so it needs the padding it was trained on.
        tokens = self._tokenizer(
            [f"a photo of a {phrase}." for phrase in phrases],
            padding="max_length",
            max_length=self._reader.config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )["input_ids"]
        return _unit(torch.cat([self._reader(part).pooler_output for part in tokens.split(_BATCH)]))

    @cached_property
    def _eye(self) -> Any:
        return self._load(SiglipVisionModel)

    @cached_property
    def _reader(self) -> Any:
        return self._load(SiglipTextModel)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load(AutoTokenizer)

    def _load(self, kind: Any) -> Any:
        # Loading one tower reports every weight of the other as unexpected.
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return kind.from_pretrained(self._model)
        except (OSError, ValueError) as error:
            raise VlmError(
                f"{self._model} is not a SigLIP model's folder, nor one that the Hugging Face hub"
                " gave us"
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def _unit(vectors: torch.Tensor) -> Floats:
    return torch.nn.functional.normalize(vectors.float()).numpy()
