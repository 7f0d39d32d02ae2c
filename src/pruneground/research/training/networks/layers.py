"""Building blocks shared by the networks."""

from itertools import pairwise

import torch
from torch import Tensor, nn

KERNELS = 8
_NARROW = 32


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Return linear layers of these widths, with ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Return `rows[index]`, by the route whose gradient is fastest on a CPU."""
    return rows.index_select(0, index.flatten()).view(*index.shape, *rows.shape[1:])


def soft_log(values: Tensor, knee: float) -> Tensor:
    """Compress signed values: linear within `knee` of zero, logarithmic beyond."""
    return values.sign() * (values.abs() / knee + 1).log()


def colour_features(rgb: Tensor) -> Tensor:
    """Return (..., 6) channels, brightness and two axes of hue, from colours between 0 and 1."""
    red, green, blue = (rgb + 0.05).log().unbind(-1)
    hues = [(red + green + blue) / 3 + 0.8, (red - green) * 4, (green - blue) * 4]
    return torch.cat([rgb * 4 - 2, torch.stack(hues, -1)], -1)


class Convolution(nn.Module):
    """A point convolution: neighbours are summed under kernels computed from their geometry."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, _NARROW))
        self.widen = nn.Linear(KERNELS * _NARROW, width)
        self.mix = nn.Sequential(nn.LayerNorm(width), mlp(width, width * 3 // 2, width))

    def forward(self, states: Tensor, neighbours: Tensor, kernels: Tensor) -> Tensor:
        gathered = take(self.narrow(states), neighbours)
        states = states + self.widen((kernels @ gathered).flatten(1))
        return states + self.mix(states)
