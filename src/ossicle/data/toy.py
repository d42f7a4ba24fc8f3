"""Four kinds of made-up sound over noise, for the demo: no two clips are alike."""

import io
import wave
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 16_000
SECONDS = 2

Wave = NDArray[np.float64]
Random = np.random.Generator


def _phase(hz: Wave) -> Wave:
    return np.asarray(2 * np.pi * hz.cumsum() / RATE_HZ)


def _alarm(rng: Random, t: Wave) -> Wave:
    """Buzzy beeps, on one pitch or on two in turn."""
    beat = t * rng.uniform(2, 5) + rng.random()
    hz = rng.uniform(700, 1800) * np.where(beat % 2 < 1, 1, rng.choice([1, 0.8, 0.75]))
    return np.tanh(rng.uniform(1, 4) * np.sin(_phase(hz))) * (beat % 1 < rng.uniform(0.5, 0.9))


def _knock(rng: Random, t: Wave) -> Wave:
    """Two to four raps on something wooden."""
    modes = rng.uniform(130, 300) * np.array([[1], [1.6], [2.7], [4.3]]) * rng.uniform(0.9, 1.1)
    ring_s, sound = rng.uniform(0.015, 0.05), np.zeros_like(t)
    for start in rng.uniform(0.1, 0.8) + np.arange(rng.integers(2, 5)) * rng.uniform(0.15, 0.3):
        since = (t - start).clip(0)
        sound += np.sin(2 * np.pi * modes * since).sum(0) * np.exp(-since / ring_s)
    return sound


def _chirp(rng: Random, t: Wave) -> Wave:
    """A small bird's run of quick sweeps."""
    start, each_s = rng.uniform(0.1, 0.8), rng.uniform(0.12, 0.25)
    place = (t - start) / each_s
    sweep = (place % 1 / rng.uniform(0.4, 0.7)).clip(0, 1)
    hz = rng.uniform(2800, 4500) * rng.choice([0.65, 1.5]) ** sweep
    sounding = (place > 0) & (place < rng.integers(3, 7))
    return np.asarray(np.sin(_phase(hz)) * np.sin(np.pi * sweep) * sounding)


def _engine(rng: Random, t: Wave) -> Wave:
    """Firing harmonics that rev a little, with exhaust noise in time with them."""
    phase = _phase(rng.uniform(25, 70) * (1 + rng.uniform(-0.1, 0.25) * t))
    orders = np.arange(1, 20)[:, None]
    firing = (np.sin(orders * phase) * rng.uniform(0.3, 1, orders.shape) / orders**0.7).sum(0)
    exhaust = np.convolve(rng.normal(size=len(t)), np.hanning(rng.integers(8, 24)), "same")
    return np.asarray(firing + 0.2 * exhaust * (1 + np.sin(phase)))


KINDS: dict[str, Callable[[Random, Wave], Wave]] = {
    "alarm": _alarm,
    "chirp": _chirp,
    "engine": _engine,
    "knock": _knock,
}


def toy_wav(kind: str, rng: Random) -> bytes:
    """A WAV file of one of `KINDS`, 5 to 25 dB above noise of a random colour."""
    t = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    sound = KINDS[kind](rng, t)
    white = np.fft.rfft(rng.normal(size=len(t)))
    noise = np.fft.irfft(white / (40 + np.arange(len(white))) ** rng.uniform(0, 0.8))
    mix = sound / sound.std() + noise / noise.std() * 10 ** (-rng.uniform(5, 25) / 20)
    mix *= rng.uniform(0.1, 0.9) * 32767 / np.abs(mix).max()
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes(mix.astype(np.int16).tobytes())
    return content.getvalue()
