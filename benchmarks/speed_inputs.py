"""Generated inputs for `speed.py`. Each is written once, when a row first asks for it."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

CLIP_S = 5


def sound(rate_hz: int, number: int, classes: int = 10) -> np.ndarray:
    """Five seconds of noise, with a second of a buzz whose pitch tells the class."""
    rng = np.random.default_rng(number)
    samples = rng.standard_normal(CLIP_S * rate_hz, np.float32) * 0.01
    pitch_hz = 200 * 10 ** (number % classes / classes) * rng.uniform(0.97, 1.03)
    phase = np.arange(rate_hz, dtype=np.float32) * (2 * np.pi * pitch_hz / rate_hz)
    start = rng.integers((CLIP_S - 1) * rate_hz)
    samples[start : start + rate_hz] += 0.3 * np.sin(phase) ** 5
    return samples


class Inputs:
    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.folder, self.classes = folder, classes
        self._names: Iterator[int] = itertools.count()

    def recording(
        self, seconds: float, rate_hz: int = 48_000, channels: int = 1, suffix: str = "wav"
    ) -> Path:
        count = max(1, round(seconds / CLIP_S))
        path = self.folder / f"{count}-{rate_hz}-{channels}.{suffix}"
        if not path.exists():
            with soundfile.SoundFile(path, "w", rate_hz, channels) as file:
                for number in range(count):
                    samples = sound(rate_hz, number)
                    file.write(np.stack([samples, np.roll(samples, 1) / 2][:channels], axis=1))
        return path

    def clips(self, count: int) -> Path:
        """Different WAV clips at 44.1 kHz, in a folder for each class."""
        folder, classes = self.folder / f"clips-{count}", self.classes
        for number in range(0 if folder.exists() else count):
            path = folder / classes[number % len(classes)] / f"{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, sound(44_100, number, len(classes)), 44_100)
        return folder

    def linked(self, paths: Sequence[Path]) -> Path:
        """A folder of these files. Naming one several times spares encoding more."""
        folder = self.unused()
        folder.mkdir()
        for number, path in enumerate(paths):
            os.link(path, folder / f"{number}{path.suffix}")
        return folder

    def unused(self, suffix: str = "") -> Path:
        return self.folder / f"scratch-{next(self._names)}{suffix}"
