"""Load and save a model with its tokenizer: SpatialLM 1.1's files, and a few settings of ours."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from tokenizers import Tokenizer

from pruneground.base.errors import InputError
from pruneground.stages.spatiallm.model import SpatialConfig, SpatialLm

FORMAT = 1
_KEY = "pruneground"


@dataclass(frozen=True)
class Skills:
    """What a checkpoint was trained for. The defaults describe a stock one.

    Attributes:
        task: Whether it lists objects by category, or finds the one that a sentence means.
        categories: The classes that it detects, if they are not SpatialLM's.
        raw_sentences: Whether it reads sentences as they are, in place of their rewrites.
        thinning: The voxel, in metres, to which it wants points thinned in place of a clean-up.
    """

    task: Literal["detection", "grounding"] = "detection"
    categories: Sequence[str] | None = None
    raw_sentences: bool = False
    thinning: float | None = None


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: SpatialLm
    tokenizer: Tokenizer
    skills: Skills

    @classmethod
    def load(cls, source: str | Path) -> Checkpoint:
        """Read a folder, or fetch a repository from the Hugging Face hub, in float32."""
        folder = Path(source).expanduser()
        try:
            if not folder.is_dir():
                folder = Path(
                    snapshot_download(str(source), allow_patterns=["*.json", "*.safetensors"])
                )
            config = json.loads((folder / "config.json").read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(
                f"{source} is not a checkpoint's folder, nor one that the Hugging Face hub gave us"
            ) from error
        if (config.get("model_type"), config.get("point_backbone")) != (
            SpatialConfig.model_type,
            "sonata",
        ):
            raise InputError(f"{source} is not a SpatialLM 1.1 checkpoint with a Qwen decoder")
        ours = dict(config.get(_KEY, {}))
        if ours.pop("format", FORMAT) > FORMAT:
            raise InputError(f"{source} was saved by a newer PruneGround")
        try:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{source}: its tokenizer.json cannot be read: {error}") from error
        try:
            loaded: Any = SpatialLm.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{source}: its weights cannot be read: {error}"[:300]) from error
        model, report = loaded
        if odd := sorted([*report["missing_keys"], *report["unexpected_keys"]]):
            raise InputError(
                f"{source}: {len(odd)} weights are missing or left over, such as {odd[0]}"
            )
        return cls(model.eval(), tokenizer, Skills(**ours))

    def save(self, folder: Path) -> None:
        """Write safetensors, the tokenizer, and a config with our format's version."""
        setattr(self.model.config, _KEY, {"format": FORMAT} | asdict(self.skills))
        self.model.save_pretrained(folder)
        self.tokenizer.save(str(folder / "tokenizer.json"))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids
