import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from ossicle.audio import synth
from ossicle.audio.synth import events

GENERATORS = pytest.mark.parametrize("make", [synth.noise, synth.sound])


@GENERATORS
@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    samples=st.integers(1, 6000),
    rate_hz=st.sampled_from([500, 2000, 16_000, 44_100, 192_000]),
)
def test_any_length_and_rate_gives_float32_at_full_scale(make, seed, samples, rate_hz):
    x = make(np.random.default_rng(seed), samples, rate_hz)
    assert (x.shape, x.dtype) == ((samples,), np.float32)
    assert np.abs(x).max() == pytest.approx(1)


@GENERATORS
def test_the_seed_decides_the_sound(make):
    first, again, other = (make(np.random.default_rng(seed), 8000, 16_000) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_backgrounds_are_steady_and_foregrounds_are_not():
    def level_spreads_db(make):
        clips = np.stack([make(np.random.default_rng(seed), 32_000, 16_000) for seed in range(40)])
        return (10 * np.log10(np.square(clips).reshape(40, 10, -1).mean(axis=2))).std(axis=1)

    assert level_spreads_db(synth.noise).max() < 6 < np.median(level_spreads_db(synth.sound))


@pytest.mark.parametrize("rate_hz", [2000, 16_000, 192_000])
def test_foregrounds_fill_the_spectrum_at_any_rate(rate_hz):
    clips = [synth.sound(np.random.default_rng(seed), 16_000, rate_hz) for seed in range(60)]
    cycles, power = scipy.signal.welch(np.stack(clips), nperseg=1024)
    strongest = cycles[power.argmax(axis=1)]
    assert strongest.min() < 0.01
    assert strongest.max() > 0.2


def test_a_periodic_wave_has_power_only_at_its_harmonics():
    x = events.periodic(np.random.default_rng(0), np.full(4096, 1 / 64, np.float32))
    power = np.abs(np.fft.rfft(x)) ** 2
    assert power[64::64].sum() > 0.999 * power.sum()
