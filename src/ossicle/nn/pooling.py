"""Sparse salient region pooling (doi:10.1109/ACCESS.2022.3232807), and the average it replaces."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle.nn.trunk import frame_mask


class FramePool(nn.Module):
    """A pooling that is a weighted sum over frames, so that it can say where it looked.

    (batch, channels, bands, frames) -> (batch, channels, bands), or (batch, channels, 1) if it
    merges the bands. With `lengths` (batch,), the frames past each length count for nothing.
    """

    merges_bands = False

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.shares(x.permute(0, 3, 2, 1), lengths).sum(1).transpose(1, 2)

    def shares(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """What each frame adds to the result; both are (batch, frames, bands, channels)."""
        if self.merges_bands:
            x = x.mean(2, keepdim=True)
        if lengths is None:
            lengths = torch.ones_like(x[:, :, 0, 0], dtype=torch.long).sum(1)
        else:
            x = x.masked_fill(~_first(lengths, x.shape[1]), 0)
        return x * self.weights(x.detach(), lengths)

    def weights(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Each frame's weight. They sum to 1 over frames, and are the pooling's gradient."""
        return _uniform(lengths, x)


class GlobalAveragePool(FramePool):
    """The mean over frames and bands; with `keep_bands`, over frames alone."""

    def __init__(self, *, keep_bands: bool = False) -> None:
        super().__init__()
        self.merges_bands = not keep_bands


class SSRP(FramePool):
    """Keep only the strongest stretches of each channel and band.

    (batch, channels, bands, frames) -> (batch, channels, bands). With s[t] the mean of the
    `window` frames from t on (eq. 1; whole windows only), `kind` is one of:

        "b"    the largest s (eq. 2)
        "ms"   the mean of that for windows of 1 to `levels` times `window` (eq. 3 to 5)
        "t"    the mean of the `top_k` largest s (eq. 6)
        "nfa"  "b" after the mean over bands, which leaves (batch, channels, 1)
        "r"    one s at random; outside training, the mean of them all

    A map shorter than a window is one window, and `top_k` is capped at the number of windows.
    """

    def __init__(
        self,
        kind: Literal["b", "ms", "t", "nfa", "r"] = "t",
        *,
        window: int = 2,
        levels: int = 5,
        top_k: int = 4,
    ) -> None:
        super().__init__()
        if kind not in ("b", "ms", "t", "nfa", "r") or min(window, levels, top_k) < 1:
            raise ValueError("kind is b, ms, t, nfa or r; window, levels and top_k are at least 1")
        self.kind = kind
        self.windows = [window * level for level in range(1, (levels if kind == "ms" else 1) + 1)]
        self.top_k = top_k if kind == "t" else 1
        self.merges_bands = kind == "nfa"

    def extra_repr(self) -> str:
        return f"{self.kind!r}, windows={self.windows}, top_k={self.top_k}"

    def weights(self, x: Tensor, lengths: Tensor) -> Tensor:
        total = None
        for window in self.windows:
            width = lengths.clamp(max=window)
            chosen = self._choose(_moving_sum(x, 0, window - 1), lengths - width + 1)
            spread = _moving_sum(chosen, window - 1, 0)
            spread = spread * (_first(lengths, x.shape[1]) / _column(width * len(self.windows), x))
            total = spread if total is None else total + spread
        assert total is not None
        return total

    def _choose(self, sums: Tensor, counts: Tensor) -> Tensor:
        """Weights over the first `counts` window positions, which sum to 1."""
        if self.kind == "r":
            if not self.training:
                return _uniform(counts, sums)
            sums = torch.rand_like(sums)
        sums = sums + _first(counts, sums.shape[1]).to(sums.dtype).log()
        if self.top_k == 1:
            tied = (sums == sums.amax(1, keepdim=True)).to(sums.dtype)
            return tied / tied.sum(1, keepdim=True)
        best = _best_frames(sums, self.top_k)
        kept = _uniform(counts.clamp(max=self.top_k), sums.new_zeros(1, self.top_k))
        return torch.zeros_like(sums).scatter_add_(1, best, kept.expand_as(best))


def _best_frames(x: Tensor, count: int) -> Tensor:
    """Where the `count` largest values lie along axis 1; any frame once none is left. Spoils x."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        # ONNX has no max pooling over a length that varies.
        padded = F.pad(x, (0, 0, 0, 0, 0, count), value=-torch.inf)
        return padded.topk(count, dim=1).indices.clamp(max=x.shape[1] - 1)
    # Max pooling runs over all channels at once. topk takes them one by one, and is far slower.
    found = []
    for _ in range(count):
        _, flat = F.max_pool2d(x.permute(0, 3, 1, 2), (x.shape[1], 1), return_indices=True)
        found.append(flat.permute(0, 2, 3, 1) // x.shape[2])
        x.scatter_(1, found[-1], -torch.inf)
    return torch.cat(found, 1)


def _first(counts: Tensor, frames: int) -> Tensor:
    return frame_mask(counts, frames)[:, :, None, None]


def _column(values: Tensor, like: Tensor) -> Tensor:
    return values.to(like.dtype)[:, None, None, None]


def _uniform(counts: Tensor, like: Tensor) -> Tensor:
    return _first(counts, like.shape[1]).to(like.dtype) / _column(counts, like)


def _moving_sum(x: Tensor, before: int, after: int) -> Tensor:
    """Each frame plus so many `before` and `after` it, by doubling: log(width) additions."""
    width = before + after + 1
    if width == 1:
        return x
    padded = total = F.pad(x, (0, 0, 0, 0, before, after))
    summed = 1
    for bit in f"{width:b}"[1:]:
        total = total[:, :-summed] + total[:, summed:]
        summed *= 2
        if bit == "1":
            total = total[:, :-1] + padded[:, summed:]
            summed += 1
    return total
