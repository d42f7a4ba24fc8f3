"""Generated sound that belongs to no class: to mix in, and to learn as "none of these"."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ossicle import parallel
from ossicle.audio import synth
from ossicle.audio.blocks import Samples
from ossicle.audio.frontend import Frames, spectrogram
from ossicle.config import Frontend
from ossicle.data.cache import cache_folder
from ossicle.data.features import Stretch, cached
from ossicle.training.job import Generated

_RATE_HZ = 16_000
_CLIP_S = 4
_CLIPS = 250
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
    source = b"".join(path.read_bytes() for path in sorted(Path(synth.__path__[0]).glob("*.py")))
    folder = cache_folder()

    def bank(generator: Generator) -> Stretch:
        def clips(_: object) -> Iterator[Frames]:
            for seed in range(_CLIPS):
                samples = generator(np.random.default_rng(seed), _CLIP_S * _RATE_HZ, _RATE_HZ)
                yield spectrogram(samples * (RMS / (samples.std() + 1e-9)), _RATE_HZ, plain)

        key = source + repr((generator.__name__, _CLIPS, _CLIP_S, plain)).encode()
        return cached(key, clips, folder).stretch

    with parallel.threads(jobs) as pool:
        return Generated(*pool.map(bank, [synth.noise, synth.sound]))
