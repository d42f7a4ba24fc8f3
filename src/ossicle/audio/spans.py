"""Stretches of a recording, as samples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ossicle.audio.blocks import Block, Samples
from ossicle.audio.decode import read_blocks
from ossicle.audio.frontend import resample
from ossicle.errors import AudioError

Span = tuple[float, float]  # seconds; the end may be infinite


def read_spans(path: Path, spans: Sequence[Span], rate_hz: int) -> Iterator[tuple[int, Samples]]:
    """Each span's index and samples as soon as it is complete, in one pass over the file."""
    pending: dict[int, list[Block]] = {index: [] for index in range(len(spans))}

    def finish(index: int) -> tuple[int, Samples]:
        blocks = pending.pop(index)
        if not blocks:
            raise AudioError(f"{path}: ends before {spans[index][0]:g} s. Check its marks.")
        return index, np.concatenate(list(resample(blocks, rate_hz)))

    now = 0.0
    for samples, rate in read_blocks(path):
        for index in list(pending):
            start, end = ((time - now) * rate for time in spans[index])
            if start < len(samples):
                first, last = max(0, int(start)), round(min(end, len(samples)))
                pending[index].append(Block(samples[first : max(last, first + 1)].copy(), rate))
                if end <= len(samples):
                    yield finish(index)
        if not pending:
            return
        now += len(samples) / rate
    yield from map(finish, list(pending))
