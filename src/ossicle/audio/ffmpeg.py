"""Everything but uncompressed WAV, decoded by FFmpeg through PyAV."""

import math
import mmap
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import av
import numpy as np
from av.audio.plane import AudioPlane
from av.container import InputContainer

from ossicle.audio.mixing import Channels, batch_length, check_format, to_float
from ossicle.audio.wav import CUT_SHORT, Warn
from ossicle.errors import AudioError

# Options are given before the format is known, so some are always for another one.
warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=r"ossicle\.")

# No protocol, so that a playlist cannot make FFmpeg open another file or an address.
_OPTIONS = {"protocol_whitelist": "none", "max_probe_packets": "1", "max_size": "65536"}
_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_UNSTAMPED = ("mp3", "aac")  # bare frames, whose time stamps FFmpeg makes up by counting
_EXACT_LENGTH = ("flac", "aiff", "mov")
_TAGS = (b"ID3", b"TAG", b"APE", b"LYR")
_OGG_START = b"OggS\0\2"
_JITTER_S = 0.05  # how far the time stamps of an intact file may stray
_DAMAGED = "is damaged at {:.1f} s. What cannot be read counts as silence."


def read_file(file: BinaryIO, name: str, warn: Warn, *, to_end: bool) -> Iterator[Channels]:
    """Decode the first sound track. With `to_end`, disregard the size in a WAV header."""
    size = os.fstat(file.fileno()).st_size
    start = 0
    while start >= 0:
        options = {"skip_initial_bytes": str(start), "ignore_length": str(int(to_end)), **_OPTIONS}
        try:
            container = _open(file, options)
            if container.format.name == "aac":  # whose parser would hide where bytes were skipped
                container.close()
                container = _open(file, {**options, "fflags": "noparse+nofillin"})
        except (av.FFmpegError, OSError) as error:
            if start:
                warn(CUT_SHORT)
                return
            raise AudioError(
                f"{name}: is not audio, or its header is damaged. Export it again as WAV or FLAC."
            ) from error
        with container:
            # No codec needs fewer bytes for the sound that a damaged stretch can have held.
            track = Track(container, name, warn, max_silence_s=60 + size / 250)
            try:
                yield from gather(track.frames(), name)
                return
            except av.FFmpegError, OSError:
                chained = container.format.name == "ogg"
        # FFmpeg stops where the next link of a chained Ogg file has another rate.
        start = _find(file, _OGG_START, max(start, track.position) + 1) if chained else -1
    warn(CUT_SHORT)


class _Quiet:
    """A file whose failed seeks return -1, as FFmpeg expects. PyAV prints a traceback otherwise."""

    def __init__(self, file: BinaryIO) -> None:
        self.name, self.read, self.tell, self._seek = file.name, file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except OSError:
            return -1


def _open(file: BinaryIO, options: dict[str, str]) -> InputContainer:
    # A file object, or FFmpeg takes the start of "06:30.mp3" for a protocol's name.
    file.seek(0)
    return av.open(_Quiet(file), "r", container_options=options)


class Track:
    """A container's first sound track, with silence for what is lost, so that times stay right."""

    def __init__(
        self, container: InputContainer, name: str, warn: Warn, *, max_silence_s: float
    ) -> None:
        if not container.streams.audio:
            raise AudioError(f"{name}: has no sound track. Choose a recording with sound.")
        self._stream = container.streams.audio[0]
        if self._stream.codec_context is None:
            raise AudioError(f"{name}: its codec is unknown. Export it again as WAV or FLAC.")
        self._stream.codec_context.thread_count = 1  # files, not packets, are spread over cores
        self._container, self._warn, self._max_silence_s = container, warn, max_silence_s
        self._format = container.format.name.partition(",")[0]
        self._failed = False  # whether a packet was lost since the last frame
        self.position = 0  # of the last packet, in bytes

    def frames(self) -> Iterator[av.AudioFrame | float]:
        """Yield frames, and the seconds that are missing before a frame."""
        now_s, declared_s = 0.0, self._declared_s()
        origin_s = None  # the time stamp of the first sample
        allowed_s = self._max_silence_s  # spent on gaps, and earned back by sound
        jitter_s = 0.0 if self._format == "flac" else _JITTER_S
        for frame, missing in self._decode():
            length_s = frame.samples / (frame.sample_rate or math.inf)
            lost_s = min(missing * length_s, allowed_s)
            if self._format not in _UNSTAMPED and (stamp_s := frame.time) is not None:
                late_s = math.inf if origin_s is None else stamp_s - origin_s - now_s
                if not -1 < late_s < allowed_s:  # the start, a chain's next link, or nonsense
                    origin_s = stamp_s - now_s
                elif late_s > (0 if self._failed else max(jitter_s, 0.75 * length_s)):
                    lost_s = late_s
            if lost_s or self._failed:
                self._warn(_DAMAGED.format(now_s))
                self._failed = False
                yield lost_s
            yield frame
            now_s += lost_s + length_s
            allowed_s = min(allowed_s - lost_s + length_s, self._max_silence_s)
        if now_s and (self._failed or now_s < declared_s - 0.25):
            self._warn(CUT_SHORT)

    def _decode(self) -> Iterator[tuple[av.AudioFrame, int]]:
        """Each frame and, if it has no true time stamp, how many the junk before it replaced."""
        unstamped = self._format in _UNSTAMPED
        good_packets = good_bytes = junk_bytes = end = 0
        in_tag = False  # between two files that were joined, which takes no time
        for packet in self._container.demux(self._stream):
            size, self.position = packet.size, packet.pos or self.position
            if self._format == "aac":  # whose junk is skipped, where MP3's is passed on
                junk_bytes += max(0, self.position - end) if end else 0
                end = self.position + size
            try:
                frames = packet.decode()
                intact = not (unstamped and size and memoryview(packet)[0] != 0xFF)
            except av.FFmpegError:
                frames, intact = [], False
            if not intact:
                content = bytes(packet)
                in_tag |= content.startswith(_TAGS)
                if not in_tag:
                    self._failed |= any(content)  # zeros may be mere padding at the end
                    junk_bytes += size
                    continue
            elif frames:
                good_packets, good_bytes, in_tag = good_packets + 1, good_bytes + size, False
            for frame in frames:
                missing = round(junk_bytes * good_packets / (good_bytes or 1)) if unstamped else 0
                yield frame, missing
                junk_bytes = 0

    def _declared_s(self) -> float:
        """The length that the header states; 0 where FFmpeg would only estimate it."""
        stream = self._stream
        seconds = float((stream.duration or 0) * (stream.time_base or 0))
        if self._format == "mp3":  # an estimate comes from the file's size, so cannot exceed it
            exact = seconds * (stream.cctx.bit_rate or 0) / 8 > 1.01 * (self._container.size or 0)
        else:
            exact = self._format in _EXACT_LENGTH
        return seconds if exact else 0.0


def gather(
    frames: Iterable[av.AudioFrame | float], name: str, *, live: bool = False
) -> Iterator[Channels]:
    """Join frames into batches, and turn seconds into silence."""
    queue = av.AudioFifo()
    length = 0
    gap_s = 0.0
    try:
        for frame in frames:
            if isinstance(frame, float):
                gap_s = frame
                continue
            frame.pts = None  # or the queue insists on an unbroken sequence
            if gap_s or not length or not _append(queue, frame):
                yield from _drain(queue)
                channels, rate_hz = frame.layout.nb_channels, frame.sample_rate
                check_format(name, channels, rate_hz)
                length = batch_length(channels, rate_hz, live=live)
                for left in range(round(gap_s * rate_hz), 0, -length):
                    yield Channels(np.zeros((channels, min(left, length)), np.float32), rate_hz)
                queue, gap_s = av.AudioFifo(), 0.0
                queue.write(frame)
            if queue.samples >= length:
                yield from _drain(queue, length)
    except av.FFmpegError, OSError:
        yield from _drain(queue)
        raise
    yield from _drain(queue)


def _append(queue: av.AudioFifo, frame: av.AudioFrame) -> bool:
    try:
        queue.write(frame)
    except ValueError:  # the rate, the channels or the sample format changed
        return False
    return True


def _drain(queue: av.AudioFifo, length: int = 0) -> Iterator[Channels]:
    """Take every whole `length` of samples, or with 0 all that there are."""
    while queue.samples and (frame := queue.read(length)) is not None:
        channels, planar = frame.layout.nb_channels, frame.format.is_planar
        dtype, count = _TYPES[frame.format.packed.name], frame.samples * (1 if planar else channels)
        planes = (AudioPlane(frame, index) for index in range(channels if planar else 1))
        rows = [np.frombuffer(memoryview(plane), dtype, count) for plane in planes]
        raw = np.stack(rows) if len(rows) > 1 else rows[0].reshape(-1, channels).T
        yield Channels(to_float(raw), frame.sample_rate)


def _find(file: BinaryIO, mark: bytes, start: int) -> int:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(mark, start)
