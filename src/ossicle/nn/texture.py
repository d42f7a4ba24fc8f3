"""Fixed measures of each band's level and flutter, and a linear map from them to the logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle.nn.trunk import Trunk

_LAGS = (1, 4)  # frames
_STILL = 0.01  # added to a band's flutter before the logarithm; the input's spread is 1
MEASURES = 1 + 2 * len(_LAGS)


class Texture(nn.Module):
    """(batch, 1, bands, frames) -> (batch, outputs), to be added to a network's logits.

    Convolutions that stride over the bands, and learn under shifts of them, lose the fine shape of
    a steady sound. This keeps it. `linear` is zero until it is fitted in closed form.
    """

    def __init__(self, trunk: Trunk, *, bands: int, outputs: int) -> None:
        """It takes the same steps as `trunk`."""
        super().__init__()
        self.stride, self.reach = trunk.stride, trunk.stride + max(_LAGS)
        self.ceil = trunk.ceil or not any(layer.pool for layer in trunk.network.layers)
        self.linear = nn.Linear(bands * MEASURES, outputs).requires_grad_(False)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.measure(x).mean(1))
        return logits

    def measure(self, x: Tensor) -> Tensor:
        """(batch, steps, bands × MEASURES), for steps of `stride` frames.

        A band has its level, and for each lag the logarithm of how much it changes: in all, and
        apart from what all bands do together.
        """
        changes = []
        for lag in _LAGS:
            padded = F.pad(x, (lag, lag - 1, 0, 0), "replicate")
            smooth = F.avg_pool2d(padded, (1, lag), stride=1)
            change = smooth[..., lag:] - smooth[..., :-lag]
            changes += [change, change - change.mean(2, keepdim=True)]
        level, flutter = (
            F.avg_pool2d(part, (1, self.stride), ceil_mode=self.ceil, count_include_pad=False)
            for part in (x, torch.cat(changes, 1).abs())
        )
        return torch.cat([level, (flutter + _STILL).log()], 1).permute(0, 3, 2, 1).flatten(2)

    def shares(self, measures: Tensor, groups: int) -> Tensor:
        """(batch, outputs, groups of bands, steps): with the bias, they add up to the logits."""
        parts = zip(
            measures.tensor_split(groups, 2),
            self.linear.weight.tensor_split(groups, 1),
            strict=True,
        )
        return torch.stack([w @ x.transpose(1, 2) for x, w in parts], 2) / measures.shape[1]
