"""The typed settings of front end, network and recipe. Their values live in `presets/*.toml`.

A field has a default only where that default switches a feature off, so that a preset says all
that it does.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=4096)]
Pair = tuple[Count, Count]  # (bands, frames)
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
Whole = Annotated[int, Meta(ge=0, le=10**9)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Immutable settings that refuse unknown keys."""


class Frontend(Section, frozen=True, kw_only=True):
    """How samples become a log-mel spectrogram, in training and inference alike."""

    sample_rate_hz: Annotated[int, Meta(ge=500, le=768_000)]
    fft_samples: Annotated[int, Meta(ge=16, le=32_768)]
    hop_samples: Annotated[int, Meta(ge=8, le=32_768)]
    bands: Annotated[int, Meta(ge=4, le=1024)]
    low_hz: Amount
    high_hz: Amount
    taper: Literal["hann", "hamming"]
    floor: Annotated[float, Meta(ge=1e-20, le=1)]  # added to the power before the logarithm
    preemphasis: Share = 0.0
    arrays: bool = False  # the input is .npy log-mels, so only `bands` and `array_step_s` apply
    array_step_s: Annotated[float, Meta(ge=0.001, le=10)] = 0.02

    def __post_init__(self) -> None:
        if not self.low_hz < self.high_hz <= self.sample_rate_hz / 2:
            raise ValueError("needs low_hz < high_hz <= sample_rate_hz / 2")
        if not self.fft_samples / 32 <= self.hop_samples <= self.fft_samples:
            raise ValueError("needs fft_samples / 32 <= hop_samples <= fft_samples")
        if self.step_s < 0.001:
            raise ValueError("needs a hop of at least a millisecond")

    @property
    def step_s(self) -> float:
        """Seconds from one frame to the next. Frame `i` is centred on `i * step_s`."""
        return self.array_step_s if self.arrays else self.hop_samples / self.sample_rate_hz


class Layer(Section, frozen=True, kw_only=True):
    """A convolution with "same" padding, batch norm and ReLU."""

    channels: Count
    kernel: Pair = (3, 3)
    stride: Pair = (1, 1)
    depthwise: bool = False
    relu: bool = True
    skip: Whole = 0  # add the input of the last `skip` layers, this one included, before the ReLU
    pool: bool = False  # then average over the network's `band_pool` × `temporal_pool`


class Pooling(Section, frozen=True, kw_only=True):
    """How the trunk's frames become one descriptor; see `ossicle.nn.SSRP`."""

    kind: Literal["gap", "b", "ms", "t", "nfa", "r"]
    window: Count = 1  # W, or W0 for "ms"
    levels: Count = 1  # L, for "ms"
    top_k: Count = 1  # K, for "t"
    with_mean: bool = False  # each band's plain mean beside the salient one


class Network(Section, frozen=True, kw_only=True):
    """A trunk of convolutions, a pooling and a head; with `grids`, a pyramid of those."""

    layers: Annotated[tuple[Layer, ...], Meta(min_length=1)]
    width: Annotated[float, Meta(gt=0, le=16)] = 1.0  # multiplies every layer's channels
    band_pool: Count = 1
    temporal_pool: Count = 1
    relu_first: bool = False  # convolution, ReLU, batch norm
    hidden: Whole = 0  # units of a dense layer before the output
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    grids: tuple[Count, ...] = ()  # tiles a side, for each level of a feature pyramid
    keep_bands: bool = False  # the pyramid's fusion weighs each row of tiles on its own
