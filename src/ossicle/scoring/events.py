"""Scores for events in long recordings, counted as sed_eval counts them.

But a class that is never detected scores 0, where sed_eval's default drops it from the average.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from ossicle.scoring.metrics import ClassScore, macro_f1

Times = NDArray[np.float64]  # (events, 2): start and end, sorted by start
Counts = tuple[int, int, int]  # hits, marked, detected


class Span(msgspec.Struct, frozen=True):
    """A marked or a detected event, in seconds."""

    start: float
    end: float
    label: str


class Recording(msgspec.Struct, frozen=True):
    """What was marked and what was detected in `duration_s` seconds of sound."""

    reference: Sequence[Span]
    detected: Sequence[Span]
    duration_s: float


class EventScores(msgspec.Struct, frozen=True, kw_only=True):
    """Counts are pooled over all recordings and classes, but for `macro_f1` and `classes`."""

    method: str  # the rule and its settings, to print beside the figures
    precision: float
    recall: float
    f1: float
    macro_f1: float
    hits: int
    misses: int
    false_alarms: int  # detections (or segments) that matched no mark
    false_alarms_per_hour: float
    classes: dict[str, ClassScore]


def overlap_scores(recordings: Iterable[Recording]) -> EventScores:
    """A detection matches a mark of its label that it overlaps in time. Each is used once."""

    def count(reference: Times, detected: Times, _: float) -> Counts:
        first = np.searchsorted(np.maximum.accumulate(detected[:, 1]), reference[:, 0], "right")
        last = np.searchsorted(detected[:, 0], reference[:, 1])
        marks, candidates = _pairs(first, last)
        fits = detected[candidates, 1] > reference[marks, 0]
        return _match(marks[fits], candidates[fits], len(reference), len(detected))

    return _score(recordings, count, "events with the right label, overlapping in time")


def event_scores(
    recordings: Iterable[Recording], *, collar_s: float = 0.2, length_share: float | None = 0.5
) -> EventScores:
    """Starts must agree within `collar_s`, and ends within that or `length_share` of the mark.

    With `length_share=None`, only starts count. Each event is used once.
    """

    def count(reference: Times, detected: Times, _: float) -> Counts:
        # Twice the collar, so that rounding at the very edge is settled by the test below alone.
        first = np.searchsorted(detected[:, 0], reference[:, 0] - 2 * collar_s)
        last = np.searchsorted(detected[:, 0], reference[:, 0] + 2 * collar_s, "right")
        marks, candidates = _pairs(first, last)
        start_gap, end_gap = np.abs(reference[marks] - detected[candidates]).T
        fits = start_gap <= collar_s
        if length_share is not None:
            length = reference[marks, 1] - reference[marks, 0]
            fits &= end_gap <= np.maximum(collar_s, length_share * length)
        return _match(marks[fits], candidates[fits], len(reference), len(detected))

    method = f"events with starts within {collar_s:g} s"
    if length_share is not None:
        method += f" and ends within {collar_s:g} s or {length_share:.0%} of their length"
    return _score(recordings, count, method)


def segment_scores(recordings: Iterable[Recording], *, resolution_s: float = 1.0) -> EventScores:
    """Each segment counts once for each class that touches it."""

    def active(times: Times, duration_s: float) -> NDArray[np.bool_]:
        segments = np.zeros(math.ceil(duration_s / resolution_s), dtype=bool)
        for start, end in np.maximum(times, 0) / resolution_s:
            segments[math.floor(start) : math.ceil(end)] = True
        return segments

    def count(reference: Times, detected: Times, duration_s: float) -> Counts:
        marked, said = active(reference, duration_s), active(detected, duration_s)
        return int((marked & said).sum()), int(marked.sum()), int(said.sum())

    return _score(recordings, count, f"segments of {resolution_s:g} s")


def _score(
    recordings: Iterable[Recording], count: Callable[[Times, Times, float], Counts], method: str
) -> EventScores:
    hits, marked, said = Counter[str](), Counter[str](), Counter[str]()
    hours = 0.0
    for recording in recordings:
        hours += recording.duration_s / 3600
        reference, detected = _by_label(recording.reference), _by_label(recording.detected)
        for label in reference.keys() | detected.keys():
            counts = count(reference[label], detected[label], recording.duration_s)
            for total, more in zip((hits, marked, said), counts, strict=True):
                total[label] += more
    classes = {x: ClassScore.from_counts(hits[x], marked[x], said[x]) for x in sorted(hits)}
    overall = ClassScore.from_counts(hits.total(), marked.total(), said.total())
    false_alarms = said.total() - hits.total()
    return EventScores(
        method=method,
        precision=overall.precision,
        recall=overall.recall,
        f1=overall.f1,
        macro_f1=macro_f1(tuple(classes.values())),
        hits=hits.total(),
        misses=marked.total() - hits.total(),
        false_alarms=false_alarms,
        false_alarms_per_hour=false_alarms / hours if hours else 0.0,
        classes=classes,
    )


def _by_label(spans: Iterable[Span]) -> dict[str, Times]:
    """Each label's times; none for a label that is absent."""
    listed = defaultdict(list)
    for span in spans:
        listed[span.label].append((span.start, span.end))
    times = {label: np.array(sorted(pairs), dtype=float) for label, pairs in listed.items()}
    return defaultdict(lambda: np.empty((0, 2)), times)


def _pairs(
    first: NDArray[np.intp], last: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Every (i, j) with first[i] <= j < last[i]: only neighbours in time, never all pairs."""
    sizes = np.maximum(last - first, 0)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, np.arange(len(rows)) - (sizes.cumsum() - sizes - first)[rows]


def _match(
    marks: NDArray[np.intp], candidates: NDArray[np.intp], marked: int, detected: int
) -> Counts:
    pairs = (marks.astype(np.int32), candidates.astype(np.int32))
    graph = csr_array((np.ones(len(marks)), pairs), shape=(marked, detected))
    return int((maximum_bipartite_matching(graph) >= 0).sum()), marked, detected
