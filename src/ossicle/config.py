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
    mute_above_hz: Amount = 0.0  # bands above this stay at the floor; 0 for none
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
    def top_hz(self) -> float:
        """The highest frequency that is heard."""
        return min(self.high_hz, self.mute_above_hz or self.high_hz)

    def is_filled_at(self, rate_hz: int) -> bool:
        """Whether a recording at this sample rate can hold all that is heard."""
        return rate_hz >= 2 * self.top_hz

    @property
    def step_s(self) -> float:
        """Seconds from one frame to the next. Frame `i` is centred on `i * step_s`."""
        return self.array_step_s if self.arrays else self.hop_samples / self.sample_rate_hz

    def frames(self, seconds: float) -> int:
        """How many a clip of that length has."""
        return 1 + int(seconds / self.step_s)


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
    head_norm: bool = False  # batch norm on the pooled descriptor
    hidden: Whole = 0  # units of a dense layer before the output
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    # Add each band's level and flutter to the logits; with so many clips a class, at half weight.
    texture: Amount = 0.0
    grids: tuple[Count, ...] = ()  # tiles a side, for each level of a feature pyramid
    keep_bands: bool = False  # the pyramid's fusion weighs each row of tiles on its own


class Augment(Section, frozen=True, kw_only=True):
    """Random changes to training examples. A size is the largest drawn, either way."""

    mixup: Amount = 0.0  # the parameter of the beta distribution
    site_mixup: Amount = 1.0  # multiplies it with the user's own background, if classes compete
    mix_power: bool = False  # mix mel power, as sound mixes, and not its logarithm
    stretch: Annotated[float, Meta(ge=0, le=0.9)] = 0.0
    shift_bands: Amount = 0.0
    gain_db: Annotated[float, Meta(ge=0, le=100)] = 0.0
    tilt_db: Annotated[float, Meta(ge=0, le=100)] = 0.0
    low_pass: Share = 0.0  # of the examples
    noise: Share = 0.0  # of the examples get background mixed in
    noise_snr_db: tuple[float, float] = (0.0, 30.0)
    masks: Annotated[int, Meta(ge=0, le=64)] = (
        0  # SpecAugment: so many in time and so many in bands
    )
    mask_share: Share = 0.0  # the widest mask, as a share of its axis
    mix_style: Share = 0.0  # of the batches get Freq-MixStyle


class Recipe(Section, frozen=True, kw_only=True):
    """How a network is trained and measured."""

    optimizer: Literal["muon", "sgd"]
    rate: Amount
    adam_rate: Amount = 0.0  # with Muon: for the head, the norms and the thin convolutions
    momentum: Share
    weight_decay: Share = 0.0
    decay: bool = False  # warm the rates up, then lower them linearly to zero
    batch: Annotated[int, Meta(ge=2, le=4096)]
    epochs: Whole = 0  # passes over the clips; if 0, classes are drawn equally often for `steps`
    steps: Whole = 0  # if 0 too, `effort` × √clips
    effort: Amount = 0.0
    label_smoothing: Share = 0.0
    starter: bool = False  # begin from the starter trunk
    # A starter trunk's `rate` is for so many clips, and follows √clips from half to 1.5 times it.
    rate_clips: Amount = 0.0
    scratch_boost: Amount = 1.0  # multiplies `rate` where the starter trunk does not apply
    site_boost: Amount = 1.0  # multiplies it where that trunk learns the user's own background too
    span_s: Annotated[float, Meta(ge=0, le=600)] = 0.0  # pooled at once; 0 follows the clips
    window_s: Amount = 0.0  # shorter crops, also learnt from, that `detect` slides; 0 for none
    background: Annotated[float, Meta(ge=0, le=0.9)] = 0.0  # of each batch is background
    # With so many clips a class, the head is half a linear discriminant, and with fewer, more.
    discriminant: Amount = 0.0
    follow_data: bool = False  # let the data choose the range of frequencies
    calibrate: bool = False  # fit a temperature and the rule for "unknown"
    folds: Annotated[int, Meta(ge=1, le=100)] = 100  # run at most so many
    parallel_folds: bool = False  # a process for each fold; otherwise all cores on one at a time
    curve_points: Annotated[int, Meta(ge=0, le=1000)] = 0  # held-out accuracies on the way
    teacher: str = ""  # a hub name or a folder
    imitation: Amount = 0.0  # the weight of the teacher's embedding in the loss
    weight_bits: Literal[8, 32] = 32
    precision: Literal["auto", "float32"] = "auto"  # "auto" is bfloat16 where it is faster
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    @property
    def detect_s(self) -> float:
        """What `detect` pools at once."""
        return self.window_s or self.span_s


class Settings(Section, frozen=True, kw_only=True):
    """All that a preset says."""

    frontend: Frontend
    network: Network
    pooling: Pooling
    recipe: Recipe
    augment: Augment = Augment()
