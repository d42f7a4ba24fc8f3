import itertools
import tracemalloc
import wave
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import RATE, save
from hypothesis import given
from hypothesis import strategies as st
from planting import PITCH_HZ, tone_model, tones

import ossicle
from ossicle.errors import AudioError, SettingsError
from ossicle.runtime.clock import parse_offset, started_at
from ossicle.runtime.events import find_events


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return ossicle.load(tone_model(tmp_path_factory.mktemp("tones") / "model.onnx"))


def assert_found(events, planted, within=0.06):
    events = sorted(events, key=lambda event: event.start)
    assert [event.label for event in events] == [name for name, *_ in planted]
    for event, (_, start, end, *_) in zip(events, planted, strict=True):
        assert (event.start, event.end) == pytest.approx((start, end), abs=within)


@given(start=st.floats(0, 9), length=st.floats(0.1, 6))
def test_edges_do_not_depend_on_the_grid_of_windows(model, start, length):
    planted = [("middle", start, start + length)]
    assert_found(model.detect(tones(16, planted), RATE, jobs=1), planted, within=0.13)


def test_the_first_and_last_moments_are_heard(model):
    planted = [("low", 0, 0.2), ("high", 10, 11), ("middle", 20.1, 20.3)]
    events = list(model.detect(tones(20.3, planted), RATE))
    assert_found(events, planted)
    assert 0 <= events[0].start < events[-1].end <= 20.3


def test_a_recording_shorter_than_a_window(model):
    assert_found(model.detect(tones(1, [("low", 0.3, 0.6)]), RATE), [("low", 0.3, 0.6)])


def test_noise_and_silence_have_no_events(model):
    assert not list(model.detect(tones(30), RATE))
    assert not list(model.detect(np.zeros(30 * RATE), RATE))


@given(start=st.floats(0, 4), short=st.floats(0.3, 1.9), long=st.floats(3.4, 6))
def test_a_bout_is_one_event_and_a_long_pause_makes_two(model, start, short, long):
    first, second, third = start, start + 0.3 + short, start + 0.6 + short + long
    calls = [("low", at, at + 0.3) for at in (first, second, third)]
    events = model.detect(tones(16, calls), RATE, jobs=1)
    assert_found(events, [("low", first, second + 0.3), calls[2]], within=0.13)


def test_a_moment_of_doubt_is_no_pause(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", names=["low"], evidence=False))
    planted = [("low", 0, 10, 0.02), ("low", 10, 13.4, 0.013), ("low", 13.4, 25, 0.02)]
    assert model.predict(tones(3, [("low", 0, 3, 0.013)]), RATE).scores["low"] < 0.4
    assert_found(model.detect(tones(25, planted), RATE), [("low", 0, 25)], within=0.2)


def test_a_louder_sound_does_not_cut_a_lasting_one_in_two(model):
    planted = [("low", 3, 30, 0.1), ("high", 12, 18, 0.8)]
    assert_found(model.detect(tones(35, planted), RATE), planted, within=0.2)


def test_a_doubtful_sound_is_dropped_only_at_the_edge_of_a_surer_one(model):
    doubtful, sure, call = ("high", 10, 10.3, 0.032), ("high", 10, 10.3, 0.08), ("low", 11.2, 15)
    faint, over_it = ("low", 2, 11.2, 0.019), ("high", 10, 10.3, 0.045)
    for planted, expected in (
        ([doubtful], [doubtful]),
        ([doubtful, call], [call]),
        ([sure, call], [sure, call]),
        ([faint, over_it, call], [("low", 2, 15), over_it]),
    ):
        samples = tones(25, planted)
        events = list(model.detect(samples, RATE))
        assert_found(events, expected)
        high = [event for event in events if event.label == "high"]
        assert list(model.detect(samples, RATE, classes=["high"])) == high


def test_a_faint_likeness_does_not_join_the_calls_of_a_lone_class(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", names=["low"]))
    faint, calls = ("low", 0, 30, 0.0135), [("low", 8, 9), ("low", 20, 21)]
    assert 0.25 < model.predict(tones(30, [faint]), RATE).scores["low"] < 0.4
    assert_found(model.detect(tones(30, [faint, *calls]), RATE), calls, within=0.2)


def test_with_no_background_a_class_ends_where_another_takes_over(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", names=(*PITCH_HZ, "quiet")))
    events = list(model.detect(tones(40, [("low", 12, 28)]), RATE))
    assert [event.label for event in events] == ["quiet", "low", "quiet"]


def test_a_steady_likeness_needs_to_grow_and_not_only_a_loud_sound_beside_it(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", steady_offset=-5))
    faint, door = ("low", 0, 40, 0.019), np.zeros(40 * RATE, np.float32)
    door[20 * RATE : 21 * RATE] = 0.3 * np.sin(np.arange(RATE) * 2.4)  # 6.1 kHz, which is no class
    assert model.predict(tones(40, [faint]) + door, RATE).label == "low"
    assert not list(model.detect(tones(40, [faint]) + door, RATE))
    for start, seconds in ((20, 40), (0, 40), (0, 3)):
        planted = [("low", start, start + 1, 0.08)]
        assert_found(model.detect(tones(seconds, planted), RATE), planted)
    assert_found(model.detect(tones(40, [("low", 0, 40, 0.8)]), RATE), [faint], within=0.2)


def test_a_busy_caller_does_not_become_its_own_background(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", steady_offset=-5))
    calls = [("low", start, start + 0.3, 0.05) for start in (*range(5, 35, 2), 39)]
    assert_found(model.detect(tones(45, calls), RATE), [("low", 5, 33.3), calls[-1]])


def test_what_is_there_from_the_start_is_found_if_it_is_fairly_like_its_class(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", steady_offset=-5))
    for seconds, planted in (
        (40, ("low", 0, 40, 0.04)),  # lasting
        (40, ("low", 0, 2.5, 0.04)),  # loud against what follows
        (5, ("low", 0, 5, 0.019)),  # a clip, which `predict` would name
    ):
        assert_found(model.detect(tones(seconds, [planted]), RATE), [planted], within=0.2)


def test_a_multi_label_model_finds_sounds_at_the_same_time(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", multi_label=True))
    planted = [("low", 3, 12), ("high", 7, 16, 0.3)]
    assert_found(model.detect(tones(20, planted), RATE), planted, within=0.2)


def test_a_network_without_evidence_still_places_events(tmp_path):
    model = ossicle.load(tone_model(tmp_path / "model.onnx", evidence=False))
    assert_found(model.detect(tones(15, [("low", 6, 7)]), RATE), [("low", 6, 7)])


def test_classes_threshold_and_channel(model):
    planted = [("low", 2, 3, 0.8), ("high", 10, 11, 0.08)]
    samples = tones(15, planted)
    loud, faint = model.detect(samples, RATE)
    assert list(model.detect(samples, RATE, classes=["HIGH"])) == [faint]
    assert faint.score < loud.score
    assert_found(model.detect(samples, RATE, threshold=faint.score + 0.001), planted[:1])
    stereo = np.stack([tones(15), samples], 1)
    assert list(model.detect(stereo, RATE, channel=1)) == []
    assert list(model.detect(stereo, RATE, channel=2)) == [loud, faint]
    for wrong in ({"classes": ["dog"]}, {"threshold": 2}, {"utc_offset": "noon"}):
        with pytest.raises(SettingsError):
            model.detect(samples, RATE, **wrong)


def test_an_error_on_another_core_reaches_the_caller(model):
    samples = tones(60)
    samples[-1] = np.nan
    with pytest.raises(AudioError, match="not finite"):
        list(model.detect(samples, RATE))


def test_a_sound_that_never_stops_takes_no_more_memory(model):
    minute = np.concatenate(list(model.frames(tones(60, [("low", 0, 60)]), RATE)))[5:-5]

    def peak(minutes):
        tracemalloc.start()
        try:
            (event,) = find_events(model.graph, itertools.repeat(minute, minutes))
            assert event.end == pytest.approx(minutes * len(minute) * 0.016, abs=0.2)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < 1.05 * peak(3)


def test_times_do_not_drift(model, tmp_path):
    minute, rate = 60, 44_100
    with wave.open(str(tmp_path / "long.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        quiet, call = (tones(minute, planted, rate) for planted in ([], [("high", 30, 31)]))
        for part in [call, *[quiet] * 8, call]:
            file.writeframes((part * 32767).astype(np.int16).tobytes())
    events = list(model.detect(tmp_path / "long.wav"))
    assert_found(events, [("high", 30, 31), ("high", 570, 571)], within=0.03)
    assert events == list(model.detect(tmp_path / "long.wav", jobs=1))


def test_a_trained_model_finds_sounds_that_it_has_not_heard(sounds, tiny_run):
    model, samples = ossicle.load(sounds.model), tones(42)
    planted = [(name, 5 + 10 * place, 7 + 10 * place) for place, name in enumerate(model.classes)]
    for name, start, end in planted:
        clips = sorted((sounds.test / name).glob("*.wav"))
        clearest = max(clips, key=lambda clip: model.predict(clip).scores[name])
        samples[start * RATE : end * RATE] += soundfile.read(clearest)[0]
    events = sorted(model.detect(samples, RATE, threshold=0.2), key=lambda event: -event.score)
    # So brief a training leaves it unsure, so each class is judged by its best event.
    assert_found({event.label: event for event in reversed(events)}.values(), planted, within=1.2)


@pytest.mark.parametrize(
    ("name", "began"),
    [
        ("5E8AA940.WAV", "2020-04-06T04:00:00+00:00"),
        ("20240501_053000.WAV", "2024-05-01T05:30:00"),
        ("S4A_12_20240501_053000.wav", "2024-05-01T05:30:00"),
        ("SM3_0+1_20240501$053000.wav", "2024-05-01T05:30:00"),
        ("Swift_20240501_053000_-0400.wav", "2024-05-01T05:30:00-04:00"),
        ("Swift_20240501_053000(+0530).wav", "2024-05-01T05:30:00+05:30"),
        ("2024-05-01T05-30-00z.flac", "2024-05-01T05:30:00+00:00"),
        ("20240501_053000T.WAV", None),
        ("20240501.wav", None),
        ("20241301_053000.wav", None),
        ("20240501_053000_12.00s-13.00s.wav", None),
        ("deadbeef.wav", None),
    ],
)
def test_time_stamps_in_names(name, began):
    found = started_at(Path(name))
    assert (found and found.isoformat()) == began


def test_a_zone_comes_from_the_recording_before_the_user(tmp_path):
    path = tmp_path / "20240501_053000.WAV"
    assert started_at(path, parse_offset("+2")).isoformat().endswith("+02:00")
    path.write_bytes(b"RIFF....Recorded at 05:30:00 01/05/2024 (UTC-3:30) by AudioMoth")
    assert started_at(path, parse_offset("+2")).isoformat().endswith("-03:30")


def test_events_get_the_time_of_day(model, tmp_path):
    samples, notes = tones(9, [("low", 5, 6)]), []
    (event,) = model.detect(save(tmp_path / "20240501_235958.wav", samples))
    assert abs(event.clock - datetime(2024, 5, 2, 0, 0, 3)).total_seconds() < 0.05
    (event,) = model.detect(save(tmp_path / "20240501_235958T.wav", samples), progress=notes.append)
    assert event.clock is None
    assert "no clock times" in notes[0].text
