import os
import shutil
import time

import numpy as np
import pytest
from helpers import RATE, noise, save
from msgspec.structs import replace

from ossicle.audio.decode import read_blocks
from ossicle.audio.frontend import log_mel
from ossicle.data import cache, features
from ossicle.errors import SettingsError
from ossicle.presets import load_settings

FRONTEND = load_settings().frontend


@pytest.fixture
def clip(tmp_path):
    whole = (noise(np.random.default_rng(0), 2) * 32768).astype(np.int16)
    save(tmp_path / "a.flac", whole)
    return save(tmp_path / "a.wav", whole)


def entries(folder):
    return sorted(folder.glob(f"*{cache.SUFFIX}"))


def test_training_hears_what_prediction_hears(clip, tmp_path):
    recording = features.extract(clip, FRONTEND, tmp_path)
    heard = np.concatenate(list(log_mel(read_blocks(clip), FRONTEND)))
    np.testing.assert_array_equal(recording.stretch.read(), heard)
    np.testing.assert_array_equal(recording.stretch.part(5, 9).part(1, 99).read(), heard[6:9])
    assert (recording.facts.seconds, recording.facts.rate_hz) == (pytest.approx(2), RATE)


def test_entries_follow_content_and_settings(clip, tmp_path):
    first = features.extract(clip, FRONTEND, tmp_path)
    assert features.extract(shutil.copy(clip, tmp_path / "b.wav"), FRONTEND, tmp_path) == first
    assert len(entries(tmp_path)) == 1
    assert features.extract(clip, replace(FRONTEND, bands=32), tmp_path).stretch.bands == 32
    lossless = features.extract(tmp_path / "a.flac", FRONTEND, tmp_path)
    assert lossless.facts.digest == first.facts.digest
    save(clip, noise(np.random.default_rng(1), 2))
    assert features.extract(clip, FRONTEND, tmp_path).facts.digest != first.facts.digest


@pytest.mark.parametrize("kept", [slice(0), slice(1000), slice(1000, None)])
def test_a_damaged_entry_is_made_again(clip, tmp_path, kept):
    features.extract(clip, FRONTEND, tmp_path)
    [entry] = entries(tmp_path)
    whole = entry.read_bytes()
    entry.write_bytes(whole[kept])
    features.extract(clip, FRONTEND, tmp_path)
    assert entry.read_bytes() == whole


def test_the_cache_drops_its_oldest_entries_but_none_in_use(tmp_path, monkeypatch):
    for hours in (0, 2, 3, 4):
        path = tmp_path / f"{hours}{cache.SUFFIX}"
        path.write_bytes(bytes(1000))
        os.utime(path, (time.time() - 3600 * hours,) * 2)
    for bound, left in (("2.5e-6", ["0", "2"]), ("0", ["0"])):
        monkeypatch.setenv("OSSICLE_CACHE_GB", bound)
        cache.trim(tmp_path)
        assert [path.stem for path in entries(tmp_path)] == left


def test_the_cache_drops_what_a_killed_run_left_but_not_a_running_one(tmp_path, monkeypatch):
    monkeypatch.setenv("OSSICLE_CACHE", str(tmp_path))
    with cache.scratch_folder() as killed, cache.scratch_folder() as running:
        for folder in (killed, running):
            (folder / "work").mkdir(parents=True)
        for path in (killed, killed / "work", running):
            os.utime(path, (0, 0))
        cache.trim(tmp_path)
        assert list(tmp_path.iterdir()) == [running]
    assert not running.exists()


def test_a_wrong_bound_is_refused_before_any_work(clip, monkeypatch):
    monkeypatch.setenv("OSSICLE_CACHE_GB", "10GB")
    with pytest.raises(SettingsError, match="gigabytes"):
        features.extract_all([clip], FRONTEND)


def test_a_cache_that_cannot_be_written_is_no_obstacle(clip, monkeypatch):
    monkeypatch.setenv("OSSICLE_CACHE", str(clip / "below a file"))
    assert features.extract_all([clip], FRONTEND)[clip].facts.frames == 126
