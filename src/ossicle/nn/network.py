"""The whole network of any preset: log-mel frames in, logits out."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle.config import Network, Settings
from ossicle.errors import SettingsError
from ossicle.nn.pooling import SSRP, FramePool, GlobalAveragePool
from ossicle.nn.pyramid import FeaturePyramid
from ossicle.nn.texture import Texture
from ossicle.nn.trunk import Trunk


class Encoder(nn.Module):
    """A trunk and its poolings: (batch, 1, bands, frames) -> (batch, size).

    The descriptor runs over bands, then poolings, then channels.
    """

    def __init__(self, settings: Settings, *, bands: int) -> None:
        super().__init__()
        self.trunk = Trunk(settings.network, bands=bands)
        if self.trunk.bands < 1:
            raise SettingsError(f"This network pools {bands} bands down to none. Give it more.")
        spec = settings.pooling
        first: FramePool = GlobalAveragePool()
        if spec.kind != "gap":
            first = SSRP(spec.kind, window=spec.window, levels=spec.levels, top_k=spec.top_k)
        means = [GlobalAveragePool(keep_bands=not first.merges_bands)] * spec.with_mean
        self.pools = cast(list[FramePool], nn.ModuleList([first, *means]))
        self.bands = 1 if first.merges_bands else self.trunk.bands
        self.size = self.bands * len(self.pools) * self.trunk.channels

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        steps = None if lengths is None else self.trunk.steps(lengths)
        return self.describe(self.trunk(x, lengths), steps)

    def describe(self, maps: Tensor, steps: Tensor | None = None) -> Tensor:
        """Pool the trunk's maps, in full precision: ranks are lost in bfloat16."""
        maps = maps.permute(0, 3, 2, 1).float()
        return torch.cat([pool.shares(maps, steps).sum(1) for pool in self.pools], 2).flatten(1)


class Head(nn.Module):
    """(batch, size) -> (batch, outputs), through at most one hidden layer."""

    def __init__(self, network: Network, *, size: int, outputs: int) -> None:
        super().__init__()
        self.dropout = network.dropout
        self.norm: nn.Module = nn.BatchNorm1d(size) if network.head_norm else nn.Identity()
        self.first = nn.Linear(size, network.hidden or outputs)
        self.second = nn.Linear(network.hidden, outputs) if network.hidden else None

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.first(F.dropout(self.norm(x), self.dropout, self.training))
        if self.second is not None:
            out = self.second(F.dropout(F.relu(out), self.dropout, self.training))
        return out

    def slopes(self, x: Tensor) -> Tensor:
        """(batch or 1, outputs, size): what each input is multiplied by, once `norm` is folded."""
        if self.second is None:
            return self.first.weight[None]
        active: Tensor = (self.first(x) > 0).to(x.dtype)
        return (self.second.weight * active[:, None]) @ self.first.weight


class SoundNetwork(nn.Module):
    """(batch, frames, bands) log-mels -> (batch, outputs) logits."""

    mean: Tensor
    scale: Tensor

    def __init__(self, settings: Settings, *, outputs: int) -> None:
        super().__init__()
        network, bands = settings.network, settings.frontend.bands
        self.register_buffer("mean", torch.zeros(bands))
        self.register_buffer("scale", torch.ones(()))
        self.outputs = outputs
        sizes = []

        def make_level(grid: int) -> nn.Module:
            encoder = Encoder(settings, bands=-(-bands // grid))
            sizes.append(grid * encoder.size)
            if network.keep_bands or not network.grids:
                return encoder
            return nn.Sequential(encoder, Head(network, size=encoder.size, outputs=outputs))

        self.body: nn.Module
        self.head: nn.Module = nn.Identity()
        if network.grids:
            self.body = FeaturePyramid(make_level, network.grids, keep_bands=network.keep_bands)
        else:
            self.body = make_level(1)
        self.size = outputs  # of what `describe` gives
        if network.keep_bands or not network.grids:
            self.size = sum(sizes)
            self.head = Head(network, size=self.size, outputs=outputs)
        self.texture: Texture | None = None
        if network.texture:
            trunk = next(module for module in self.modules() if isinstance(module, Trunk))
            self.texture = Texture(trunk, bands=bands, outputs=outputs)

    def standardise(self, frames: Tensor) -> Tensor:
        """(batch, frames, bands) -> the trunk's input (batch, 1, bands, frames)."""
        return ((frames - self.mean) / self.scale).transpose(1, 2)[:, None]

    def describe(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        """What the head reads. A pyramid cannot skip padding, so it takes no `lengths`."""
        x = self.standardise(frames)
        described: Tensor = self.body(x) if lengths is None else self.body(x, lengths)
        return described

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        """A `Texture` cannot skip padding either."""
        logits: Tensor = self.head(self.describe(frames, lengths))
        return logits + self.texture(self.standardise(frames)) if self.texture else logits
