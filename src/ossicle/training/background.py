"""Generated sound that belongs to no class: to mix in, and to learn as "none of these"."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ossicle import parallel
from ossicle.audio import synth
from ossicle.audio.blocks import Samples
from ossicle.audio.frontend import Frames, band_edges_hz, spectrogram
from ossicle.config import Frontend
from ossicle.data.cache import cache_folder
from ossicle.data.features import Stretch, cached
from ossicle.training.augment import decibels, loudness
from ossicle.training.job import Generated

_RATE_HZ = 16_000
_CLIP_S = 4
_CLIPS = 250
_SITES = 400
RMS = 0.1

Generator = Callable[[np.random.Generator, int, int], Samples]


def generate(frontend: Frontend, *, jobs: int | None) -> Generated:
    """The same textures serve any range of frequencies: only the number of bands must fit."""
    plain = Frontend(
        sample_rate_hz=_RATE_HZ,
        fft_samples=512,
        hop_samples=256,
        bands=frontend.bands,
        low_hz=32,
        high_hz=7600,
        taper="hann",
        floor=frontend.floor,
    )
    files = [Path(__file__), *sorted(Path(synth.__path__[0]).glob("*.py"))]
    key = b"".join(path.read_bytes() for path in files) + repr(plain).encode()
    folder = cache_folder()

    def bank(generator: Generator) -> Stretch:
        def clips(_: object) -> Iterator[Frames]:
            for seed in range(_CLIPS):
                samples = generator(np.random.default_rng(seed), _CLIP_S * _RATE_HZ, _RATE_HZ)
                yield spectrogram(samples * (RMS / (samples.std() + 1e-9)), _RATE_HZ, plain)

        return cached(key + generator.__name__.encode(), clips, folder).stretch

    with parallel.threads(jobs) as pool:
        noise, sounds = pool.map(bank, [synth.noise, synth.sound])

    def with_sites(_: object) -> Iterator[Frames]:
        textures, events = (x.read().reshape(_CLIPS, -1, plain.bands) for x in (noise, sounds))
        rng = np.random.default_rng(0)
        yield from textures
        for _ in range(_SITES):
            texture, event = (np.exp(x[rng.integers(_CLIPS)]) for x in (textures, events))
            yield _site(rng, texture, event, plain)

    return Generated(cached(key, with_sites, folder).stretch, sounds)


def blanks(frontend: Frontend, seconds: float) -> Iterator[Frames]:
    """Silence, mains hum and faint hiss, which must be "unknown" unless they are a class."""
    rate_hz, rng = frontend.sample_rate_hz, np.random.default_rng(0)
    t = np.arange(round(seconds * rate_hz)) / rate_hz
    hums = [
        sum(np.sin(2 * np.pi * k * hz * t) / k**slope for k in range(1, 5))
        for hz in (50, 60)
        for slope in (1, 9)
    ]
    sounds = [0 * t, *(gain * hum for hum in hums for gain in (0.002, 0.03, 0.3))]
    sounds += [rng.normal(0, 10 ** (db / 20), len(t)) for db in (-95, -75, -55)]
    return (spectrogram(np.asarray(x, np.float32), rate_hz, frontend) for x in sounds)


def _site(rng: np.random.Generator, texture: Frames, event: Frames, frontend: Frontend) -> Frames:
    """From two mel powers, the log-mel of a real place: falling, swelling, with a faint event."""
    level = loudness(texture[None], frontend)[0]
    db = -rng.uniform(2, 10) * np.log2(60 + band_edges_hz(frontend)[1:-1])
    for _ in range(2):
        turns = (rng.random() ** 2 * 6, rng.uniform(0, 1.5))  # over the clip, and over the bands
        waves = (
            np.cos(2 * np.pi * (np.linspace(0, count, size) + rng.random()))
            for count, size in zip(turns, texture.shape, strict=True)
        )
        db = db + rng.uniform(0, 5) * np.outer(*waves)
    site = texture / texture.mean(0) ** rng.uniform(0.5, 1) * decibels(db - db.max())
    site += event * 10 ** rng.uniform(-1, 1.5) / (event.mean(0) / site.mean(0)).max()
    site *= level / loudness(site[None], frontend)[0]
    return np.asarray(np.log(site + frontend.floor))
