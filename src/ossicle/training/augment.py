"""Random changes to a batch of spectrograms, (batch, frames, bands). Most work in place.

Changes that stand for something physical act on mel power; the rest act on its logarithm.
"""

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import band_edges_hz
from ossicle.config import Augment, Frontend

Batch = NDArray[np.float32]
Random = np.random.Generator


def decibels(db: NDArray[np.floating]) -> Batch:
    """As factors of power."""
    return np.asarray(10 ** (db / 10), dtype=np.float32)


def loudness(power: Batch, frontend: Frontend) -> Batch:
    """(batch, 1, 1) mean power."""
    return np.asarray(_frame_power(power, frontend).mean(1, keepdims=True))


def active_loudness(power: Batch, frontend: Frontend) -> Batch:
    """The same without the pauses, so that one bark in silence does not count as quiet."""
    frames = _frame_power(power, frontend)
    active = frames >= frames.max(1, keepdims=True) / 1000
    return np.asarray(frames.mean(1, keepdims=True, where=active))


def _frame_power(power: Batch, frontend: Frontend) -> Batch:
    """(batch, frames, 1). A band holds a density, so it counts by its width."""
    edges = band_edges_hz(frontend)
    widths = (edges[2:] - edges[:-2]).astype(np.float32)
    return np.asarray((power.reshape(-1, len(widths)) @ widths).reshape(len(power), -1, 1) + 1e-20)


def mixup(
    rng: Random, x: Batch, y: Batch, *, alpha: float, levels: Batch | None = None
) -> tuple[Batch, Batch]:
    """Mix each example with a weaker other. `levels` first makes the two equally loud."""
    share = rng.beta(alpha, alpha, len(x)).astype(np.float32)
    share = np.minimum(share, 1 - share)[:, None, None]
    other = rng.permutation(len(x))
    mixed = x[other]
    mixed *= share if levels is None else share * levels / levels[other]
    mixed += x * (1 - share)
    return mixed, y + share[:, 0] * (y[other] - y)


def shift_bands(rng: Random, x: Batch, frontend: Frontend, most: float) -> Batch:
    """Change the pitch. Below 1 kHz mel bands are evenly spaced in hertz, so they move less."""
    bands = np.arange(x.shape[-1])
    reach = 1 if frontend.arrays else np.minimum(band_edges_hz(frontend)[1:-1] / 1000, 1)
    source = (bands + rng.uniform(-most, most, (len(x), 1)) * reach).clip(0, bands[-1])
    weights: Batch = (1 - np.abs(bands[:, None] - source[:, None])).clip(0).astype(np.float32)
    return x @ weights


def colour(rng: Random, count: int, bands: int, augment: Augment) -> Batch:
    """(batch, 1, bands) factors of power: a gain, a microphone's response and a low-pass."""
    place = np.linspace(0, 1, bands)
    shapes = np.cos(np.pi * np.arange(1, 4)[:, None] * place) / np.arange(1, 4)[:, None]
    db = rng.uniform(-1, 1, (count, 1)) * augment.gain_db
    db = db + rng.uniform(-1, 1, (count, 3)) @ shapes * augment.tilt_db
    edge = np.where(
        rng.random((count, 1)) < augment.low_pass, rng.uniform(0.72, 0.95, (count, 1)), 1
    )
    return decibels(db - (place - edge).clip(0) * rng.uniform(100, 2000, (count, 1)))[:, None]


def mask(rng: Random, x: Batch, augment: Augment) -> None:
    """SpecAugment: replace stretches of frames and of bands by the example's mean."""
    for example in x:
        mean = example.mean()
        for view in [example, example.T] * augment.masks:
            width = rng.integers(int(len(view) * augment.mask_share) + 1)
            start = rng.integers(len(view) - width + 1)
            view[start : start + width] = mean


def mix_style(rng: Random, x: Batch) -> None:
    """Freq-MixStyle: move each band's mean and spread towards those of another example."""
    mean, spread = x.mean(1, keepdims=True), x.std(1, keepdims=True) + 1e-3
    share, other = rng.beta(0.3, 0.3, (len(x), 1, 1)), rng.permutation(len(x))
    x -= mean
    x *= 1 + share * (spread[other] / spread - 1)
    x += mean + share * (mean[other] - mean)
