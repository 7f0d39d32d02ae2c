"""SpatialLM in plain PyTorch: a point encoder, a projector and a Qwen2 decoder. Needs `llm`."""

from typing import Literal, TypeAlias

Precision: TypeAlias = Literal["float32", "bfloat16", "int8"]
