"""Where a sound begins and ends, more finely than the windows that found it.

The network's evidence says which steps it chose. A step is long and sees far to either side, so
where the chosen sound stands clear of its surroundings, the edge moves to where its level does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.runtime.contrast import quantile
from ossicle.runtime.modelfile import ModelInfo

_CHOSEN = 0.3  # of the strongest evidence
_CLEAR = 1.4  # the natural log of power (6 dB) by which a sound must stand out,
_SOUNDING = 0.4  # and the share of that height at which it begins and ends
_PAUSE_STEPS = 3  # within one sound, as between knocks


class Sighting(NamedTuple):
    """A window that named a class."""

    first_step: int
    evidence: NDArray[np.float32]  # (steps,): for the class and against the rest
    first_frame: int
    frames: Frames  # all that the window's steps see


def find_start(sightings: Sequence[Sighting], info: ModelInfo) -> float:
    """In frames, from an event's first windows."""
    reach = sightings[0].first_step + len(sightings[0].evidence)
    return _edges([one for one in sightings if one.first_step <= reach], info)[0]


def find_end(sightings: Sequence[Sighting], info: ModelInfo) -> float:
    """In frames, from an event's last windows."""
    reach = sightings[-1].first_step - len(sightings[-1].evidence)
    return _edges([one for one in sightings if one.first_step >= reach], info)[1]


def _edges(sightings: Sequence[Sighting], info: ModelInfo) -> tuple[float, float]:
    rise, fall = (step * info.stride_frames for step in _chosen_steps(sightings))
    if info.frontend.arrays:  # their scale is unknown
        return rise, fall
    origin, last = sightings[0].first_frame, sightings[-1]
    frames = np.empty((last.first_frame + len(last.frames) - origin, last.frames.shape[1]), "f")
    for one in sightings:
        frames[one.first_frame - origin :][: len(one.frames)] = one.frames
    stride, pause = info.stride_frames, _PAUSE_STEPS * info.stride_frames
    chosen = slice(max(0, round(rise) - origin - stride), round(fall) + 1 - origin + stride)
    sounds = [
        (first + origin, end + origin)
        for first, end in _sounds(frames, chosen, pause)
        if first < chosen.stop and end > chosen.start
    ]
    return (sounds[0][0], sounds[-1][1]) if sounds else (rise, fall)


def _chosen_steps(sightings: Sequence[Sighting]) -> tuple[float, float]:
    """Where the summed evidence rises and falls, in steps and parts of a step."""
    origin = sightings[0].first_step - 1  # an empty step on either side, so there is a crossing
    total = np.zeros(sightings[-1].first_step + len(sightings[-1].evidence) + 1 - origin)
    heard_by = np.zeros_like(total)
    for one in sightings:
        total[one.first_step - origin :][: len(one.evidence)] += one.evidence
        heard_by[one.first_step - origin :][: len(one.evidence)] += 1
    # So that chance gives a step the same spread, however many windows hold it.
    total /= np.sqrt(heard_by.clip(1))
    if total.max() <= 0:  # the head's bias named the class, and no frame did
        total[1:-1] = 1
    total -= _CHOSEN * total.max()
    rise, fall = np.flatnonzero(total > 0)[[0, -1]]
    return (
        float(origin + rise - total[rise] / (total[rise] - total[rise - 1])),
        float(origin + fall + total[fall] / (total[fall] - total[fall + 1])),
    )


def _sounds(frames: Frames, chosen: slice, pause: int) -> list[tuple[int, int]]:
    """The stretches that are about as far above the quiet as the `chosen` frames, if those are."""
    if len(frames) < 8 or not len(frames[chosen]):
        return []
    power = np.exp(frames.clip(max=60))
    # Each band against its own quiet, so that a whistle counts beside a rumble.
    quiet = quantile(power[: len(power) // 4 * 4].reshape(-1, 4, power.shape[1]).mean(1), 0.1)
    level = np.log((power / quiet).mean(1))
    level -= quantile(level, 0.1)
    height = level[chosen].max()
    if height < _CLEAR:
        return []
    loud = np.flatnonzero(level > max(_SOUNDING * height, _CLEAR * 0.7))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > pause) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]
