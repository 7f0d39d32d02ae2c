"""The network that tells which way is up, and how large a scan is."""

from torch import Tensor, nn
from torch.nn import functional

from pruneground.perception.alignment.profiles import WINDOW
from pruneground.research.training.networks.layers import mlp

_STRIDE = 4


class Aligner(nn.Module):
    """Slides one window over a profile, and scores at each scale how much it looks like a room."""

    def __init__(self, channels: int, totals: int, narrow: int = 32, width: int = 112) -> None:
        super().__init__()
        self.local = nn.Linear(3 * channels, narrow)
        self.window = nn.Linear(narrow * WINDOW // _STRIDE, width)
        self.totals = mlp(totals, 128, width, dropout=0.1)
        self.score = nn.Sequential(nn.ReLU(), nn.Dropout(0.1), mlp(width, 64, 1))

    def forward(self, lengths: Tensor, totals: Tensor) -> Tensor:
        """From (K, channels, bins) and (K, totals), return (K, scales) logits."""
        # The weights are stored flat, as the optimiser wants them.
        local, window = self.local.weight, self.window.weight
        states = functional.conv1d(lengths, local.view(len(local), -1, 3), self.local.bias, 1, 1)
        states = functional.avg_pool1d(states.relu(), _STRIDE, 1)
        kernel = window.view(len(window), len(local), -1)
        states = functional.conv1d(states, kernel, self.window.bias, dilation=_STRIDE)
        return self.score(states.transpose(1, 2) + self.totals(totals)[:, None])[..., 0]
