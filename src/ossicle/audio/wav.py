"""Uncompressed WAV and raw PCM, read without FFmpeg.

FFmpeg takes thirty times as long over a short clip, holds back the first seconds of a pipe, and
trusts the sizes that a recorder leaves in the header when it loses power. Nothing here seeks.
"""

import re
import struct
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from ossicle.audio.mixing import Channels, batch_length, check_format, to_float
from ossicle.errors import AudioError

Read = Callable[[int], bytes]  # gives fewer bytes than asked for only at the end
Warn = Callable[[str], None]  # takes what is wrong with the input, without its name

CUT_SHORT = "ends early, so only its first part is used. Copy it again if you can."

_MAGIC = (b"RIFF", b"RF64", b"BW64")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_TYPES = {
    (_PCM, 1): "u1",
    (_PCM, 2): "<i2",
    (_PCM, 3): "<i4",
    (_PCM, 4): "<i4",
    (_FLOAT, 4): "<f4",
    (_FLOAT, 8): "<f8",
}
# A chunk of under 16 MB, a second file, or a tag that a music player appended.
_NOT_SOUND = re.compile(rb"[\w ]{4}...\0|RIFF|RF64|ID3[\2-\4]|TAG[\0 -~]{5}|APETAGEX", re.DOTALL)
_MAX_CHUNKS = 1000


class Header(NamedTuple):
    """How the samples that follow are stored. The defaults are those of raw 16-bit PCM."""

    rate_hz: int
    channels: int
    encoding: int = _PCM
    width: int = 2  # bytes of one sample
    size: int = 2**63 - 1  # bytes of sound, if the writer came back to say

    @property
    def plain(self) -> bool:
        """Whether `read_pcm` can read it."""
        return (self.encoding, self.width) in _TYPES

    @property
    def promised(self) -> int:
        """`size`, or 0 for the placeholders near 2 and 4 GB that streaming writers use."""
        return 0 if self.size & 0x7FFF_FFFF >= 0x7FFF_0000 or self.size == 1 << 31 else self.size


def is_wav(start: bytes) -> bool:
    """Whether these first 12 bytes are those of a WAV file."""
    return start[:4] in _MAGIC and start[8:] == b"WAVE"


def read_header(read: Read) -> Header | None:
    """Read up to the first sample. None unless this is a WAV file."""
    return _find_data(read, read(8)) if is_wav(read(12)) else None


def is_sound(following: bytes) -> bool:
    """Whether the 8 bytes after the declared end are more samples, so that the size is stale."""
    return len(following) == 8 and not _NOT_SOUND.match(following)


def read_pcm(
    read: Read, header: Header, name: str, warn: Warn, *, live: bool = False
) -> Iterator[Channels]:
    """Read the samples after `header`, and those of any WAV files joined on behind."""
    current: Header | None = header
    while current is not None:
        check_format(name, current.channels, current.rate_hz)
        if not current.plain:
            raise AudioError(f"{name}: holds compressed WAV. Convert it to 16-bit PCM.")
        following = yield from _read_data(read, current, warn, live)
        current = _find_data(read, following)


def _read_data(
    read: Read, header: Header, warn: Warn, live: bool
) -> Generator[Channels, None, bytes]:
    """Yield one data chunk's samples, and return the start of the chunk after it."""
    frame = header.width * header.channels
    batch = frame * batch_length(header.channels, header.rate_hz, live=live)
    left = header.size - header.size % frame
    while left:
        wanted = min(batch, left)
        data = read(wanted)
        yield _unpack(data, header)
        left -= wanted
        if len(data) < wanted:
            if header.promised:
                warn(CUT_SHORT)
            return b""
    spare = header.size % frame
    data = read(spare + header.size % 2 + 8)
    following = data[spare + header.size % 2 :]
    # Not every writer pads a chunk of odd size.
    if not (is_sound(following) and is_sound(data[spare : spare + 8])):
        return following
    while data := data + read(batch - len(data) % batch):
        yield _unpack(data, header)
        data = b""
    return b""


def _unpack(data: bytes, header: Header) -> Channels:
    width, channels = header.width, header.channels
    shape, strides = (channels, len(data) // (width * channels)), (width, width * channels)
    if not shape[1]:
        return Channels(np.empty(shape, np.float32), header.rate_hz)
    dtype = _TYPES[header.encoding, width]
    if width == 3:  # read as overlapping 32-bit words, and shift the stray byte out
        raw = np.ndarray(shape, dtype, data + b"\0", strides=strides).copy()
        raw <<= 8
    else:
        raw = np.ndarray(shape, dtype, data, strides=strides)
    return Channels(to_float(raw), header.rate_hz)


def _find_data(read: Read, start: bytes) -> Header | None:
    """Walk the chunks, of which `start` begins the first, to the next samples."""
    header, large_size = None, 0
    for _ in range(_MAX_CHUNKS):
        if len(start) < 8:
            break
        kind, size = struct.unpack("<4sI", start)
        if kind == b"data":
            return header and header._replace(size=large_size or size)
        size = 4 if kind in _MAGIC else size + size % 2
        body = read(min(size, 64))
        if kind == b"fmt " and len(body) >= 16:
            encoding, channels, rate_hz, _, align, bits = struct.unpack_from("<HHIIHH", body)
            if encoding == _EXTENSIBLE:
                encoding = int.from_bytes(body[24:26], "little")
            width = (bits + 7) // 8
            header = Header(rate_hz, channels, encoding if align == width * channels else 0, width)
        elif kind == b"ds64":
            large_size = int.from_bytes(body[8:16], "little")
        size -= len(body)
        while size and (skipped := read(min(size, 1 << 20))):
            size -= len(skipped)
        start = read(8)
    return None
