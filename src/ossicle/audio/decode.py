"""Files and arrays -> mono blocks at their own sample rate."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from ossicle.audio import wav
from ossicle.audio.blocks import Block
from ossicle.audio.cut import is_cut
from ossicle.audio.mixing import Channels, Probe, batch_length, check_format, mix, to_float
from ossicle.errors import AudioError
from ossicle.progress import Note, Progress, silent

__all__ = ["Probe", "array_blocks", "read_blocks"]

_ARRAY = "The array"
_LOUDEST = 100  # 40 dB over full scale: past this, floats are integers that were never scaled


def read_blocks(
    path: Path,
    *,
    channel: int | None = None,
    progress: Progress = silent,
    probe: Probe | None = None,
) -> Iterator[Block]:
    """Decode a recording in bounded memory: all channels mixed, or one `channel`, counted from 1.

    A file that is cut short or damaged gives what can be read, and one warning.
    """
    name = str(path)
    heard = False
    problems: list[str] = []

    def warn(problem: str) -> None:
        if not problems:
            problems.append(problem)

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError(f"{name}: is a folder, a pipe or a device. Name a recording.")
        if not status.st_size:
            raise AudioError(f"{name}: the file is empty. Copy or record it again.")
        with path.open("rb") as file:
            for block in mix(_decode(file, name, warn), name, channel, probe):
                heard = True
                yield block
    except FileNotFoundError as error:
        raise AudioError(f"{name}: no such file. Check the path.") from error
    except OSError as error:
        raise AudioError(f"{name}: cannot be read: {error.strerror}.") from error
    if not heard:
        raise AudioError(f"{name}: holds no sound that can be read. Copy or record it again.")
    if problems:
        progress(Note(f"{name}: {problems[0]}", warning=True))


def array_blocks(
    samples: ArrayLike, sample_rate: float, *, channel: int | None = None
) -> Iterator[Block]:
    """Samples in memory, as `read_blocks` would give them from a file.

    The shape is (samples,), (samples, channels) or (channels, samples): the longer side is time.
    Floats have a full scale of 1, and integers that of their type. Plain Python integers count as
    16-bit where they fit, and otherwise as 32-bit.
    """
    try:
        array = np.asarray(samples)
        rate_hz = round(float(sample_rate))
    except (TypeError, ValueError, OverflowError) as error:
        raise AudioError(f"{_ARRAY}: needs numbers for samples and rate: {error}") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise AudioError(
            f"{_ARRAY}: has type {array.dtype} and shape {array.shape}. "
            "Pass real numbers, shaped (samples,) or (samples, channels)."
        )
    if not array.size:
        raise AudioError(f"{_ARRAY}: holds no samples.")
    array = np.atleast_2d(array)
    if array.shape[0] >= array.shape[1]:
        array = array.T
    check_format(_ARRAY, len(array), rate_hz)
    if array.dtype.kind == "f" or array.itemsize == 8:
        peak = max(-float(array.min()), float(array.max()))
        if array.dtype.kind != "f" and peak <= 2**31:
            array = array.astype(np.int16 if array.max() < 2**15 >= peak else np.int32)
        elif _LOUDEST < peak < np.inf:
            raise AudioError(
                f"{_ARRAY}: reaches {peak:.0f}, where full scale is 1. "
                "Divide it by its full scale, or pass it as int16 or int32."
            )
    length = batch_length(len(array), rate_hz)
    batches = (array[:, start : start + length] for start in range(0, array.shape[1], length))
    return mix((Channels(to_float(batch), rate_hz) for batch in batches), _ARRAY, channel)


def _decode(file: BinaryIO, name: str, warn: wav.Warn) -> Iterator[Channels]:
    header = wav.read_header(file.read)
    if header is not None and header.plain:
        return wav.read_pcm(file.read, header, name, warn)
    to_end = False
    if header is not None:  # compressed, but its size is no more to be trusted
        end = file.tell() + header.promised
        if end > file.seek(0, os.SEEK_END):
            warn(wav.CUT_SHORT)
        else:
            file.seek(end + header.promised % 2)
            to_end = wav.is_sound(file.read(8))
    elif is_cut(file):
        warn(wav.CUT_SHORT)

    # Imported late: it is slow to load, and most recorders write plain WAV.
    from ossicle.audio import ffmpeg

    return ffmpeg.read_file(file, name, warn, to_end=to_end)
