"""Which range of frequencies a model should hear, judged by a quick linear probe of each."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.fft
from msgspec.structs import replace
from numpy.typing import NDArray

from ossicle.config import Frontend
from ossicle.data.features import Stretch

_USABLE = 0.475  # of a sample rate: above it, converters and resamplers roll off
_GAIN = 0.1  # another range must put right this share of the clips, and half of the errors
_LONGEST_FRAMES = 4096

Summaries = NDArray[np.float64]


def within(frontend: Frontend, rate_hz: int) -> Frontend:
    """Mute the bands that recordings at this rate leave empty, as the model cannot learn them."""
    if rate_hz >= 2 * frontend.high_hz or _USABLE * rate_hz < 4 * frontend.low_hz:
        return frontend
    return replace(frontend, mute_above_hz=_USABLE * rate_hz)


def alternatives(usual: Frontend, rate_hz: int) -> list[Frontend]:
    """Ranges below and above the usual one, with as many bands and as many frames a second."""
    ranges = [_retuned(usual, 2000, 8, 360, overlap=16)]
    if rate_hz >= 22_050:
        ranges.append(_retuned(usual, min(rate_hz, 48_000), 7000))
    if rate_hz > 48_000:
        ranges.append(_retuned(usual, rate_hz, 18_000))
    return ranges


class Probe:
    """Compares ranges on a sample of clips, whose features `read` gives for any front end."""

    def __init__(
        self,
        read: Callable[[Frontend], Sequence[Stretch]],
        labels: Sequence[str],
        groups: Sequence[str],
    ) -> None:
        self._labels, self._groups = np.array(labels), np.array(groups)
        self._summaries = functools.cache(lambda f: np.stack([_summary(s) for s in read(f)]))

    def choose(self, usual: Frontend, rate_hz: int, allowed: NDArray[np.bool_]) -> Frontend:
        """The usual range unless another is far better on the `allowed` clips."""
        labels, groups = self._labels[allowed], self._groups[allowed]
        if len(set(labels)) < 2:
            return usual

        def errors(frontend: Frontend) -> float:
            return _errors(self._summaries(frontend)[allowed], labels, groups)

        def contrast(frontend: Frontend) -> float:
            return float(np.median(self._summaries(frontend)[allowed, -1]))

        usual_errors, margin = errors(usual), max(_GAIN, 3.5 / len(labels))
        if usual_errors < margin:
            return usual
        others = alternatives(usual, rate_hz)
        best = min(others, key=errors)
        guessing = usual_errors > 0.75 * (1 - 1 / len(set(labels)))
        if errors(best) > min(usual_errors / 2, usual_errors - margin):
            # The probe is deaf to such things as a sweep's direction, so go where the sound is.
            liveliest = max(others, key=contrast)
            return liveliest if guessing and contrast(liveliest) > 2 * contrast(usual) else usual
        if guessing or best.high_hz < usual.high_hz:
            return best
        wide = _retuned(usual, best.sample_rate_hz, usual.low_hz)  # both ranges tell something
        return wide if errors(wide) <= errors(best) + margin / 2 else best


def _retuned(
    usual: Frontend, rate_hz: int, low_hz: float, high_hz: float = 0, *, overlap: int = 2
) -> Frontend:
    hop = round(usual.step_s * rate_hz)
    return replace(
        usual,
        sample_rate_hz=rate_hz,
        hop_samples=hop,
        fft_samples=scipy.fft.next_fast_len(overlap * hop, real=True),
        low_hz=low_hz,
        high_hz=high_hz or _USABLE * rate_hz,
        mute_above_hz=0,
    )


def _summary(stretch: Stretch) -> Summaries:
    """Each band's mean, peak and restlessness; the clip's rhythms; last, its contrast."""
    x = stretch.part(0, _LONGEST_FRAMES).read().astype(np.float64)
    x = np.pad(x, ((0, -len(x) % 4), (0, 0)), "edge")
    mean, peak = x.mean(0), x.reshape(-1, 4, x.shape[1]).mean(1).max(0)
    rhythms = np.abs(scipy.fft.rfft(x - mean, max(len(x), 256), axis=0)).max(1)
    edges = (np.geomspace(1 / 64, 1, 17)[:-1] * len(rhythms)).astype(int)
    rhythms = np.log(np.maximum.reduceat(rhythms, edges) / len(x) + 1e-3)
    restlessness = np.abs(np.diff(x, axis=0)).mean(0)
    return np.concatenate(
        [mean - mean.mean(), peak - mean, restlessness, rhythms, [(peak - mean).max()]]
    )


def _errors(x: Summaries, labels: NDArray[np.str_], groups: NDArray[np.str_]) -> float:
    """The error rate of ridge regression, leaving out one group at a time (in closed form)."""
    x = (x - x.mean(0)) / (x.std(0) + 0.3)  # bands that hardly vary are not blown up
    names, truth = np.unique(labels, return_inverse=True)
    targets = np.eye(len(names))[truth]
    inverse = np.linalg.inv(x @ x.T + 1 + 0.1 * x.shape[1] * np.eye(len(x)))
    duals, wrong = inverse @ targets, 0
    for group in set(groups):
        rows = np.flatnonzero(groups == group)
        said = targets[rows] - np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows])
        wrong += int((said.argmax(1) != truth[rows]).sum())
    return wrong / len(x)
