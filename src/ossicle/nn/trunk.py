"""The convolutions of every network, built from its settings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle.config import Layer, Network


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch, frames), true for the first `lengths[i]` frames of clip `i`."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class Trunk(nn.Module):
    """(batch, 1, bands, frames) -> (batch, channels, fewer bands, steps).

    A step lies `stride` frames after the last, and step `i` depends on no frame further than
    `reach` from frame `i * stride`, which is what lets a long recording be cut into blocks.
    """

    def __init__(self, network: Network, *, bands: int) -> None:
        super().__init__()
        self.network = network
        # A pyramid's tiles are small, so its pooling keeps the remainder.
        self.ceil = bool(network.grids)
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        self.channels, self.bands, self.stride, self.reach = 1, bands, 1, 0
        for layer in network.layers:
            channels = max(1, round(layer.channels * network.width))
            self.convs.append(
                nn.Conv2d(
                    self.channels,
                    channels,
                    layer.kernel,
                    layer.stride,
                    padding=(layer.kernel[0] // 2, layer.kernel[1] // 2),
                    groups=self.channels if layer.depthwise else 1,
                    bias=network.relu_first,
                )
            )
            self.norms.append(nn.BatchNorm2d(channels))
            self.channels = channels
            self.bands = -(-self.bands // layer.stride[0])
            self.reach += self.stride * (layer.kernel[1] // 2)
            self.stride *= layer.stride[1]
            if layer.pool:
                self.bands = (self.bands + self.ceil * (network.band_pool - 1)) // network.band_pool
                self.reach += self.stride * (network.temporal_pool - 1)
                self.stride *= network.temporal_pool

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Frames past `lengths` are padding: each clip's steps are as if it had come alone."""
        inputs = []
        for layer, conv, norm in zip(self.network.layers, self.convs, self.norms, strict=True):
            if lengths is not None:
                if layer.kernel[1] > 1:
                    x = x * frame_mask(lengths, x.shape[-1])[:, None, None]
                lengths = self._shortened(lengths, layer)
            inputs.append(x)
            x = conv(x)
            if not self.network.relu_first:
                x = norm(x)
            if layer.skip:
                x = x + inputs[-layer.skip]
            if layer.relu:
                x = F.relu(x, inplace=True)
            if self.network.relu_first:
                x = norm(x)
            if layer.pool:
                size = (self.network.band_pool, self.network.temporal_pool)
                x = F.avg_pool2d(x, size, ceil_mode=self.ceil, count_include_pad=False)
        return x

    def steps(self, lengths: Tensor) -> Tensor:
        """How many steps come of clips with these numbers of frames."""
        for layer in self.network.layers:
            lengths = self._shortened(lengths, layer)
        return lengths

    def _shortened(self, lengths: Tensor, layer: Layer) -> Tensor:
        lengths = (lengths + layer.stride[1] - 1) // layer.stride[1]
        pool = self.network.temporal_pool if layer.pool else 1
        return (lengths + self.ceil * (pool - 1)) // pool
