"""Short scenes, mixed at random from recordings, speech and generated sound."""

from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator

from ossicle.audio import synth
from ossicle.audio.blocks import Samples
from ossicle.audio.synth import shaping as s
from ossicle.training.teacher import Teacher

SAMPLES = 32_768
_RATE_HZ = Teacher.rate_hz


class Pools(NamedTuple):
    """The stored sound that scenes draw on."""

    effects: list[Samples]  # takes of one sound lie next to each other
    music: list[Samples]
    ambience: list[Samples]
    speech: list[Samples]


def scene(rng: Generator, pools: Pools) -> Samples:
    """One source or two, perhaps over a background, in a random place, on a random recorder."""
    x = _source(rng, pools)
    if rng.random() < 0.2:
        x += s.between(rng, 0.1, 1) * _source(rng, pools)
    if rng.random() < 0.7:
        generated = rng.random() < 0.6
        back = synth.noise(rng, SAMPLES, _RATE_HZ) if generated else _play(rng, pools.ambience)
        x = s.unit(x) + s.between(rng, 0.003, 0.4) * s.unit(back)
    if rng.random() < 0.06:
        x = np.clip(s.peak(x) * s.between(rng, 1.5, 8), -1, 1)
    if rng.random() < 0.18:
        spectrum = scipy.fft.rfft(x)
        top_hz = rng.choice([3800, 3800, rng.uniform(3000, 7500)])
        spectrum[int(top_hz / _RATE_HZ * SAMPLES) :] = 0
        x = scipy.fft.irfft(spectrum)
    if rng.random() < 0.15:
        loudest = int(np.abs(x).argmax())
        x[loudest + int(s.between(rng, 0.1, 1.5) * _RATE_HZ) :] = 0
        x[: max(0, loudest - int(s.between(rng, 0.1, 2) * _RATE_HZ))] = 0
    return s.peak(x)


def _source(rng: Generator, pools: Pools) -> Samples:
    kind = rng.choice(6, p=[0.27, 0.02, 0.35, 0.05, 0.08, 0.23])
    if kind < 2:
        return (synth.sound, synth.noise)[kind](rng, SAMPLES, _RATE_HZ)
    pool = pools[kind - 2]
    # Most speech keeps a human pitch; the rest, sped up or slowed, stands in for other throats.
    x = _play(rng, pool, octaves=0.14 if pool is pools.speech and rng.random() < 0.85 else 0.5)
    if rng.random() < 0.7:
        x = s.colour(rng, x, depth=rng.uniform(0.1, 0.7))
    if rng.random() < 0.35:
        x = s.room(rng, x, _RATE_HZ)
    return s.peak(x)


def _play(rng: Generator, pool: list[Samples], *, octaves: float = 0.5) -> Samples:
    """A stretch of a recording at a random speed; a short one may be followed by its neighbours."""
    x = np.zeros(SAMPLES, np.float32)
    first, speed = rng.integers(len(pool)), 2 ** np.clip(rng.normal(0, octaves), -1.3, 1.3)
    gap, repeats = s.between(rng, 0.02, 0.8) * _RATE_HZ, rng.random() < 0.65
    variety, start = rng.choice([1, 3]), 0
    while start < SAMPLES:
        take = pool[(first + rng.integers(variety)) % len(pool)]
        needed = int(SAMPLES * speed) + 64
        # Half of the time from the start, since that is where a struck sound's character lies.
        skip = rng.integers(max(1, len(take) - needed)) if rng.random() < 0.5 else 0
        skip = rng.integers(len(take) - needed) if len(take) > 5 * needed else skip
        pace = speed * 2 ** rng.normal(0, octaves / 10)
        take = soxr.resample(take[skip : skip + needed], _RATE_HZ * pace, _RATE_HZ, quality="LQ")
        if start == 0:
            slack = max(SAMPLES - len(take), 0 if skip else SAMPLES // 4)
            start = int(rng.uniform(0, min(slack, 2 * gap) if repeats else slack))
        x[start : start + len(take)] += s.peak(take)[: SAMPLES - start] * s.between(rng, 0.5, 1)
        overlap = rng.uniform(0.6, 1)
        start += int(len(take) * overlap + gap * s.between(rng, 0.7, 1.4)) if repeats else SAMPLES
    return x
