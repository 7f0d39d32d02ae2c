"""A VLM from the Hugging Face hub or a folder. Its weights load when it is first asked."""

from __future__ import annotations

import json
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from huggingface_hub import hf_hub_download

from pruneground.base.errors import VlmError
from pruneground.stages.vlm import VlmReply, VlmRequest

if TYPE_CHECKING:
    from pruneground.stages.vlm.decoding import Decoder


class LocalVlm:
    """Answers one request at a time.

    Attributes:
        name: The architecture, which tells the family even when a folder's name does not.
        version: Changes when the model's files do.
    """

    def __init__(self, model: str, name: str, version: str) -> None:
        self._model, self.name, self.version = model, name, version
        self._decoder: Decoder | None = None
        self._turn = Lock()

    @staticmethod
    def named(model: str) -> LocalVlm:
        """Return the model. Scenes share the one named last, so that it is loaded once."""
        for package in ("torch", "torchvision", "transformers", "llguidance"):
            if find_spec(package) is None:  # cached replies should not wait for these imports
                import_module(package)
        folder = Path(model).expanduser()
        try:
            if folder.is_dir():
                model, config = str(folder.resolve()), folder / "config.json"
                files = sorted((f.name, f.stat().st_mtime_ns) for f in folder.iterdir())
                version = f"{model} {files}"
            else:
                config = Path(hf_hub_download(model, "config.json"))
                version = f"{model} {config.parent.name}"  # the commit
            return _shared(model, json.loads(config.read_bytes())["model_type"], version)
        except (OSError, ValueError, KeyError) as error:
            raise VlmError(
                f"{model} is not a model's folder, nor a model that the Hugging Face hub gave us;"
                " for a model on a server, give its URL too"
            ) from error

    def ask(self, request: VlmRequest) -> VlmReply:
        from pruneground.stages.vlm.decoding import Decoder

        with self._turn:
            self._decoder = self._decoder or Decoder.load(self._model)
            return self._decoder.reply(request)


_shared = lru_cache(maxsize=1)(LocalVlm)
