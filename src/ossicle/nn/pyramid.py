"""Feature pyramid segmentation (doi:10.1587/transinf.2024EDL8013)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class FeaturePyramid(nn.Module):
    """Cut a spectrogram into grids of tiles, run a network of its own on each grid, and fuse.

    `make_level(grid)` builds the network for one level. It maps tiles (n, channels, bands, frames)
    to (n, features), or to maps (n, features, ...), which are averaged over space. A level's tiles
    share it and run as one batch. Sizes that a grid does not divide are padded with zeros.

    (batch, channels, bands, frames) -> (batch, features): the mean over each level's tiles, then
    over levels. With `keep_bands`, only tiles of the same row are averaged, and all rows of all
    levels are joined, lowest first: (batch, Σ grid × features), for a head of your own.
    """

    def __init__(
        self,
        make_level: Callable[[int], nn.Module],
        grids: Sequence[int] = (1, 2, 4),
        *,
        keep_bands: bool = False,
    ) -> None:
        super().__init__()
        if min(grids, default=0) < 1:
            raise ValueError("needs one grid or more, each of at least 1 tile a side")
        self.grids = tuple(grids)
        self.keep_bands = keep_bands
        self.levels = nn.ModuleList(make_level(grid) for grid in self.grids)

    def forward(self, x: Tensor) -> Tensor:
        rows = []
        for grid, level in zip(self.grids, self.levels, strict=True):
            out = level(_tiles(x, grid))
            out = out.flatten(2).mean(2) if out.dim() > 2 else out
            rows.append(out.reshape(x.shape[0], grid, grid, -1).mean(2))
        if self.keep_bands:
            return torch.cat([row.flatten(1) for row in rows], dim=1)
        return torch.stack([row.mean(1) for row in rows]).mean(0)


def _tiles(x: Tensor, grid: int) -> Tensor:
    """(batch × grid × grid, channels, bands / grid, frames / grid), row by row."""
    _, channels, bands, frames = x.shape
    height, width = (bands + grid - 1) // grid, (frames + grid - 1) // grid
    x = F.pad(x, (0, width * grid - frames, 0, height * grid - bands))
    x = x.reshape(-1, channels, grid, height, grid, width).permute(0, 2, 4, 1, 3, 5)
    return x.reshape(-1, channels, height, width)
