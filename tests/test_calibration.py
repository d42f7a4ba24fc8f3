import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import softmax

from ossicle.presets import load_settings
from ossicle.runtime import scores
from ossicle.runtime.modelfile import ModelInfo
from ossicle.scoring.calibration import KEPT, calibrate

INFO = ModelInfo(
    classes=tuple("abcd"),
    background=True,
    multi_label=False,
    frontend=load_settings().frontend,
    stride_frames=8,
    reach_frames=0,
    window_steps=1,
    span_steps=1,
    parameters=0,
    weight_bytes=0,
    macs_per_second=0,
)


def drawn(rng, count, temperature, spread=6):
    """Logits, and classes drawn from their softmax at a known temperature."""
    true = rng.normal(0, spread, (count, 4))
    truth = rng.multinomial(1, softmax(true, axis=1)).astype(bool)
    logits = true * temperature
    background = logits.max(1, keepdims=True) - rng.normal(4, 1.5, (count, 1))
    return np.hstack([logits, background]).astype(np.float32), truth


@pytest.mark.parametrize("temperature", [0.5, 1, 2.5])
def test_a_known_temperature_is_found(temperature):
    info = calibrate(*drawn(np.random.default_rng(0), 4000, temperature), INFO)
    assert info.calibration.temperature == pytest.approx(temperature, rel=0.1)


def test_most_new_clips_of_the_classes_get_a_label():
    rng = np.random.default_rng(0)
    info = calibrate(*drawn(rng, 2000, 1), INFO)
    named = scores.accepted(drawn(rng, 2000, 1)[0], info).any(1)
    assert named.mean() == pytest.approx(KEPT, abs=0.025)


def test_a_learnt_site_relaxes_the_rule_only_if_it_stays_out():
    logits, truth = drawn(np.random.default_rng(0), 2000, 1)
    logits[:, :-1] *= 2
    logits[:, -1] = logits[:, :-1].max(1) - np.random.default_rng(1).normal(2.5, 1.5, len(logits))

    def with_site(site):
        nothing = np.zeros((len(site), truth.shape[1]), bool)
        return calibrate(np.vstack([logits, site]), np.vstack([truth, nothing]), INFO).calibration

    plain, clear = with_site(logits[:0]), logits[:40].copy()
    clear[:, -1] += 12
    assert with_site(clear).background_offset > plain.background_offset + 0.2
    assert plain.steady_offset < with_site(clear).steady_offset < 0
    assert with_site(clear[:5]) == with_site(logits[:40]) == plain


def test_silence_stays_unknown_when_a_class_is_too_weak_to_keep():
    logits, truth = drawn(np.random.default_rng(0), 200, 1)
    logits[truth[:, 0], -1] += 9
    silence, taught_hum = np.array([[1, -3, -3, -3, 2], [-3, 4, -3, -3, 0]], np.float32)
    assert scores.accepted(silence, calibrate(logits, truth, INFO)).any()
    info = calibrate(logits, truth, INFO, blanks=np.stack([silence, taught_hum]))
    assert not scores.accepted(silence, info).any()
    assert scores.accepted(taught_hum, info).any()


def test_less_is_asked_of_windows_when_the_clips_were_far_longer():
    logits = np.hstack([6 * np.eye(4), np.zeros((4, 1))]).astype(np.float32).repeat(5, axis=0)
    short, long = (
        calibrate(logits, logits[:, :4] > 0, replace(INFO, window_steps=20, span_steps=steps))
        for steps in (40, 200)
    )
    for name in ("background_offset", "steady_offset"):
        assert getattr(long.calibration, name) == pytest.approx(
            getattr(short.calibration, name) / 2
        )
        assert getattr(short.calibration, name) < -1


def test_a_few_clips_all_right_are_not_certainty():
    logits = np.hstack([4 * np.eye(4), np.zeros((4, 1))]).astype(np.float32).repeat(2, axis=0)
    info = calibrate(logits, np.eye(4, dtype=bool).repeat(2, axis=0), INFO)
    assert scores.probabilities(logits, info).max() == pytest.approx(0.9, abs=0.03)
