"""Channels as they were recorded -> checked mono blocks with no DC offset.

Every decision is made for a stretch of a quarter of a second, counted from the first sample, so
the result does not depend on how the sound arrived: as a file, an array or a live stream.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ossicle.audio.blocks import Block, Samples
from ossicle.errors import AudioError, SettingsError

MAX_CHANNELS = 64
MIN_RATE_HZ, MAX_RATE_HZ = 500, 1_000_000
BATCH_SAMPLES = 1 << 18  # read at a time, over all channels: few calls, and still in the cache

_PARTS = 8  # of a stretch, each of 1/32 s
_FULL_SCALE = 0.999
_LARGEST = 1e10  # above any integer scale, and below where a power spectrum overflows


class Channels(NamedTuple):
    """The next stretch of a recording before mixing."""

    samples: NDArray[np.float32]  # (channels, samples)
    rate_hz: int


class Probe(msgspec.Struct):
    """What mixing hides, counted while a recording is read."""

    channels: int = 0
    samples: int = 0  # over all the channels that are heard
    clipped: int = 0  # those of `samples` that are at full scale


def check_format(name: str, channels: int, rate_hz: int) -> None:
    """Refuse a sample rate or a number of channels that is past the limits."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise AudioError(
            f"{name}: the sample rate is {rate_hz:,} Hz. "
            f"Use a rate from {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz."
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: has {channels:,} channels. Use 1 to {MAX_CHANNELS}.")


def batch_length(channels: int, rate_hz: int, *, live: bool = False) -> int:
    """Samples of each channel to read at a time: whole stretches, which `mix` need not copy."""
    stretch = _stretch(rate_hz)
    return stretch if live else max(1, round(BATCH_SAMPLES / channels / stretch)) * stretch


def to_float(raw: NDArray[Any]) -> NDArray[np.float32]:
    """Contiguous float32 with a full scale of 1, from floats or any kind of integer."""
    with np.errstate(over="ignore", invalid="ignore"):  # `mix` reports what is not finite
        samples = raw.astype(np.float32, order="C", copy=False)
    if raw.dtype.kind in "iu":
        samples *= 2.0 ** (1 - 8 * raw.itemsize)
    if raw.dtype.kind == "u":
        samples -= 1
    return samples


def mix(
    source: Iterable[Channels], name: str, channel: int | None = None, probe: Probe | None = None
) -> Iterator[Block]:
    """Mix `source` to mono, or take its `channel`, counted from 1. Errors begin with `name`."""
    if channel is not None and channel < 1:
        raise SettingsError(f"There is no channel {channel}: channels are counted from 1.")
    for (count, rate_hz), run in itertools.groupby(source, lambda c: (len(c.samples), c.rate_hz)):
        check_format(name, count, rate_hz)
        if channel is not None and channel > count:
            raise AudioError(f"{name}: has no channel {channel}, only {count}. Choose another.")
        heard = slice(None) if channel is None else slice(channel - 1, channel)
        offset = None
        for stretches in _stretches((item.samples[heard] for item in run), _stretch(rate_hz)):
            if not (stretches.min() > -_LARGEST and stretches.max() < _LARGEST):
                raise AudioError(
                    f"{name}: some samples are not finite numbers (NaN or overflow). "
                    "Export the sound again from its original."
                )
            if probe is not None:
                probe.channels = max(probe.channels, count)
                probe.samples += stretches.size
                probe.clipped += int(np.count_nonzero(np.abs(stretches) >= _FULL_SCALE))
            mono, offset = _centre(_mono(stretches), offset, _stretch(rate_hz))
            yield Block(mono.ravel(), rate_hz)


def _stretch(rate_hz: int) -> int:
    return rate_hz // 32 * _PARTS


def _stretches(arrays: Iterable[NDArray[np.float32]], length: int) -> Iterator[NDArray[np.float32]]:
    """Regroup as (channels, stretches, length), and last whatever is left as one short stretch."""
    pending: list[NDArray[np.float32]] = []
    held = 0
    for array in arrays:
        pending.append(array)
        held += array.shape[1]
        if held >= length:
            joined = np.concatenate(pending, axis=1) if len(pending) > 1 else array
            held %= length
            whole = joined.shape[1] - held
            pending = [joined[:, whole:]] if held else []
            yield joined[:, :whole].reshape(len(joined), -1, length)
    if held:
        yield np.concatenate(pending, axis=1)[:, None]


def _moments(samples: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Mean and variance along the last axis. Dot products are several times quicker than sums."""
    length = samples.shape[-1]
    mean = np.vecdot(samples, np.ones(length, np.float32)) / length
    return mean, np.maximum(np.vecdot(samples, samples) / length - mean * mean, 0)


def _mono(stretches: NDArray[np.float32]) -> Samples:
    """The mean of the channels; where they cancel, as with a miswired lead, a loud one alone."""
    if len(stretches) == 1:
        return stretches[0]  # type: ignore[no-any-return]
    mono: Samples = stretches[0] + stretches[1]
    for other in stretches[2:]:
        mono += other
    mono *= 1 / len(stretches)
    power = _moments(stretches)[1]
    loudest = power.max(axis=0)
    for index in np.flatnonzero(_moments(mono)[1] < 0.01 * loudest):
        # The first loud channel, since the very loudest of two would flip the sign back and forth.
        mono[index] = stretches[np.argmax(power[:, index] >= loudest[index] / 4), index]
    return mono


def _centre(mono: Samples, before: np.float32 | None, length: int) -> tuple[Samples, np.float32]:
    """Remove the DC offset of (stretches, samples), gliding from the last stretch's to each one's.

    Unlike a high-pass filter this has no start-up click, and leaves centred sound untouched.
    """
    if before is not None and mono.shape[1] < length:  # too little is left to measure
        return mono - before, before
    offsets = _offsets(mono)
    if not before and not offsets.any():
        return mono, offsets[-1]
    if before is None:  # a sound that fades in from zero has no offset yet, whatever follows
        before = offsets[0] if 4 * abs(mono[0, 0]) > abs(offsets[0]) else np.float32(0)
    starts = np.concatenate([[before], offsets[:-1]], dtype=np.float32)
    centred = mono - starts[:, None]
    glide = np.arange(mono.shape[1], dtype=np.float32) / length
    centred -= (offsets - starts)[:, None] * glide
    return centred, offsets[-1]


def _offsets(mono: Samples) -> Samples:
    """Each stretch's offset, judged by its quietest parts; 0 where it is too small to matter."""
    part = mono.shape[1] // _PARTS
    if part < 2:
        return np.zeros(len(mono), np.float32)
    mean, variance = _moments(mono[:, : part * _PARTS].reshape(-1, _PARTS, part))
    weights = 1 / (variance + np.float32(1e-14))
    total = weights.sum(axis=1)
    offsets = (weights * mean).sum(axis=1) / total
    return np.where(offsets * offsets > 0.01 * _PARTS / total, offsets, np.float32(0))
