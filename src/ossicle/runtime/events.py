"""From the scores of sliding windows to events, for files and for live sound alike."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.errors import SettingsError
from ossicle.runtime import scores
from ossicle.runtime.contrast import Contrast
from ossicle.runtime.edges import Sighting, find_end, find_start
from ossicle.runtime.graph import Graph, Windows
from ossicle.runtime.modelfile import ModelInfo

OVERLAP = 4  # so many windows hear each moment
# A window that names a class in some doubt has often caught the edge of something else. It opens an
# event alone only if it is so far along the way from its threshold to certainty.
_SURE = 0.4
# Of its threshold keeps an event open. A lone class has no others to share the background's doubt.
_TO_LAST, _LONE_TO_LAST = 0.5, 0.8
_PATIENCE = 2  # windows in a row may fall below even that,
_PAUSE = 0.75  # unless the sounds on either side of them are so much of a window apart
_GAIN = 1.5  # of the steady offset: how far a class's logit must rise above its usual level
# Of so many windows in a row, half of the steady offset is asked, or this if that is less strict.
_STREAK, _STREAK_OFFSET = 6, -1.0
_BRIEF = 3  # windows end to end: a recording shorter than that has no usual level

Change = Literal["start", "end"]


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """One sound, in seconds from the start of its recording."""

    path: str | None  # None for samples
    start: float
    end: float
    label: str
    score: float  # the highest confidence of any of its windows
    clock: datetime | None = None  # the time of day at `start`, where that is known


def find_events(
    graph: Graph,
    frames: Iterable[Frames],
    *,
    path: str | None = None,
    threshold: float | None = None,
    classes: Collection[str] | None = None,
    began: datetime | None = None,
) -> Iterator[Event]:
    """The events in one recording's `frames`, each as it ends. Memory does not grow with them."""
    chosen = chosen_classes(graph.info, classes)
    changes = Tracker(graph, path=path, threshold=threshold).follow(frames, began=began)
    return (event for change, event in changes if change == "end" and event.label in chosen)


def chosen_classes(info: ModelInfo, classes: Collection[str] | None) -> tuple[str, ...]:
    """Those of a model's classes that are asked for, in any letter case; by default, all."""
    asked = {
        name.casefold(): name for name in ([classes] if isinstance(classes, str) else classes or ())
    }
    for key, name in asked.items():
        if key not in map(str.casefold, info.classes):
            raise SettingsError(
                f"The model has no class {name!r}. It has: {', '.join(info.classes[:50])}."
            )
    return tuple(own for own in info.classes if own.casefold() in asked or not asked)


class _Track:
    """An event in the making. Only its latest windows are kept: enough to place either edge."""

    def __init__(self, first_step: int, *, plain: bool = False) -> None:
        self.first_step = first_step
        self.latest: deque[Sighting] = deque(maxlen=_BRIEF * OVERLAP)
        self.start_s: float | None = None  # set once it is sure
        self.score = 0.0
        self.weight = 0.0  # the sum of its windows' confidences
        self.rival = 0.0  # the highest weight of another class whose edge this may be
        self.misses = 0
        self.lapsed = False  # it has missed a window since it was last named
        self.logit = -np.inf  # the highest
        self.power = np.zeros(1, np.float32)  # the same, in each range of frequency
        self.streak = 0  # the latest windows that were fairly like the class
        self.plain = plain  # it is more than a steady background that resembles the class


class Tracker:
    """Follows each class through a recording, so events may overlap."""

    def __init__(self, graph: Graph, *, path: str | None, threshold: float | None) -> None:
        self._graph, self._info, self._path, self._threshold = graph, graph.info, path, threshold
        thresholds = scores.thresholds(graph.info, threshold)
        self._lasting = thresholds * (_TO_LAST if len(thresholds) > 1 else _LONE_TO_LAST)
        self._sure = thresholds + (1 - thresholds) * _SURE
        calibration = graph.info.calibration
        usual, steady = calibration.background_offset, calibration.steady_offset
        self._stricter = [
            replace(graph.info, calibration=replace(calibration, background_offset=offset))
            for offset in (min(usual, max(steady / 2, _STREAK_OFFSET)), steady)
        ]
        self._gain = -_GAIN * steady
        self._tracks: dict[int, _Track] = {}
        self._ended_s: dict[int, float] = {}  # each class's last event
        self._offset_s, self._frames = 0.0, 0
        self._began: datetime | None = None

    def follow(
        self,
        frames: Iterable[Frames],
        *,
        offset_s: float = 0.0,
        began: datetime | None = None,
        eager: bool = False,
    ) -> Iterator[tuple[Change, Event]]:
        """Yield each event when it opens, as far as it has come, and again when it closes.

        `frames` is unbroken sound that begins `offset_s` into a recording that `began` then.
        """
        self._offset_s, self._began, self._frames = offset_s, began, 0
        self._ended_s.clear()
        steps, last_step = self._info.window_steps, 0
        hop = -(-steps // OVERLAP)
        contrast = Contrast(self._info, hop)
        for windows in self._graph.scan(self._counted(frames), steps=steps, hop=hop, eager=eager):
            contrast.hear(windows)
            yield from self._advance(windows, contrast)
            last_step = windows.starts[-1]
        for index, track in sorted(self._tracks.items()):
            track.plain |= last_step < (_BRIEF - 1) * steps
            yield from self._close(index, last_step)

    def _counted(self, frames: Iterable[Frames]) -> Iterator[Frames]:
        for part in frames:
            self._frames += len(part)
            yield part

    def _advance(self, windows: Windows, contrast: Contrast) -> Iterator[tuple[Change, Event]]:
        named = scores.accepted(windows.logits, self._info, self._threshold)
        if not (self._tracks or named.any()):
            return
        confidences = scores.confidences(windows.logits, self._info)
        lasting = self._still_there(windows, confidences)
        evidence = self._evidence(windows)
        fairly_like, very_like = (
            scores.accepted(windows.logits, info, self._threshold) for info in self._stricter
        )
        for row, first_step in enumerate(windows.starts.tolist()):
            for index, track in sorted(self._tracks.items()):
                track.misses = 0 if lasting[row, index] else track.misses + 1
                track.lapsed |= track.misses > 0
                if track.misses > _PATIENCE:
                    yield from self._close(index)
            for index in named[row].nonzero()[0].tolist():
                sighting = self._sighting(windows, first_step, evidence[row, index])
                track = self._tracks.setdefault(index, _Track(first_step))
                if self._has_paused(track, sighting):
                    yield from self._close(index)
                    track = self._tracks[index] = _Track(first_step, plain=track.plain)
                track.latest.append(sighting)
                track.lapsed = False
                track.score = max(track.score, float(confidences[row, index]))
                track.weight += float(confidences[row, index])
                if not track.plain:
                    track.logit = max(track.logit, float(windows.logits[row, index]))
                    track.power = np.maximum(track.power, contrast.power(first_step, windows.steps))
            for index, track in sorted(self._tracks.items()):
                track.streak = track.streak + 1 if fairly_like[row, index] else 0
                # A night of wind gives thousands of chances to resemble a steady class.
                if not track.plain and (
                    very_like[row, index]
                    or self._is_new(index, contrast, row, first_step + windows.steps)
                ):
                    track.plain = True
                    while len(track.latest) > max(OVERLAP, track.streak):
                        track.latest.popleft()  # those were the wind
                track.plain |= track.streak >= _STREAK
                if track.plain and not track.misses:
                    contrast.pass_over(row, index)
                if len(track.latest) >= OVERLAP or track.score >= self._sure[index]:
                    yield from self._open(index)

    def _has_paused(self, track: _Track, sighting: Sighting) -> bool:
        """Windows are too long to show a pause, since most that hold it also hold a call."""
        info = self._info
        pause = _PAUSE * info.window_steps * info.stride_frames
        return track.lapsed and find_start([sighting], info) - find_end(track.latest, info) > pause

    def _is_new(self, index: int, contrast: Contrast, row: int, end_step: int) -> bool:
        """A door that slams in the wind is loud, but no more like the class than the wind."""
        track = self._tracks[index]
        grown = track.logit - contrast.usual_logit(row, index) >= self._gain
        return grown and contrast.stands_out(track.power, end_step)

    def _open(self, index: int) -> Iterator[tuple[Change, Event]]:
        track = self._tracks[index]
        if track.start_s is None and track.plain:
            yield "start", self._event(index)

    def _close(self, index: int, last_step: int = 0) -> Iterator[tuple[Change, Event]]:
        """A brief and doubtful sound opens only now, when it is known not to be another's edge.

        Only one window hears the very start of a recording, and only that at `last_step` its end.
        """
        track = self._tracks[index]
        for other in self._tracks.values():
            if other is not track and not self._info.multi_label:
                other.rival = max(other.rival, track.weight * track.plain)
                # One that was there before, and still is, has no edge here: the two overlap.
                if other.first_step + self._info.window_steps > track.first_step:
                    track.rival = max(track.rival, other.weight * other.plain)
        enough = len(track.latest) > 1 or track.latest[-1].first_step in (0, last_step)
        if (enough and track.weight >= track.rival) or track.score >= self._sure[index]:
            yield from self._open(index)
        if track.start_s is not None:
            event = self._event(index)
            self._ended_s[index] = event.end - self._offset_s
            yield "end", event
        del self._tracks[index]

    def _sighting(self, windows: Windows, step: int, evidence: NDArray[np.float32]) -> Sighting:
        stride, reach = self._info.stride_frames, self._info.reach_frames
        first, end = max(0, step * stride - reach), (step + windows.steps) * stride + reach
        frames = windows.frames[first - windows.first_frame : end - windows.first_frame]
        return Sighting(step, evidence, first, frames.copy())

    def _still_there(self, windows: Windows, confidences: scores.Scores) -> NDArray[np.bool_]:
        """Which classes are heard at least faintly, or would be but for a louder one."""
        info = self._info
        if info.multi_label or len(info.classes) == 1:
            return confidences > self._lasting
        rows, top = np.arange(len(confidences)), confidences.argmax(1)
        lasting = np.zeros(confidences.shape, bool)
        # Of two classes, or with no background, a runner-up would win whatever there is to hear.
        if len(info.classes) > 2 and info.background:
            others = windows.logits.copy()
            others[rows, top] = -1e4
            lasting = scores.accepted(others, info, self._threshold)
        lasting[rows, top] = confidences[rows, top] >= self._lasting[top]
        return lasting

    def _evidence(self, windows: Windows) -> NDArray[np.float32]:
        """(windows, outputs, steps). A network that gives none has its whole windows count."""
        if windows.evidence is None:
            return np.ones((*windows.logits.shape, windows.steps), np.float32)
        evidence: NDArray[np.float32] = windows.evidence.sum(2)
        if self._info.background:
            return evidence - evidence[:, -1:]
        return evidence if self._info.multi_label else evidence - evidence.mean(1, keepdims=True)

    def _event(self, index: int) -> Event:
        info, track = self._info, self._tracks[index]
        frame_s, last = info.frontend.step_s, max(self._frames - 1, 1)
        if track.start_s is None:
            start_s = min(find_start(track.latest, info), last - 1) * frame_s
            track.start_s = max(start_s, self._ended_s.get(index, 0))
        end_s = min(find_end(track.latest, info), last) * frame_s
        start_s = round(self._offset_s + track.start_s, 3)
        return Event(
            path=self._path,
            start=start_s,
            end=round(self._offset_s + max(end_s, track.start_s + frame_s), 3),
            label=info.classes[index],
            score=round(track.score, 4),
            clock=self._began + timedelta(seconds=start_s) if self._began else None,
        )
