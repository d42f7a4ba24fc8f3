import json
import os
import signal
import subprocess
import threading

import numpy as np
import pytest
import soundfile
from helpers import RATE, save
from hypothesis import given, settings
from hypothesis import strategies as st
from planting import start, tone_model, tones
from test_live import request, serve  # noqa: F401

import ossicle
from ossicle.audio import live
from ossicle.audio.blocks import Block
from ossicle.audio.frontend import log_mel
from ossicle.audio.live import Status
from ossicle.errors import AudioError, SettingsError
from ossicle.runtime.events import Tracker, find_events

LOST = Status("lost", "Input lost.")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tone_model(tmp_path_factory.mktemp("tones") / "model.onnx")


@pytest.fixture(scope="module")
def model(path):
    return ossicle.load(path)


def blocks(samples):
    return [Block(samples[at : at + RATE // 4], RATE) for at in range(0, len(samples), RATE // 4)]


def listen(model, items, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(live, "live_blocks", lambda *_, **__: iter(items))
        return model.listen("-", **options)


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


@pytest.fixture(scope="module")
def busy(sounds, tiny_run):
    """A trained model, sounds that follow closely on one another, and their events."""
    clips = [soundfile.read(file, dtype="float32")[0] for file in sorted(sounds.new.glob("*.wav"))]
    samples = np.concatenate([*clips, tones(6), *clips[::-1], tones(25), clips[0][:-999]])
    model = ossicle.load(sounds.model)
    frames = log_mel([Block(samples, RATE)], model.info.frontend)
    return model, samples, list(find_events(model.graph, frames, threshold=0.1))


@settings(max_examples=15)
@given(sizes=st.lists(st.integers(1, 100_000), min_size=1, max_size=40))
def test_end_lines_are_the_events_of_detect_whatever_the_blocks(busy, sizes):
    model, samples, expected = busy
    parts = [Block(part, RATE) for part in np.split(samples, np.cumsum(sizes)) if len(part)]
    notices = list(listen(model, parts, threshold=0.1))
    ends = [(n.start, n.end, n.label, n.score) for n in notices if n.kind == "end"]
    assert len(expected) > 2
    assert ends == [(event.start, event.end, event.label, event.score) for event in expected]
    starts = [(n.start, n.label) for n in notices if n.kind == "start"]
    assert sorted(starts) == sorted((event.start, event.label) for event in expected)


@given(onset=st.floats(4, 6))
def test_a_sound_that_never_stops_is_reported_soon(model, onset):
    supply = iter(blocks(tones(12, [("low", onset, 12)])))
    tracker = Tracker(model.graph, path=None, threshold=None)
    change, _ = next(tracker.follow(log_mel(supply, model.info.frontend), eager=True))
    heard_s, hop_s = 12 - len(list(supply)) / 4, 0.64
    assert change == "start"
    assert heard_s < onset + hop_s + 1


def test_lost_sound_closes_events_and_keeps_the_time(model):
    before, after = blocks(tones(6, [("low", 4, 6)])), blocks(tones(8, [("low", 3, 4)]))
    notices = list(listen(model, [*before, LOST, Status("resumed", "Back.", 100), *after]))
    assert [(n.status, n.start) for n in notices if n.status] == [("lost", 6), ("resumed", 106)]
    times = [time for n in notices if n.kind == "end" for time in (n.start, n.end)]
    assert times == pytest.approx([4, 6, 109, 110], abs=0.06)


def test_a_delay_that_loses_nothing_does_not_split_an_event(model):
    parts = blocks(tones(14, [("low", 3, 11)]))
    notices = listen(model, [*parts[:28], LOST, Status("resumed", "Back.", 0.01), *parts[28:]])
    assert [notice.status or notice.kind for notice in notices] == [
        "start",
        "lost",
        "resumed",
        "end",
    ]


def test_a_dead_microphone_does_not_look_like_a_quiet_night(model):
    samples = np.concatenate([tones(5), np.zeros(70 * RATE, np.float32), tones(5)])
    notices = [(notice.status, notice.start) for notice in listen(model, blocks(samples))]
    assert notices == [("silent", 5), ("sound", 75)]


def test_unknown_sound_is_mentioned_once_and_again_when_it_changes(model):
    samples = np.concatenate([tones(90), 8 * tones(60)])
    notices = [(notice.status, notice.start) for notice in listen(model, blocks(samples))]
    assert notices == [("unknown", 0), ("unknown", 90)]


def test_a_class_that_was_not_asked_for_is_not_unknown_sound(model):
    samples = tones(50, [("low", 0, 40), ("high", 45, 46)])
    notices = listen(model, blocks(samples), classes=["high"])
    assert [(n.kind, n.label) for n in notices] == [("start", "high"), ("end", "high")]


def test_a_failure_closes_the_open_event_first(model):
    def items():
        yield from blocks(tones(8, [("low", 3, 8)]))
        raise AudioError("broken")

    notices = listen(model, items())
    assert [next(notices).kind, next(notices).kind] == ["start", "end"]
    with pytest.raises(AudioError, match="broken"):
        next(notices)


def test_the_command_on_a_pipe_agrees_with_detect(path, model, tmp_path):
    planted = [("low", 2, 3), ("high", 9, 14)]
    recording = save(tmp_path / "a.wav", tones(14, planted, 44_100), 44_100)
    process = start("listen", "-", "-m", path, "--format", "jsonl", stdin=subprocess.PIPE)
    out, errors = process.communicate(recording.read_bytes(), timeout=120)
    assert (process.returncode, errors) == (0, b"")
    ends = [line for line in map(json.loads, out.splitlines()) if line["kind"] == "end"]
    assert len(ends) == 2
    for line, event in zip(ends, model.detect(recording), strict=True):
        assert all(line[key] == getattr(event, key) for key in ("start", "end", "label", "score"))


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_start_is_flushed_at_once_and_ctrl_c_ends_the_event(path):
    words = ("listen", "-", "-m", path, "--rate", RATE, "--format", "csv")
    with start(*words, stdin=subprocess.PIPE) as process:
        process.stdin.write(pcm(tones(6, [("low", 3, 6)])))
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"kind,path,start,end,label,score")
        assert process.stdout.readline().startswith(b"start,")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stdout.read().splitlines()[-1].startswith(b"end,")
        assert process.stderr.read() == b""


def test_a_dropped_stream_is_heard_again_without_showing_its_password(model, serve, tmp_path):  # noqa: F811
    content = save(tmp_path / "a.wav", tones(8, [("high", 3, 4)])).read_bytes()

    def handle(reader, writer):
        request(reader)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + content)

    stop, seen = threading.Event(), []
    for notice in model.listen(f"http://me:hunter2@{serve(handle)}/live", stop=stop):
        seen.append(notice)
        if sum(notice.kind == "start" for notice in seen) == 2:
            stop.set()
    assert {"lost", "resumed"} <= {notice.status for notice in seen}
    assert {notice.label for notice in seen} == {"high", None}
    assert "hunter2" not in repr(seen)


def test_a_file_is_not_taken_for_a_microphones_name(model, tmp_path):
    (tmp_path / "night.wav").touch()
    with pytest.raises(SettingsError, match="Use `detect`"):
        next(model.listen(str(tmp_path / "night.wav")))
