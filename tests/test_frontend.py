import librosa
import msgspec
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from ossicle.audio.blocks import Block
from ossicle.audio.frontend import band_edges_hz, log_mel, spectrogram
from ossicle.config import Frontend

HANN = Frontend(
    sample_rate_hz=16_000,
    fft_samples=512,
    hop_samples=256,
    bands=64,
    low_hz=32,
    high_hz=7600,
    taper="hann",
    floor=1e-7,
)
HAMMING = msgspec.structs.replace(
    HANN, fft_samples=400, hop_samples=160, bands=40, low_hz=0, taper="hamming", preemphasis=0.97
)
ODD = msgspec.structs.replace(HANN, fft_samples=441, hop_samples=441, bands=32)


def noise(length):
    return np.random.default_rng(0).normal(0, 0.1, length).astype(np.float32)


def tones(hz, rate):
    time = np.arange(rate) / rate
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(hz))
    return (0.02 * np.sin(2 * np.pi * np.outer(time, hz) + phases).sum(axis=1)).astype(np.float32)


@pytest.mark.parametrize("frontend", [HANN, HAMMING, ODD], ids=["hann", "hamming", "odd"])
def test_agrees_with_librosa(frontend):
    samples = noise(140_001)
    power = librosa.feature.melspectrogram(
        y=scipy.signal.lfilter([1, -frontend.preemphasis], 1, samples),
        sr=frontend.sample_rate_hz,
        n_fft=frontend.fft_samples,
        hop_length=frontend.hop_samples,
        window=frontend.taper,
        n_mels=frontend.bands,
        fmin=frontend.low_hz,
        fmax=frontend.high_hz,
    )
    frames = spectrogram(samples, 16_000, frontend)
    assert frames.dtype == np.float32
    np.testing.assert_allclose(frames, np.log(power.T + frontend.floor), atol=1e-3)


def test_band_edges_agree_with_librosa():
    np.testing.assert_allclose(band_edges_hz(HANN), librosa.mel_frequencies(66, fmin=32, fmax=7600))


@given(
    cuts=st.lists(st.integers(0, 30_000), max_size=12),
    rate=st.sampled_from([8000, 16_000, 44_100, 48_000]),
    frontend=st.sampled_from([HANN, HAMMING, ODD]),
)
def test_frames_do_not_depend_on_where_blocks_end(cuts, rate, frontend):
    samples = noise(30_000)
    blocks = [Block(part, rate) for part in np.split(samples, sorted(cuts))]
    frames = np.concatenate(list(log_mel(blocks, frontend)))
    np.testing.assert_array_equal(frames, spectrogram(samples, rate, frontend))


@pytest.mark.parametrize("length", [0, 1, 255, 256, 257, 4096])
def test_every_hop_has_a_frame(length):
    assert spectrogram(noise(length), 16_000, HANN).shape == (1 + length // 256, 64)


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000, 96_000])
def test_a_sound_looks_the_same_at_any_rate(rate):
    hz = np.arange(60, 7400, 53)
    frames = spectrogram(tones(hz, rate), rate, HANN)
    expected = spectrogram(tones(hz, 16_000), 16_000, HANN)
    np.testing.assert_allclose(frames[2:-2], expected[2:-2], atol=0.02)


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_sound_above_the_bands_does_not_fold_into_them(rate):
    frames = spectrogram(tones(np.arange(8100, 20_000, 250), rate), rate, HANN)
    np.testing.assert_allclose(frames[3:-3], np.log(HANN.floor), atol=0.01)


def test_time_stays_right_when_the_rate_changes():
    click = np.zeros(8000, np.float32)
    click[4096] = 1
    blocks = [Block(np.zeros(3 * 44_100, np.float32), 44_100), Block(click, 8000)]
    frames = np.concatenate(list(log_mel(blocks, HANN)))
    assert frames[:, 10].argmax() * HANN.step_s == pytest.approx(3.512, abs=HANN.step_s / 2 + 1e-9)
