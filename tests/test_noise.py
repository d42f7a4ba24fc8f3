import math

import numpy as np
import pytest
import soundfile

import ossicle
from ossicle.audio.spans import read_spans
from ossicle.data.layouts import read_dataset
from ossicle.errors import AudioError, DataError
from ossicle.workflows.noise import Noise, accuracy_in_noise, active_power, mixtures

RATE = 16_000


def hiss(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE)).astype(np.float32)


@pytest.fixture
def noise_file(tmp_path):
    soundfile.write(tmp_path / "hiss.wav", hiss(0.7), RATE)  # shorter than a clip
    return tmp_path / "hiss.wav"


@pytest.mark.parametrize("snr_db", [20, 0, -5])
@pytest.mark.parametrize("silence_s", [0, 9])
def test_the_snr_is_that_of_the_sound_however_much_silence_follows(snr_db, silence_s):
    tone = 0.2 * np.sin(np.arange(RATE, dtype=np.float32))
    clip = np.pad(tone, (0, silence_s * RATE))
    (mixed,) = mixtures(clip, hiss(1 + silence_s), [snr_db], RATE)
    measured = 10 * np.log10(np.mean(tone**2) / np.mean((mixed - clip) ** 2))
    assert measured == pytest.approx(snr_db, abs=0.05)


def test_silence_has_no_power():
    assert active_power(np.zeros(10, np.float32), RATE) == 0


def test_spans_are_cut_to_the_sample_across_blocks(tmp_path):
    samples = hiss(40)
    soundfile.write(tmp_path / "long.wav", samples, RATE, "FLOAT")
    spans = [(30, math.inf), (1, 2), (1.5, 35)]
    cut = dict(read_spans(tmp_path / "long.wav", spans, RATE))
    for index, (start, end) in enumerate(spans):
        expected = samples[round(start * RATE) : round(min(end, 40) * RATE)]
        np.testing.assert_allclose(cut[index], expected, atol=0.01)
    with pytest.raises(AudioError, match="ends before 41 s"):
        list(read_spans(tmp_path / "long.wav", [(41, 42)], RATE))


def test_no_noise_gives_the_clean_scores_and_much_noise_ruins_them(sounds, tiny_run, noise_file):
    model, clips = ossicle.load(sounds.model), read_dataset(sounds.test).clips[::2]
    results = accuracy_in_noise(model.graph, clips, Noise(noise_file), snrs_db=[math.inf, -40])
    for outcome in results[math.inf].outcomes:
        clean = model.predict(outcome.path).scores.values()
        assert outcome.scores == pytest.approx(tuple(clean), abs=1e-3)
    assert results[-40].clips == len(clips)
    assert results[-40].accuracy < 0.5 < results[math.inf].accuracy


def test_a_clip_gets_the_same_noise_in_any_company(sounds, tiny_run, noise_file):
    graph, clips = ossicle.load(sounds.model).graph, read_dataset(sounds.test).clips[:3]
    soundfile.write(noise_file.with_name("more.wav"), hiss(20, seed=1), RATE)
    noise = Noise(noise_file.parent)
    together = accuracy_in_noise(graph, clips, noise, snrs_db=[5])[5].outcomes
    assert accuracy_in_noise(graph, clips[2:], noise, snrs_db=[5])[5].outcomes == together[2:]


def test_missing_or_silent_noise_is_refused(tmp_path):
    with pytest.raises(DataError, match="no recordings"):
        Noise(tmp_path)
    soundfile.write(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(DataError, match="is silent"):
        Noise(tmp_path).recordings(RATE)
