"""Events arranged in time: alone, held, in a rhythm or at random."""

import numpy as np
from numpy.random import Generator

from ossicle.audio.blocks import Samples
from ossicle.audio.synth import events
from ossicle.audio.synth import shaping as s

# Each generator, its share of all sounds, and its shortest and longest event in seconds.
_KINDS = (
    (events.voiced, 0.24, 0.08, 2.5),
    (events.whistle, 0.09, 0.03, 1.5),
    (events.note, 0.10, 0.08, 3.0),
    (events.struck, 0.18, 0.02, 2.0),
    (events.gust, 0.14, 0.05, 4.0),
    (events.blip, 0.03, 0.02, 0.3),
    (events.grains, 0.11, 0.2, 12.0),
    (events.pulses, 0.11, 0.3, 12.0),
)
_SHARES = [kind[1] for kind in _KINDS]


def sound(rng: Generator, samples: int, rate_hz: int) -> Samples:
    """A random foreground of one or two sources, perhaps in a room, peaking at full scale."""
    length = max(samples, 64)
    x = s.peak(_source(rng, length, rate_hz))
    if rng.random() < 0.2:
        x += s.between(rng, 0.1, 1) * s.peak(_source(rng, length, rate_hz))
    if rng.random() < 0.08:
        x = np.tanh(x * s.between(rng, 2, 15))
    if rng.random() < 0.5:
        x = s.room(rng, x, rate_hz)
    # A faint floor, so that even the shortest request is never silent.
    return s.peak(s.peak(x)[:samples] + 1e-6 * s.white(rng, samples))


def _source(rng: Generator, samples: int, rate_hz: int) -> Samples:
    make, _, shortest_s, longest_s = _KINDS[rng.choice(len(_KINDS), p=_SHARES)]
    length = int(np.clip(s.between(rng, shortest_s, longest_s) * rate_hz, 32, samples))
    event = s.peak(make(rng, length, rate_hz))
    if make in (events.grains, events.pulses) and length < samples:
        event *= s.envelope(rng, length)
    takes = [event]
    if 3 * length < samples and rng.random() < 0.4:
        other = make if rng.random() < 0.6 else (events.struck, events.gust)[rng.integers(2)]
        takes.append(s.peak(other(rng, length, rate_hz)) * s.between(rng, 0.3, 1))

    x = np.zeros(samples, np.float32)
    period = max(length * s.between(rng, 0.6, 3), s.between(rng, 0.04, 0.8) * rate_hz)
    looseness, detune = s.between(rng, 0.01, 1), s.between(rng, 0.003, 0.3)
    start = int(rng.uniform(0, min(samples - length, 2 * period)))
    if rng.random() < 0.2:
        start, period = int(rng.uniform(0, samples - length)), samples
    turn = 0
    while start < samples:
        take = takes[turn % len(takes)]
        if turn:
            at = np.arange(0, length - 1, np.exp(rng.normal(0, detune)))
            take = np.interp(at, np.arange(length), take).astype(np.float32)
        take = take[: samples - start]
        x[start : start + len(take)] += take * float(np.exp(rng.normal(0, 0.1 + looseness / 2)))
        start += 1 + int(period * np.exp(rng.normal(0, looseness)))
        turn += 1
    return x
