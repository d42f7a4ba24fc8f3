"""Marks in long recordings -> clips: stretches in which the labels hold, and the time between."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ossicle.data.dataset import Clip, classes_compete

_SLIVER_S = 0.1  # where marks overlap by less, their edges were only drawn loosely
# Unmarked time is judged in pieces: a share of a long mark, then the least and most seconds. Short
# ones leave more clean background where calls are many. But they can lie wholly within a steady
# call and pass for background, which drives up a threshold that is fitted for one class.
_SHORT_PIECES, _LONG_PIECES = (0.4, 2.0, 60.0), (1.25, 3.0, 60.0)
_ENOUGH_GROUPS = 5
_GAP_S = 10.0  # between the stretches of one recording that a fold learns from and is scored on

Segment = tuple[float, float, frozenset[str] | None]  # None under a mark that has no label


def expand(
    clips: Sequence[Clip], unlabelled: Sequence[Clip], seconds: Mapping[Path, float]
) -> list[Clip]:
    """Each clip has all the labels that hold throughout it; unmarked time becomes background.

    A whole-file clip with no labels is a recording that holds none of the classes.
    """
    lengths = [(c.end_s or 0) - c.start_s for c in clips if c.labels and c.start_s is not None]
    spans = _spans(clips, unlabelled, seconds)
    share, least_s, most_s = _SHORT_PIECES if classes_compete(spans) else _LONG_PIECES
    piece_s = float(np.clip(share * np.quantile(lengths or [0], 0.95), least_s, most_s))
    result = [
        clip for span in spans for clip in ([span] if span.labels else _pieces(span, piece_s))
    ]
    folds = sorted({clip.fold for clip in clips if clip.labels}, key=str)
    if folds and None not in folds:  # recordings with no marks were given no fold
        turn = dict(zip(dict.fromkeys(c.group for c in result), itertools.cycle(folds)))
        result = [clip if clip.fold else replace(clip, fold=turn[clip.group]) for clip in result]
    return result


def _spans(
    clips: Sequence[Clip], unlabelled: Sequence[Clip], seconds: Mapping[Path, float]
) -> list[Clip]:
    """The clips of `expand`, with each stretch of background still whole."""
    marks, ignored, result = defaultdict(list), defaultdict(list), []
    for clip in unlabelled:
        ignored[clip.path].append(clip)
    for clip in clips:
        if clip.start_s is not None or clip.end_s is not None:
            marks[clip.path].append(clip)
        else:
            result.append(
                clip if clip.labels else replace(clip, start_s=0, end_s=seconds[clip.path])
            )
    for path, own in marks.items():
        result += _expand_recording(own, ignored[path], seconds[path])
    return result


def split_recordings(clips: Sequence[Clip]) -> list[Clip] | None:
    """With too few marked recordings for folds, make long stretches of each its groups."""
    files, middles = defaultdict(set), defaultdict(list)
    for clip in clips:
        if clip.labels and clip.start_s is not None:
            files[clip.group].add(clip.path)
            if clip.split != "test":
                middles[clip.group].append(_middle(clip))
    if not 0 < len(middles) < _ENOUGH_GROUPS or any(len(files[group]) > 1 for group in middles):
        return None  # groups of several files are places or speakers, which stay whole
    cuts = {
        group: [(a[-1] + b[0]) / 2 for a, b in itertools.pairwise(runs) if len(b)]
        for group, times in middles.items()
        for runs in [np.array_split(sorted(times), _ENOUGH_GROUPS)]
    }
    return [
        replace(clip, group=f"{clip.group} #{np.searchsorted(cuts[clip.group], _middle(clip)) + 1}")
        if clip.group in cuts and clip.start_s is not None
        else clip
        for clip in clips
    ]


def apart(training: Sequence[Clip], held_out: Sequence[Clip]) -> list[Clip]:
    """The training clips, less those that lie close to a held-out stretch of the same file."""
    spans: dict[Path, dict[str | None, tuple[float, float]]] = defaultdict(dict)
    for clip in held_out:
        if clip.start_s is not None and clip.end_s is not None:
            start, end = spans[clip.path].get(clip.group, (math.inf, 0))
            spans[clip.path][clip.group] = min(start, clip.start_s), max(end, clip.end_s)

    def is_near(clip: Clip) -> bool:
        # In a short recording a full gap would leave nothing to learn from.
        return any(
            start - gap < (clip.end_s or 0) and (clip.start_s or 0) < end + gap
            for start, end in spans[clip.path].values()
            for gap in [min(_GAP_S, (end - start) / 4)]
        )

    return [clip for clip in training if not is_near(clip)]


def widened(clip: Clip, seconds: float) -> Clip:
    """A mark in the middle of so many seconds, as far as there is room."""
    if clip.room_s is None or clip.start_s is None or clip.end_s is None:
        return clip
    start = max(min(_middle(clip) - seconds / 2, clip.start_s), clip.room_s[0])
    end = min(max(_middle(clip) + seconds / 2, clip.end_s), clip.room_s[1])
    return replace(clip, start_s=start, end_s=end)


def _middle(clip: Clip) -> float:
    return ((clip.start_s or 0) + (clip.end_s or 0)) / 2


def _expand_recording(marks: list[Clip], ignored: list[Clip], seconds: float) -> Iterator[Clip]:
    segments = list(_segments(marks, ignored, seconds))
    marks = sorted(marks, key=lambda mark: mark.start_s or 0)
    starts = [mark.start_s or 0 for mark in marks]
    whole = {(mark.start_s or 0, min(mark.end_s or seconds, seconds)) for mark in marks}
    for index, (start, end, labels) in enumerate(segments):
        if labels is None or (end - start < _SLIVER_S and (start, end) not in whole):
            continue
        # Its group, fold and split are those of the last mark to begin.
        like = marks[max(int(np.searchsorted(starts, start, "right")) - 1, 0)]
        if not labels:
            presumed = like.labels != () or end > (like.end_s or seconds) or start < starts[0]
            yield replace(like, labels=(), presumed=presumed, start_s=start, end_s=end)
            continue
        # Context may reach into a neighbour that brings no other label with it.
        left, right = segments[max(index - 1, 0)], segments[min(index + 1, len(segments) - 1)]
        room = (
            left[0] if left[2] is not None and left[2] <= labels else start,
            right[1] if right[2] is not None and right[2] <= labels else end,
        )
        yield replace(like, labels=tuple(sorted(labels)), start_s=start, end_s=end, room_s=room)


def _segments(marks: list[Clip], ignored: list[Clip], seconds: float) -> Iterator[Segment]:
    """The recording cut at every edge of a mark."""
    changes: dict[float, Counter[str | None]] = defaultdict(Counter, {0: Counter()})
    labelled = [(mark, mark.labels) for mark in marks] + [(mark, (None,)) for mark in ignored]
    for mark, labels in labelled:
        changes[min(mark.start_s or 0, seconds)].update(labels)
        changes[min(mark.end_s or seconds, seconds)].subtract(labels)
    active: Counter[str | None] = Counter()
    for start, end in itertools.pairwise(sorted({*changes, seconds})):
        active.update(changes[start])
        names = frozenset(name for name in +active if name is not None)
        yield start, end, None if active[None] and not names else names


def _pieces(span: Clip, piece_s: float) -> list[Clip]:
    start, end = span.start_s or 0, span.end_s or 0
    edges = np.linspace(start, end, max(1, int((end - start) / piece_s)) + 1).round(3).tolist()
    return [replace(span, start_s=a, end_s=b) for a, b in itertools.pairwise(edges)]
