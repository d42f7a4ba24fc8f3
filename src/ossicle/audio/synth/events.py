"""Single events, one generator for each way of making sound. Frequencies are in cycles a sample."""

import numpy as np
import scipy.fft
from numpy.random import Generator

from ossicle.audio.blocks import Samples
from ossicle.audio.synth import shaping as s

_TABLE = 2048  # samples in one period of a stored waveform


def contour(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A pitch ratio over time: steady or gliding, perhaps arched, trembling or stepped."""
    t = np.linspace(-1, 1, samples, dtype=np.float32)
    seconds = samples / rate_hz
    octaves: s.Signal = s.wander(rng, samples, seconds * s.between(rng, 0.5, 12))
    octaves = octaves + rng.normal() * t - rng.normal(0.7, 1) * t * t
    octaves *= s.between(rng, 0.004, 0.4)
    if rng.random() < 0.15:
        octaves = np.round(octaves * 6) / 6
    if rng.random() < 0.3:
        octaves += s.between(rng, 0.005, 0.2) * s.sine(t * seconds * s.between(rng, 1, 25))
    if rng.random() < 0.5:
        octaves += s.between(rng, 0.002, 0.05) * s.wander(rng, samples, seconds * 120)
    return np.asarray(np.exp2(octaves.clip(-1.5, 1.5)))


def periodic(rng: Generator, steps: s.Signal) -> Samples:
    """A waveform with random harmonics, following the pitch `steps`."""
    count = int(np.clip(0.5 / steps.max(), 1, _TABLE // 8))
    gains = np.arange(1, count + 1) ** -rng.uniform(0, 1.6)
    gains *= np.exp(rng.normal(0, rng.uniform(0, 1), count))
    gains[1::2] *= s.between(rng, 0.03, 1) if rng.random() < 0.2 else 1
    phases = np.exp(2j * np.pi * rng.random(count) * rng.random() ** 2)
    table = s.unit(scipy.fft.irfft(np.append(0, gains * phases), _TABLE))
    at = s.cycles(steps) * _TABLE
    index = at.astype(np.intp) % _TABLE
    slope = np.roll(table, -1) - table
    return np.asarray(table[index] + slope[index] * (at - np.floor(at)))


def voiced(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Harmonics under moving resonances, perhaps rough or breathy."""
    seconds = samples / rate_hz
    steps = s.frequency(rng, 60, 1300, rate_hz) * contour(rng, samples, rate_hz)
    x = periodic(rng, steps)
    if rng.random() < 0.2:
        x *= 1 + rng.random() * s.sine(s.cycles(steps / int(rng.integers(2, 4))))
    if rng.random() < 0.4:
        x *= 1 + rng.random() * s.wander(rng, samples, seconds * s.between(rng, 20, 400))
    x += s.between(rng, 0.003, 0.7) * s.white(rng, samples)
    return s.morph(rng, x, seconds * s.between(rng, 0.5, 10)) * s.envelope(rng, samples)


def whistle(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A nearly pure tone, perhaps pulsed."""
    steps = s.frequency(rng, 400, 6500, rate_hz) * contour(rng, samples, rate_hz)
    x = s.sine(s.cycles(steps)) * (steps < 0.5)
    for harmonic in range(2, rng.integers(2, 5)):
        x += (
            s.between(rng, 0.01, 0.5)
            * s.sine(s.cycles(steps * harmonic))
            * (steps < 0.5 / harmonic)
        )
    if rng.random() < 0.35:
        x *= (1 + s.sine(np.arange(samples) * s.between(rng, 6, 150) / rate_hz)) ** 2
    return s.unit(x) * s.envelope(rng, samples)


def note(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A steady pitch whose brightness follows its level: plucked, bowed, blown or electronic."""
    vibrato = s.sine(np.arange(samples) * rng.uniform(4, 7) / rate_hz)
    steps = s.frequency(rng, 45, 2500, rate_hz) * (1 + s.between(rng, 1e-4, 0.02) * vibrato)
    level = s.envelope(rng, samples)
    bright = s.colour(rng, periodic(rng, steps), depth=0.5)
    if rng.random() < 0.3:
        bright += periodic(rng, steps * float(rng.choice([1.005, 1.26, 1.5, 2.003])))
    dull = s.sine(s.cycles(steps))
    return np.asarray(level * (rng.random() * dull + bright * level ** rng.uniform(0, 2)))


def struck(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Modes that ring and die away, after the noise of the blow."""
    t = np.arange(samples, dtype=np.float32)
    lowest, count = s.frequency(rng, 50, 3500, rate_hz), rng.integers(2, 20)
    ratios = np.arange(1, count + 1) ** rng.uniform(0.5, 1.8)
    ratios *= np.exp(rng.normal(0, s.between(rng, 0.002, 0.3), count))
    damping, slope = s.between(rng, 4, 30) / samples, rng.uniform(0, 1)
    x = s.colour(rng, s.white(rng, samples)) * s.between(rng, 0.05, 4)
    x *= np.exp(np.maximum(-t * damping * s.between(rng, 1, 20), -30))
    for ratio in ratios[ratios * lowest < 0.5].tolist():
        decay = np.exp(np.maximum(-t * damping * ratio**slope * s.between(rng, 0.6, 1.6), -30))
        x += s.between(rng, 0.08, 1) * s.sine(t * (ratio * lowest)) * decay
    return x


def gust(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Turbulence whose colour and level move."""
    seconds = samples / rate_hz
    x = s.morph(rng, s.white(rng, samples), seconds * s.between(rng, 0.3, 12))
    x *= np.exp(rng.uniform(0, 0.8) * s.wander(rng, samples, seconds * s.between(rng, 1, 120)))
    return x * s.envelope(rng, samples)


def blip(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """One resonance that slides as it dies away."""
    t = np.linspace(0, 1, samples, dtype=np.float32)
    steps = s.frequency(rng, 120, 4000, rate_hz) * np.exp2(rng.normal(0.3, 0.8) * t)
    return np.asarray(s.sine(s.cycles(steps)) * np.exp(-6 * t) * (steps < 0.5))


def grains(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """Many small impacts at random times, from a few a second to a wash."""
    x = np.zeros(samples, np.float32)
    per_second, spread = s.between(rng, 3, 1500), rng.uniform(0.3, 1.5)
    kinds = (struck, blip, gust)
    usual, grain_s = kinds[rng.integers(3)], s.between(rng, 0.003, 0.06)
    for _ in range(3):
        count = 1 + int(per_second * samples / rate_hz / 3)
        train = np.zeros(samples, np.float32)
        train[rng.integers(samples, size=count)] = rng.normal(size=count) * rng.lognormal(
            0, spread, count
        )
        length = 4 + int(grain_s * s.between(rng, 0.5, 2) * rate_hz)
        x += s.unit(s.convolve(train, usual(rng, length, rate_hz)))
    turns = samples / rate_hz * s.between(rng, 0.5, 15)
    return np.asarray(x * np.exp(rng.uniform(0, 1.2) * s.wander(rng, samples, turns)))


def pulses(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A cycle of noise and knocks, as of anything that turns, or sticks and slips."""
    steps = s.between(rng, 5, 220) / rate_hz * contour(rng, samples, rate_hz)
    phase = s.cycles(steps)
    knocks = np.exp(rng.uniform(0, 0.5) * s.white(rng, samples))
    knocks *= np.diff(phase, prepend=np.float32(1)) < 0
    knock = struck(rng, 4 + int(s.between(rng, 0.005, 0.1) * rate_hz), rate_hz)
    x = s.unit(s.convolve(knocks, knock))
    puffs = s.white(rng, samples) * np.exp(-phase * s.between(rng, 0.5, 12))
    x += s.between(rng, 0.1, 4) * s.colour(rng, puffs)
    if rng.random() < 0.4:
        whine = np.minimum(steps * int(rng.integers(2, 30)), 0.45)
        x += s.between(rng, 0.1, 2) * s.colour(rng, periodic(rng, whine))
    return x
