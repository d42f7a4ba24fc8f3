"""Which frames of a clip to learn from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.data.features import Stretch
from ossicle.training.job import Example

BATCH_FRAMES = 16_384  # in a batch that is only scored
_CELL = 8  # frames that are judged together
_RISE = 1.5  # in natural-log units, 6.5 dB: more than steady noise strays from its median
_QUIET_WEIGHT = 0.002


class Cropper:
    """Cuts crops, most often where something happens, so that few miss the labelled sound."""

    def __init__(self, *, stretch: float) -> None:
        self._stretch = stretch
        self._activity: dict[Stretch, NDArray[np.float32]] = {}

    def batch(
        self, rng: np.random.Generator, examples: Sequence[Example], frames: int
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """(examples, frames, bands), and how many frames of each are real."""
        crops, lengths = zip(*(self._crop(rng, each, frames) for each in examples), strict=True)
        return np.stack(crops), np.array(lengths, np.int64)

    def _crop(self, rng: np.random.Generator, example: Example, frames: int) -> tuple[Frames, int]:
        """A shorter clip repeats to fill the rest."""
        clip = example.stretch
        speed = (1 + self._stretch) ** rng.uniform(-1, 1)
        needed = round(frames * speed)
        start = 0
        if clip.frames > needed:
            before = round(rng.uniform(0.1, 0.9) * needed)
            start = min(max(self._anchor(rng, example) - before, 0), clip.frames - needed)
        source = clip.part(start, start + needed).read()
        real = min(frames, max(1, round(len(source) / speed)))
        places = (np.arange(frames) % real * speed).astype(int)
        return source.take(places, axis=0, mode="clip"), real

    def _anchor(self, rng: np.random.Generator, example: Example) -> int:
        if example.focus or not example.targets:
            return int(rng.integers(*(example.focus or (0, example.stretch.frames))))
        if example.stretch not in self._activity:
            cells = np.concatenate([_activity(block) for block in example.stretch.blocks()])
            self._activity[example.stretch] = cells.cumsum()
        running = self._activity[example.stretch]
        return int((running.searchsorted(rng.uniform(0, running[-1])) + rng.random()) * _CELL)


def _activity(frames: Frames) -> NDArray[np.float32]:
    """For each cell, from nearly 0 to 1: whether any band rises above its usual level."""
    cells = np.pad(frames, ((0, -len(frames) % _CELL), (0, 0)), "edge")
    cells = cells.reshape(-1, _CELL, frames.shape[1]).mean(1)
    rise = (cells - np.median(cells, axis=0)).max(1)
    return np.asarray((rise - _RISE).clip(0, 1) + _QUIET_WEIGHT, dtype=np.float32)
