"""Find and run the trained models."""

from __future__ import annotations

import json
import os
import threading
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pruneground.base.errors import InputError

SHIPPED = Path(__file__).parents[1] / "weights"
OPEN_SET = SHIPPED / "open"
NAMES = (
    *("encoder.onnx", "parser.onnx", "scorer.onnx", "namer.onnx", "segmenter.onnx", "judge.onnx"),
    *("aligner.onnx", "sight.npz", "glossary.npz"),
)
_SHARED = "encoder.onnx"  # by both sets: a part of MiniLM as it was published
_OF_SCANS = ("segmenter", "judge")
OF_LANGUAGE, OF_PERCEPTION = ("scorer", "encoder", "parser"), ("aligner", *_OF_SCANS, "namer")
PREOPTIMISED = ("scorer",)  # when saved, since that takes longer than a cached answer does
# What earlier versions lack.
_NEEDED = {
    "parser": {"kinds"},
    "scorer": {"calibration"},
    "segmenter": {"votes"},
    "judge": {"votes"},
}
_LOADING: dict[Path, threading.Lock] = {}


class Terms(StrEnum):
    """What a model may be used for, given the material that it learned from."""

    OPEN = "open"
    NON_COMMERCIAL = "non-commercial"


def _runtime() -> Any:
    # ONNX Runtime's official builds report usage to their maker unless this is set first.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


class Network:
    """An ONNX model, with the JSON values that were saved beside its weights."""

    def __init__(self, path: Path) -> None:
        onnxruntime = _runtime()
        # Its threads gain less than running several inputs at once does.
        (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
        # The arena would keep the memory of the largest scan for as long as the process lives.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = path.stem not in _OF_SCANS
        options.log_severity_level = 4
        if path.stem in PREOPTIMISED:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no narrower common base
            raise InputError(f"{path} is not a usable model") from error
        properties = self._session.get_modelmeta().custom_metadata_map
        self._path = path
        self.metadata = {key: json.loads(value) for key, value in properties.items()}
        if _NEEDED.get(path.stem, set()) - self.metadata.keys():
            raise self._outdated()

    def __call__(self, inputs: Mapping[str, Any]) -> list[Any]:
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

        try:
            return list(self._session.run(None, inputs))
        except (InvalidArgument, ValueError) as error:
            raise self._outdated() from error

    def _outdated(self) -> InputError:
        return InputError(
            f"{self._path} is for another version; run `pruneground train` into a new folder"
        )


@dataclass(frozen=True)
class Models:
    """The models in a folder. Those that it lacks come from the package's set on the same terms.

    Attributes:
        terms: Those of the folder, if its models are not to tell.
    """

    folder: Path = SHIPPED
    terms: Terms | None = None

    @staticmethod
    @cache
    def at(folder: str | Path | None = None) -> Models:
        """Return a shared instance, so that each model is loaded once in a process."""
        if folder is None or folder == "open":
            return Models(SHIPPED if folder is None else OPEN_SET)
        if not any(Path(folder, name).is_file() for name in NAMES):
            raise InputError(f"{folder} holds no models; `pruneground train` writes such a folder")
        return Models(Path(folder).resolve())

    def path(self, name: str) -> Path:
        if (self.folder / name).exists():
            return self.folder / name
        is_open = name != _SHARED and self._own_terms == Terms.OPEN
        return (OPEN_SET if is_open else SHIPPED) / name

    def terms_of(self, name: str) -> Terms:
        """Return the terms that a model carries. One that carries none may derive from ScanNet."""
        if name.endswith(".onnx"):
            stated = self.network(name.removesuffix(".onnx")).metadata.get("terms")
        else:
            import numpy as np

            with np.load(self.path(name)) as arrays:
                stated = str(arrays.get("terms"))
        return Terms.OPEN if stated == Terms.OPEN else Terms.NON_COMMERCIAL

    @cached_property
    def _own_terms(self) -> Terms:
        if self.terms:
            return self.terms
        own = (self.terms_of(name) for name in NAMES if (self.folder / name).exists())
        return Terms.NON_COMMERCIAL if Terms.NON_COMMERCIAL in own else Terms.OPEN

    @cached_property
    def perception_version(self) -> str:
        """Changes whenever a model that prepares a scan does."""
        paths = (self.path(f"{name}.onnx") for name in ("aligner", "segmenter", "judge", "namer"))
        return " ".join(f"{zlib.crc32(path.read_bytes()):x}" for path in paths)

    def preload(self, names: Sequence[str]) -> None:
        """Load networks on another core, while this one imports and reads."""

        def load() -> None:
            for name in names:
                with suppress(InputError):  # it is raised again on use
                    self.network(name)

        _runtime()
        threading.Thread(target=load).start()

    @cache  # noqa: B019
    def network(self, name: str) -> Network:
        """Return a network, waiting for it if another thread is loading it."""
        path = self.path(f"{name}.onnx")
        with _LOADING.setdefault(path, threading.Lock()):
            return self._loaded(path)

    @cache  # noqa: B019
    def _loaded(self, path: Path) -> Network:
        return Network(path)
