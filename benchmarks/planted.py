"""Recordings with known events: ESC-10 clips planted in site noise."""

import os
from pathlib import Path

import numpy as np
import soundfile

from ossicle.audio.decode import read_blocks
from ossicle.audio.frontend import resample
from ossicle.scoring.events import Span

DATA = Path(os.environ.get("OSSICLE_DATA", "../shared/data")).resolve()
RATE_HZ = 32_000
_CELL = RATE_HZ // 20


def read(path):
    return np.concatenate(list(resample(read_blocks(path), RATE_HZ)))


def save(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE_HZ, subtype="FLOAT")
    return path


def esc10():
    """(path, label, fold) of every clip."""
    paths = sorted((DATA / "esc10").glob("*/*.ogg"))
    return [(path, path.parent.name.split(" - ")[1], path.name[0]) for path in paths]


def site_noise():
    """Each recording's name and samples."""
    return [(path.stem, read(path)) for path in sorted((DATA / "site-noise").glob("*.mp3"))]


def sounding(clip):
    """The clip from the first to the last 50 ms within 30 dB of its loudest, and their RMS."""
    power = np.square(clip[: len(clip) // _CELL * _CELL]).reshape(-1, _CELL).mean(1)
    loud = np.flatnonzero(power > power.max() / 1000)
    return clip[loud[0] * _CELL : (loud[-1] + 1) * _CELL], np.sqrt(power[loud].mean())


def plant(noise, clips, rng, *, snr_db=10, gap_s=(2, 5)):
    """Take (path, label) from the iterator `clips` until the noise is full. Nothing is looped."""
    mix, spans, start = noise.copy(), [], rng.uniform(*gap_s)
    while start + 6 < len(noise) / RATE_HZ:
        path, label = next(clips)
        clip, level = sounding(read(path))
        first = round(start * RATE_HZ)
        clip = clip[: len(mix) - first]  # a few are longer than 5 s
        mix[first : first + len(clip)] += clip * (noise.std() / level * 10 ** (snr_db / 20))
        spans.append(Span(start, start + len(clip) / RATE_HZ, label))
        start = spans[-1].end + rng.uniform(*gap_s)
    return mix, spans
