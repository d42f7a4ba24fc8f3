import base64
import contextlib
import io
import itertools
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ossicle.audio.blocks import Block
from ossicle.audio.decode import array_blocks, read_blocks
from ossicle.audio.live import Status, live_blocks, redacted
from ossicle.errors import AudioError, SettingsError

RATE = 16_000
PCM = np.random.default_rng(0).normal(2000, 3000, (3 * RATE + 77, 2)).astype("<i2")
MONO = PCM[:, 0].copy()


def save(samples, container="WAV"):
    out = io.BytesIO()
    soundfile.write(out, samples, RATE, format=container)
    return out.getvalue()


def join(items):
    return np.concatenate([item.samples for item in items if isinstance(item, Block)])


def until(items, kind):
    """Everything up to the next status, which must be of this kind, and that status."""
    blocks = []
    while isinstance(item := next(items), Block):
        blocks.append(item)
    assert item.kind == kind
    return blocks, item


@pytest.fixture
def stop():
    """Ends a test's listening, so that a fault fails it instead of hanging the suite."""
    event = threading.Event()
    timer = threading.Timer(60, event.set)
    timer.start()
    yield event
    timer.cancel()


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


def pour(pipe, content):
    def write():
        with pipe:
            for start in range(0, len(content), 1001):
                pipe.write(content[start : start + 1001])

    threading.Thread(target=write, daemon=True).start()


@pytest.fixture
def serve(monkeypatch):
    """Start a loopback server that calls `handle(reader, writer)` for each connection."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with contextlib.ExitStack() as stack:

        def serve(handle):
            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    with contextlib.suppress(OSError):
                        handle(self.rfile, self.wfile)

            server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"127.0.0.1:{server.server_address[1]}"

        yield serve


def request(reader):
    return b"".join(itertools.takewhile(bytes.strip, reader)).decode()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (save(PCM), {}),
        (save(PCM), {"rate_hz": 8000}),
        (save(PCM)[:40] + b"\xff" * 4 + PCM.tobytes(), {}),
        (save(PCM)[:40] + bytes(4) + PCM.tobytes(), {}),
        (PCM.tobytes(), {"rate_hz": RATE, "channels": 2}),
    ],
    ids=["wav", "wav and a rate", "unknown size", "size zero", "raw"],
)
@pytest.mark.parametrize("channel", [None, 2])
def test_a_pipe_gives_the_samples_of_the_file(pipe, tmp_path, content, options, channel):
    (tmp_path / "clip.wav").write_bytes(save(PCM))
    pour(pipe, content)
    heard = join(live_blocks("-", channel=channel, **options))
    np.testing.assert_array_equal(heard, join(read_blocks(tmp_path / "clip.wav", channel=channel)))


@pytest.mark.parametrize(("content", "cause"), [(b"", "before any sound"), (bytes(99), "not WAV")])
def test_a_pipe_without_sound_is_an_error(pipe, content, cause):
    pour(pipe, content)
    with pytest.raises(AudioError, match=cause):
        list(live_blocks("-"))


@pytest.mark.parametrize("container", ["OGG", "FLAC", "AIFF", "CAF", "AU", "W64"])
def test_another_format_on_a_pipe_is_not_heard_as_raw_samples(pipe, container):
    pour(pipe, save(MONO[:2000], container))
    with pytest.raises(AudioError, match="neither WAV nor raw"):
        list(live_blocks("-", rate_hz=RATE))


def test_a_stall_is_reported_while_it_lasts_and_its_time_is_kept(pipe, stop):
    quarter = MONO[: RATE // 4].tobytes()
    items = live_blocks("-", rate_hz=RATE, stall_s=0.6, stop=stop)
    earliest = time.monotonic()
    pipe.write(quarter)
    assert len(next(items).samples) == RATE // 4  # with the pipe still open
    assert next(items) == Status("lost", "Input lost: no sound is arriving.")
    pipe.write(quarter)
    _, resumed = until(items, "resumed")
    assert 0.6 - 0.25 <= resumed.lost_s <= time.monotonic() - earliest - 0.25
    pipe.close()
    assert len(join(items)) == RATE // 4


def test_sound_that_was_only_held_up_loses_no_time(pipe, stop):
    items = live_blocks("-", rate_hz=1000, stall_s=0.2, stop=stop)
    pipe.write(MONO[:248].tobytes())
    next(items)
    until(items, "lost")
    pipe.write(MONO[:30_000].tobytes())
    pipe.close()
    assert until(items, "resumed")[1].lost_s == 0
    assert len(join(items)) == 30_000


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_ends_the_process_while_the_pipe_is_silent():
    script = (
        "import signal, threading; from ossicle.audio.live import live_blocks\n"
        "stop = threading.Event(); signal.signal(signal.SIGINT, lambda *_: stop.set())\n"
        "for item in live_blocks('-', rate_hz=16000, stop=stop): print(flush=True)\n"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], bufsize=0, **pipes) as process:
        process.stdin.write(bytes(8000))
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stderr.read() == b""


def test_a_dropped_stream_is_retried(serve, stop):
    visits = itertools.count()

    def radio(reader, writer):
        if base64.b64encode(b"ada:hunter2").decode() not in request(reader):
            writer.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="radio"\r\n\r\n')
        elif next(visits) == 1:
            writer.write(b"HTTP/1.0 503 Busy\r\n\r\n")
        else:
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + save(PCM, "FLAC"))

    expected = join(array_blocks(PCM, RATE))
    with contextlib.closing(live_blocks(f"http://ada:hunter2@{serve(radio)}/", stop=stop)) as items:
        first, lost = until(items, "lost")
        until(items, "resumed")
        second, _ = until(items, "lost")
    assert "hunter2" not in lost.text
    np.testing.assert_array_equal(join(first), expected)
    np.testing.assert_array_equal(join(second), expected)


def test_a_file_on_a_server_is_heard_once(serve, stop):
    def host(reader, writer):
        request(reader)
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(save(PCM)) + save(PCM))

    items = list(live_blocks(f"http://{serve(host)}/clip.wav", stop=stop))
    np.testing.assert_array_equal(join(items), join(array_blocks(PCM, RATE)))
    assert not stop.is_set()


def test_a_camera_that_loses_packets_keeps_its_time(serve, stop):
    description = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n"
        f"m=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/{RATE}/1\r\na=control:sound\r\n"
    )
    sent = np.round(9000 * np.sin(np.arange(2 * RATE) * 0.3))
    sent[8000:12_000] = 0

    def camera(reader, writer):
        while text := request(reader):
            body = description if text.startswith("DESCRIBE") else ""
            writer.write(
                f"RTSP/1.0 200 OK\r\nCSeq: {text.split('CSeq: ')[1].split()[0]}\r\nSession: 1\r\n"
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if text.startswith("PLAY"):
                break
        for index, samples in enumerate(sent.reshape(-1, 400).astype(">i2")):
            head = b"\x80\x60" + index.to_bytes(2) + (777 + 400 * index).to_bytes(4) + b"ssrc"
            if samples.any():
                writer.write(b"$\0" + (812).to_bytes(2) + head + samples.tobytes())

    notes = []
    items = live_blocks(f"rtsp://{serve(camera)}/", stop=stop, progress=notes.append, stall_s=20)
    with contextlib.closing(items):
        blocks, _ = until(items, "lost")
    np.testing.assert_array_equal(join(blocks), sent / 32768)
    assert "damaged at 0.5 s" in notes[0].text


def test_a_stream_that_never_opens_is_an_error_without_its_password(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://ada:hunter2@127.0.0.1:{closed.getsockname()[1]}/"
        with pytest.raises(AudioError, match=r"127.0.0.1.*cannot be opened") as caught:
            list(live_blocks(url))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_only_network_streams_are_opened(tmp_path):
    (tmp_path / "clip.wav").write_bytes(save(PCM))
    with pytest.raises(SettingsError, match="not a stream"):
        list(live_blocks((tmp_path / "clip.wav").as_uri()))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://ada:hunter2@camera:554/1", "rtsp://***@camera:554/1"),
        ("rtsp://ada:h@n/t#er?2@camera/1", "rtsp://***@camera/1"),
        (
            "http://camera/a?user=ada&Password=hunter2&n=1",
            "http://camera/a?user=ada&Password=***&n=1",
        ),
        ("http://camera/a?pwd=hunter@2", "http://***"),
        ("ada:hun/ter2@camera/1", "***@camera/1"),
        ("http://radio:8000/live", "http://radio:8000/live"),
        ("hw:1,0", "hw:1,0"),
        (None, "microphone"),
    ],
)
def test_redacted(source, shown):
    assert redacted(source) == shown


@pytest.fixture
def virtual_microphone():
    """The environment of a process whose only input is a 1 kHz tone from a private PulseAudio."""
    plugins = Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")
    if not (shutil.which("pulseaudio") and any(plugins)):
        pytest.skip("needs pulseaudio and libasound2-plugins")
    try:
        import sounddevice  # noqa: F401
    except ImportError, OSError:
        pytest.skip("needs sounddevice and libportaudio2")
    with tempfile.TemporaryDirectory() as home:  # short, as a socket's path must be
        Path(home, "alsa.conf").write_text("pcm.default { type pulse }\n")
        environment = os.environ | {
            "HOME": home,
            "XDG_RUNTIME_DIR": home,
            "XDG_CONFIG_HOME": home,
            "PULSE_SERVER": f"unix:{home}/pulse.socket",
            "ALSA_CONFIG_PATH": f"{home}/alsa.conf",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        }
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--realtime=no", "--high-priority=no"]
        command += ["-L", "module-sine-source frequency=1000"]
        command += ["-L", f"module-native-protocol-unix socket={home}/pulse.socket"]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
            try:
                while not Path(home, "pulse.socket").exists():
                    assert server.poll() is None, "PulseAudio did not start"
                    time.sleep(0.05)
                yield environment
            finally:
                server.terminate()


def test_a_microphone_is_heard_and_a_wrong_name_lists_the_devices(virtual_microphone):
    script = """
import itertools, numpy as np
from ossicle.audio.blocks import Block
from ossicle.audio.live import live_blocks
from ossicle.errors import AudioError

items = live_blocks(None, rate_hz=16000)
*_, block = itertools.islice((item for item in items if isinstance(item, Block)), 3)
items.close()
print(np.abs(np.fft.rfft(block.samples)).argmax() * block.rate_hz / len(block.samples))
try:
    next(live_blocks("no such thing"))
except AudioError as error:
    print(error)
"""
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, env=virtual_microphone, text=True, timeout=60)
    tone_hz, refusal = output.splitlines()
    assert float(tone_hz) == 1000
    assert "there are: 0 (default)" in refusal
