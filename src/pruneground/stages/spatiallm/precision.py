"""Make a loaded model ready to answer: on its device, in its numbers, and laid out for speed."""

import warnings

import torch
from torch import Tensor, nn

from pruneground.stages.options import Precision
from pruneground.stages.spatiallm.encoder import Block
from pruneground.stages.spatiallm.model import SpatialLm

_USUAL_ROWS = 16


class _Packed(nn.Module):
    """A linear layer whose weight oneDNN lays out once. For a few rows, that halves the time."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, _USUAL_ROWS)
        self._bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")


def for_inference(model: SpatialLm, precision: Precision) -> None:
    """Change a model in place. It can no longer be trained or saved."""
    device = torch.accelerator.current_accelerator(check_available=True)
    model.eval().requires_grad_(False)
    for module in model.point_backbone.modules():
        if isinstance(module, Block):
            module.fuse()
    if precision == "int8":  # these kernels exist for the CPU alone
        if torch.backends.quantized.engine == "none":  # as on Apple silicon
            torch.backends.quantized.engine = "qnnpack"
        settings = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        with warnings.catch_warnings(action="ignore"):  # its successor needs a compiler
            # The encoder's layers are too narrow to gain.
            torch.ao.quantization.quantize_dynamic(model.model, settings, inplace=True)
    elif precision == "bfloat16":
        # Positions would not survive it, so the layers that take them in are left out.
        decoder = model.model
        for part in (model.point_backbone.enc, decoder.layers, decoder.norm, decoder.embed_tokens):
            part.to(torch.bfloat16)
        model.to(device or "cpu")
    elif device:
        model.to(device)
    elif torch.backends.mkldnn.is_available():
        for module in list(model.model.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    setattr(module, name, _Packed(child))
