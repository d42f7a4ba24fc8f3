"""Steady sound: what a microphone hears when nothing happens."""

import numpy as np
import scipy.fft
from numpy.random import Generator

from ossicle.audio.blocks import Samples
from ossicle.audio.synth import events
from ossicle.audio.synth import shaping as s


def noise(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A random background of one or two steady sources, peaking at full scale."""
    length = max(samples, 64)
    first, second = rng.choice(len(_KINDS), size=2, p=_SHARES)
    x = s.unit(_KINDS[first](rng, length, rate_hz))
    if rng.random() < 0.5:
        x += s.between(rng, 0.01, 1) * s.unit(_KINDS[second](rng, length, rate_hz))
    return s.peak(x[:samples] + 1e-6 * s.white(rng, samples))


def _hiss(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """White, pink, brown or blue noise, or one in between."""
    exponent = rng.choice([0, 0, 0.5, 1, rng.uniform(-0.5, 1.2)])
    size = scipy.fft.next_fast_len(samples, real=True)
    hz = np.maximum(np.fft.rfftfreq(size, 1 / rate_hz), s.between(rng, 5, 60))
    spectrum = scipy.fft.rfft(s.white(rng, size)) * (hz**-exponent).astype(np.float32)
    return s.unit(scipy.fft.irfft(spectrum, size)[:samples])


def _coloured(rng: Generator, samples: int, rate_hz: int) -> Samples:
    return s.colour(rng, s.white(rng, samples))


def _rumble(rng: Generator, samples: int, rate_hz: int) -> Samples:
    turns = min(samples / rate_hz * s.between(rng, 60, 600), samples)
    return s.wander(rng, samples, turns) * _drift(rng, samples, rate_hz)


def _surging(rng: Generator, samples: int, rate_hz: int) -> Samples:
    turns = samples / rate_hz * s.between(rng, 0.1, 1.5)
    return s.morph(rng, s.white(rng, samples), turns) * _drift(rng, samples, rate_hz)


def _hum(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Mains hum, pure or buzzing, or the drone of a fan."""
    hz = float(rng.choice([50, 60, 50, 60, 100, 120, s.between(rng, 30, 240)]))
    steps = np.full(samples, hz * rng.uniform(0.997, 1.003) / rate_hz, np.float32)
    if rng.random() < 0.5:
        return s.colour(rng, events.periodic(rng, steps), depth=rng.random())
    phase, slope = s.cycles(steps), rng.uniform(0.5, 3)
    x = s.sine(phase + rng.random())
    for harmonic in range(2, min(int(rng.integers(2, 9)), int(rate_hz / 2 / hz))):
        x += rng.random() * harmonic**-slope * s.sine(phase * harmonic + rng.random())
    return x


def _murmur(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Several distant voices' worth of pitch and syllables, blurred by a room."""
    seconds = samples / rate_hz
    x = 0.5 * s.white(rng, samples)
    for _ in range(3):
        pitch = np.exp2(0.2 * s.wander(rng, samples, 5 * seconds))
        voice = events.periodic(rng, s.frequency(rng, 90, 260, rate_hz) * pitch)
        x += voice * np.abs(s.wander(rng, samples, 7 * seconds))
    return s.room(rng, s.colour(rng, x), rate_hz)


def _drift(rng: Generator, samples: int, rate_hz: int) -> Samples:
    turns = samples / rate_hz * s.between(rng, 0.2, 4)
    return np.asarray(np.exp(rng.uniform(0, 0.5) * s.wander(rng, samples, turns)))


_KINDS = (_hiss, _coloured, _rumble, _surging, _hum, _murmur)
_SHARES = (0.22, 0.25, 0.1, 0.13, 0.22, 0.08)
