"""One connection to a pipe, a stream or a microphone. `ossicle.audio.live` keeps them going."""

import os
import queue
import re
import sys
from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ossicle.audio import wav
from ossicle.audio.mixing import Channels, batch_length, check_format
from ossicle.errors import AudioError, SettingsError

# A connection returns at the true end of its sound, and raises `DroppedError` at any other.
Connection = Generator[Channels]

_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "udp")
_STREAM_OPTIONS = {
    # Network protocols alone, so that a server cannot point FFmpeg at a local file.
    "protocol_whitelist": ",".join((*_SCHEMES, "tls", "crypto", "httpproxy")),
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "audio",
    "analyzeduration": "500000",
    "max_probe_packets": "1",
    "max_size": "4096",
    "tls_verify": "1",
}
# How files begin that would pass for loud raw noise. The last is WebM.
_NOT_RAW = (b"OggS", b"fLaC", b"ID3", b"FORM", b"caff", b".snd", b"riff", b"\x1aE\xdf\xa3")
_DECODE = "Decode it first, as with `ffmpeg -i - -f wav -`"
_OPEN_S, _READ_S = 10.0, 5.0
_MAX_SILENCE_S = 30.0
_BACKLOG = 40  # batches of a quarter of a second

# Up to the last "@", since people type passwords without escaping them.
_USER = re.compile(r"(?<=://).*@|^[^/:]*:(?!//).*@", re.DOTALL)
_SECRET = re.compile(r"([?&/_;](?:pass|pw|token|key|apikey|secret|auth|sig)\w*=)[^&]*", re.I)


class DroppedError(AudioError):
    """The source is gone for now. The message is the cause alone."""


def redacted(source: str | None) -> str:
    """A name for `source` that is safe to show: no user, password or token."""
    if source is None:
        return "microphone"
    hidden = _SECRET.sub(r"\1***", source)
    if hidden.count("@") < source.count("@"):  # no telling where the user ends
        return source.partition(":")[0] + "://***"
    return _USER.sub("***@", hidden)


def read_pipe(rate_hz: int | None, channels: int, warn: wav.Warn) -> Connection:
    """Standard input: WAV, or raw 16-bit little-endian PCM if `rate_hz` is given."""
    # Unbuffered: Python aborts at exit if a thread is waiting inside a buffered reader.
    descriptor = sys.stdin.fileno()
    held = bytearray()

    def peek(size: int) -> bytes:
        while len(held) < size and (data := os.read(descriptor, size - len(held))):
            held.extend(data)
        return bytes(held[:size])

    def read(size: int) -> bytes:
        data = peek(size)
        del held[:size]
        return data

    if not peek(12):
        return
    if peek(4).startswith(_NOT_RAW):
        raise AudioError(f"-: is neither WAV nor raw PCM. {_DECODE}.")
    if rate_hz is not None and not wav.is_wav(peek(12)):
        header = wav.Header(rate_hz, channels)
    elif (found := wav.read_header(read)) is not None:
        header = found
    else:
        raise AudioError(f"-: is not WAV. {_DECODE}, or give its rate if it is raw 16-bit PCM.")
    yield from wav.read_pcm(read, header, "-", warn, live=True)


def read_stream(url: str, warn: wav.Warn) -> Connection:
    """A network stream, such as a camera's RTSP or a radio's HTTP."""
    import ssl

    import av

    from ossicle.audio import ffmpeg

    name = redacted(url)
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise SettingsError(f"{name}: is not a stream. Use one of {', '.join(_SCHEMES)}.")
    options = dict(_STREAM_OPTIONS)
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    try:
        with av.open(
            f"{scheme.lower()}://{rest}",
            "r",
            container_options=options,
            timeout=(_OPEN_S, _READ_S),
        ) as container:
            # A file on a web server has a size and an end; trying again would only repeat it.
            finite = container.format.name != "hls" and (container.size or 0) > 0
            track = ffmpeg.Track(container, name, warn, max_silence_s=_MAX_SILENCE_S)
            yield from ffmpeg.gather(track.frames(), name, live=True)
        if finite:
            return
        cause = "the stream ended"
    except av.ExitError:
        cause = "the server does not answer"
    except av.FFmpegError as error:
        cause = str(error.strerror)
    except AudioError as error:  # a camera that is starting up may have no sound track yet
        cause = str(error).removeprefix(f"{name}: ").rstrip(".")
    # Outside the handler, since FFmpeg's error holds the whole URL and must not be chained.
    raise DroppedError(cause)


def read_microphone(device: str | None, rate_hz: int | None, channels: int) -> Connection:
    """A sound device, by its number or a part of its name; None is the system's default."""
    try:
        import sounddevice
    except OSError as error:
        raise AudioError(
            "A microphone needs the PortAudio library. On Debian: apt install libportaudio2"
        ) from error

    choice = int(device) if device is not None and device.isdecimal() else device
    batches: queue.Queue[NDArray[np.float32] | None] = queue.Queue()

    def receive(samples: NDArray[np.float32], _count: int, _time: object, flags: Any) -> None:
        if flags.input_overflow or batches.qsize() > _BACKLOG:
            batches.put(None)
            raise sounddevice.CallbackAbort
        batches.put(samples.T.copy())

    try:
        found = sounddevice.query_devices(choice, "input")
    except ValueError, sounddevice.PortAudioError:
        inputs = [d for d in sounddevice.query_devices() if d["max_input_channels"]]
        names = ", ".join(f"{d['index']} ({d['name']})" for d in inputs) or "none"
        raise DroppedError(f"no single input device matches; there are: {names}") from None
    rate_hz = rate_hz or round(found["default_samplerate"])
    check_format(redacted(device), channels, rate_hz)
    length = batch_length(channels, rate_hz, live=True)
    try:
        with sounddevice.InputStream(
            rate_hz, length, choice, channels, "float32", callback=receive
        ):
            while (samples := batches.get(timeout=_READ_S)) is not None:
                yield Channels(samples, rate_hz)
    except queue.Empty:
        raise DroppedError("the device gives no sound") from None
    except sounddevice.PortAudioError as error:
        raise DroppedError(str(error.args[0])) from error
    raise DroppedError("sound came faster than it was read")
