"""Signs of a cut-off file in the containers whose loss FFmpeg passes over in silence."""

import os
from typing import BinaryIO

_REACH = 1 << 16  # holds any Ogg page, and the headers of the others
_UNKNOWN = 1 << 48  # sizes above it are what a writer leaves while it streams


def is_cut(file: BinaryIO) -> bool:
    """Whether an Ogg, Matroska (WebM), CAF or W64 file declares more bytes than it has."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head, end = file.read(_REACH), 0
    if head.startswith(b"OggS"):
        file.seek(max(0, size - _REACH))
        if (at := (tail := file.read()).rfind(b"OggS\0")) >= 0:
            segments = int.from_bytes(tail[at + 26 : at + 27])
            end = size - len(tail) + at + 27 + segments + sum(tail[at + 27 :][:segments])
    elif head.startswith(b"\x1a\x45\xdf\xa3") and (rest := head.partition(b"\x18\x53\x80\x67")[2]):
        width = 9 - rest[0].bit_length()  # of the segment's size, whose first set bit says so
        end = len(head) - len(rest) + width + int.from_bytes(rest[:width]) - (1 << 7 * width)
    elif head.startswith(b"caff") and (at := head.find(b"data\0\0")) >= 0:
        end = at + 12 + int.from_bytes(head[at + 4 : at + 12])
    elif head.startswith(b"riff"):
        end = int.from_bytes(head[16:24], "little")
    return size < end < _UNKNOWN
