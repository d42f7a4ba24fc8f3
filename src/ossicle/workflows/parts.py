"""What each fold's network learns from, and what it is then scored on."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from ossicle.data.dataset import Clip
from ossicle.data.marks import apart
from ossicle.data.splits import Folds
from ossicle.workflows.corpus import Corpus

FINAL = "final"
_END_SHARE = 0.4  # of a lone recording at either end, which leaves a fifth between them
_PIECE_S, _MOST_PIECES = 5, 30
_GAP_SHARE = 0.03  # of a background recording, on either side of its held-out stretch


class Part(msgspec.Struct, frozen=True):
    name: str
    training: list[Clip]
    held_out: list[Clip]


def by_folds(clips: Sequence[Clip], folds: Folds) -> list[Part]:
    parts = []
    for name, indices in zip(folds.names, folds.tests, strict=True):
        tested, held_out = set(indices), [clips[index] for index in indices]
        training = [clip for index, clip in enumerate(clips) if index not in tested]
        parts.append(Part(name, apart(training, held_out), held_out))
    return parts


def by_ends(clips: Sequence[Clip], corpus: Corpus) -> list[Part]:
    """Each end of every recording, scored by a network that learnt the other end."""
    starts = [_cut(clip, corpus, 0, _END_SHARE) for clip in clips]
    ends = [_cut(clip, corpus, 1 - _END_SHARE, 1) for clip in clips]
    return [
        Part("end", starts, _pieces(ends, corpus)),
        Part("start", ends, _pieces(starts, corpus)),
    ]


def with_background(parts: Sequence[Part], site: Sequence[Clip], corpus: Corpus) -> list[Part]:
    """Hold out a share of the background too, to count false alarms on.

    Whole recordings take turns if there are enough of them, and else stretches of each.
    """
    groups = list(dict.fromkeys(clip.group for clip in site))
    wholes = {clip.path: replace(clip, start_s=None, end_s=None) for clip in site}.values()
    result = []
    for turn, part in enumerate(parts):
        training, held_out = list(wholes), []
        if len(groups) >= len(parts) > 1:
            tested = set(groups[turn :: len(parts)])
            training = [clip for clip in wholes if clip.group not in tested]
            held_out = [clip for clip in wholes if clip.group in tested]
        elif len(parts) > 1:
            begin, end = turn / len(parts), (turn + 1) / len(parts)
            rest = [(a, b) for a, b in ((0, begin - _GAP_SHARE), (end + _GAP_SHARE, 1)) if a < b]
            training = [_cut(clip, corpus, *shares) for clip in wholes for shares in rest]
            held_out = [_cut(clip, corpus, begin, end) for clip in wholes]
        held_out = _pieces(held_out, corpus)
        result.append(Part(part.name, part.training + training, part.held_out + held_out))
    return result


def _cut(clip: Clip, corpus: Corpus, begin: float, end: float) -> Clip:
    """The clip between two shares of its length."""
    start, seconds = clip.start_s or 0, corpus.seconds(clip)
    return replace(clip, start_s=start + begin * seconds, end_s=start + end * seconds)


def _pieces(clips: Sequence[Clip], corpus: Corpus) -> list[Clip]:
    """Each clip in short pieces; of a very long one, an even sample."""
    pieces = []
    for clip in clips:
        count = max(int(corpus.seconds(clip) / _PIECE_S), 1)
        shares = list(itertools.pairwise(np.linspace(0, 1, count + 1).tolist()))
        pieces += [_cut(clip, corpus, *each) for each in shares[:: -(-count // _MOST_PIECES)]]
    return pieces
