"""The network that names a box from its own features and its neighbours'."""

from torch import Tensor, nn

from pruneground.training.networks.layers import KERNELS, Convolution, mlp


class Namer(nn.Module):
    def __init__(
        self, box_features: int, pair_features: int, labels: int, width: int = 128
    ) -> None:
        super().__init__()
        self.embed = mlp(box_features, width, width)
        self.pairs = mlp(pair_features, 48, 48)
        self.kernels = nn.ModuleList(nn.Linear(48, KERNELS) for _ in range(3))
        self.layers = nn.ModuleList(Convolution(width) for _ in range(3))
        self.label = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1), nn.Linear(width, labels))

    def forward(self, boxes: Tensor, near: Tensor, pairs: Tensor) -> Tensor:
        """Return (N, labels) logits."""
        states, pairs = self.embed(boxes), self.pairs(pairs).relu()
        for kernel, layer in zip(self.kernels, self.layers, strict=True):
            states = layer(states, near, kernel(pairs).transpose(1, 2) / 4)
        return self.label(states)
