"""Random curves, filters and rooms, from which the generators are built."""

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from ossicle.audio.blocks import Samples

Signal = NDArray[np.floating]

_USUAL_RATE_HZ = 16_000
_KNOTS = 256  # points on which a frequency response is drawn


def between(rng: Generator, low: float, high: float) -> float:
    """A number that is as likely in one octave as in another."""
    return float(low * (high / low) ** rng.random())


def frequency(rng: Generator, low_hz: float, high_hz: float, rate_hz: int) -> float:
    """Cycles a sample. The range is meant for 16 kHz, and stretches to fill any other rate."""
    return between(rng, low_hz / max(rate_hz, _USUAL_RATE_HZ), high_hz / _USUAL_RATE_HZ)


def white(rng: Generator, samples: int) -> Samples:
    """Gaussian noise of unit power."""
    return rng.standard_normal(samples, dtype=np.float32)


def unit(x: Signal) -> Samples:
    """`x` at unit power."""
    return np.asarray(x / (np.sqrt(np.mean(np.square(x))) + 1e-20), dtype=np.float32)


def peak(x: Signal) -> Samples:
    """`x` with its largest sample at full scale."""
    return np.asarray(x / max(float(np.abs(x).max()), 1e-30), dtype=np.float32)


def wander(rng: Generator, samples: int, turns: float) -> Samples:
    """A curve of about unit size that changes direction about `turns` times."""
    knots = white(rng, int(turns) + 3)
    at = np.arange(samples, dtype=np.float32) * np.float32(turns / samples) + rng.random()
    index = at.astype(np.intp)
    part = at - np.floor(at)
    return np.asarray(knots[index] + np.diff(knots)[index] * part * part * (3 - 2 * part))


def cycles(steps: Signal) -> Samples:
    """The phase, from 0 to 1, of a frequency in cycles a sample."""
    total = np.cumsum(steps, dtype=np.float64)
    return np.asarray(total - np.floor(total), dtype=np.float32)


def sine(phase: Signal) -> Samples:
    """The sine of a phase in cycles."""
    return np.asarray(np.sin(2 * np.pi * phase.astype(np.float32, copy=False)))


def envelope(rng: Generator, samples: int) -> Samples:
    """A rise and a fall: struck, held or swelling."""
    t = (np.arange(samples, dtype=np.float32) + 0.5) / samples
    rise = np.minimum(t / between(rng, 0.003, 0.8), 1) ** rng.uniform(1, 2)
    fall = np.minimum((1 - t) / between(rng, 0.03, 0.8), 1)
    return np.asarray(rise * fall * np.exp(-t * between(rng, 0.1, 8)))


def response(rng: Generator, at: Signal, *, depth: float = 1.0, peaks: int = 4) -> Samples:
    """Gains at frequencies `at`, in cycles a sample: a slope, a pass band and resonances."""
    grid = np.geomspace(5e-4, 0.5, _KNOTS)
    octave = np.log2(grid / 0.5)
    db = rng.normal(-1, 2.5) * octave + 4 * wander(rng, _KNOTS, between(rng, 3, 40))
    db -= np.maximum(rng.uniform(-11, -2) - octave, 0) * rng.uniform(0, 14)
    db -= np.maximum(octave - rng.uniform(-4, 1), 0) * rng.uniform(0, 20)
    for _ in range(rng.integers(peaks + 1)):
        distance = (octave - rng.uniform(-6, -0.2)) / between(rng, 0.04, 0.7)
        db += rng.uniform(4, 22) / (1 + distance**2)
    return np.asarray(np.interp(at, grid, 10 ** (depth * (db - db.max()) / 20)), dtype=np.float32)


def colour(rng: Generator, x: Signal, *, depth: float = 1.0, peaks: int = 4) -> Samples:
    """`x` through a random filter, at unit power."""
    size = scipy.fft.next_fast_len(len(x), real=True)
    gains = response(rng, np.fft.rfftfreq(size), depth=depth, peaks=peaks)
    return unit(scipy.fft.irfft(scipy.fft.rfft(x, size) * gains, size)[: len(x)])


def morph(rng: Generator, x: Signal, turns: float) -> Samples:
    """`x` through two random filters, fading from one to the other about `turns` times."""
    share = 0.5 + 0.5 * np.tanh(2 * wander(rng, len(x), turns))
    return unit(share * colour(rng, x) + (1 - share) * colour(rng, x))


def convolve(x: Signal, kernel: Signal) -> Samples:
    """The first `len(x)` samples of the convolution."""
    size = scipy.fft.next_fast_len(len(x) + len(kernel), real=True)
    product = scipy.fft.rfft(x, size) * scipy.fft.rfft(kernel, size)
    return np.asarray(scipy.fft.irfft(product, size)[: len(x)], dtype=np.float32)


def room(rng: Generator, x: Signal, rate_hz: int) -> Samples:
    """`x` with a random reverberation, from a cupboard's to a hall's."""
    length = int(between(rng, 0.05, 1.5) * rate_hz)
    decay = np.exp(np.linspace(0, -7, length, dtype=np.float32))
    tail = colour(rng, white(rng, length), depth=0.4) * decay
    tail *= between(rng, 0.05, 2) / np.linalg.norm(tail)
    tail[0] = 1
    return convolve(x, tail)
