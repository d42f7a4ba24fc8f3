"""Whether a window stands out from what was heard before it."""

import numpy as np
from numpy.typing import NDArray

from ossicle.runtime.graph import Windows
from ossicle.runtime.modelfile import ModelInfo

_RANGES = 8  # of frequency, so that a rumble does not hide a whistle
_MEMORY_S = 30
_USUAL = 0.3  # the quantile that is taken for the background: events may fill the rest of the time
_RISE = 10 ** (12 / 10)


def quantile[F: np.floating](x: NDArray[F], share: float) -> NDArray[F]:
    """The nearest along the first axis. On so few values, `np.quantile` takes ten times as long."""
    return np.asarray(np.sort(x, axis=0)[round(share * (len(x) - 1))])


class Contrast:
    """Keeps recent windows' logits, and their steps' power in a few wide ranges of frequency."""

    def __init__(self, info: ModelInfo, hop: int) -> None:
        self._stride, bands = info.stride_frames, info.frontend.bands
        self._memory = round(_MEMORY_S / info.step_s) + info.window_steps
        self._edges = np.arange(_RANGES) * bands // _RANGES
        self._power = np.zeros((0, _RANGES), np.float32)
        self._end = 0  # the step after the last one kept
        self._windows = self._memory // hop
        self._logits = np.zeros((0, len(info.classes) + info.background), np.float32)
        self._first_row = 0  # of the windows last heard, in `_logits`

    def hear(self, windows: Windows) -> None:
        """Take in the steps up to the end of these windows."""
        first = self._end * self._stride - windows.first_frame
        count = int(windows.starts[-1]) + windows.steps - self._end
        frames = windows.frames.take(np.arange(count * self._stride) + first, axis=0, mode="clip")
        power = np.exp(frames.clip(max=60)).reshape(count, self._stride, frames.shape[1]).sum(1)
        ranges = np.add.reduceat(power, self._edges, axis=1)
        self._power = np.concatenate([self._power[-self._memory :], ranges])
        self._end += count
        self._first_row = min(len(self._logits), self._windows)
        self._logits = np.concatenate([self._logits[-self._windows :], windows.logits])

    def usual_logit(self, row: int, output: int) -> float:
        """Up to a window among those last heard. Early on, one event may fill most of the time."""
        recent = self._logits[: self._first_row + row + 1][-self._windows :, output]
        return float(quantile(recent, _USUAL * len(recent) / self._windows))

    def pass_over(self, row: int, output: int) -> None:
        """An event is no background, or a busy caller would hide its own later calls."""
        self._logits[self._first_row + row, output] = self.usual_logit(row, output)

    def power(self, start: int, steps: int) -> NDArray[np.float32]:
        """Of a window among those last heard, in each range."""
        return np.asarray(self._until(start + steps)[-steps:].mean(0))

    def stands_out(self, power: NDArray[np.float32], end: int) -> bool:
        """Against what was heard up to the step `end`."""
        return bool((power > _RISE * quantile(self._until(end), _USUAL)).any())

    def _until(self, end: int) -> NDArray[np.float32]:
        return self._power[: len(self._power) - (self._end - end)][-self._memory :]
