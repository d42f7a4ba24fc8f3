"""The shipped starter trunk, and the tool that rebuilds it."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from ossicle.audio import synth
from ossicle.audio.frontend import spectrogram
from ossicle.nn.trunk import Trunk
from ossicle.presets import load_settings
from ossicle.training.fit import STARTER_MEAN, STARTER_SCALE
from ossicle.training.job import STARTER

pytest.importorskip("transformers")

with pytest.MonkeyPatch.context() as patch:  # the tool is in the checkout, not in the package
    patch.syspath_prepend(Path(__file__).parents[1])
    from starter import distil, lessons, pools, probe, recordings, scenes, speech

SETTINGS = load_settings()


def shipped():
    trunk = Trunk(SETTINGS.network, bands=SETTINGS.frontend.bands).eval()
    trunk.load_state_dict(load_file(STARTER))
    return trunk


def generated(count, samples=16_000):
    return [synth.sound(np.random.default_rng(seed), samples, 16_000) for seed in range(count)]


@torch.no_grad()
def describe(trunk, clips):
    mels = torch.tensor(np.stack([spectrogram(x, 16_000, SETTINGS.frontend).T for x in clips]))
    return trunk((mels[:, None] - STARTER_MEAN) / STARTER_SCALE).amax(dim=-1).flatten(1)


def test_the_trunk_has_the_stride_that_its_lessons_had():
    assert shipped().stride == lessons.STRIDE


def test_a_sound_is_recognised_when_20_db_quieter():
    trunk, clips = shipped(), generated(40)
    distances = torch.cdist(describe(trunk, [x / 10 for x in clips]), describe(trunk, clips))
    assert distances.argmin(dim=1).tolist() == list(range(40))


def test_the_frozen_trunk_tells_real_sounds_apart(real_data):
    assert probe.probe(STARTER, real_data / "other-sounds", SETTINGS) > 0.78


def test_shipping_rescales_filters_and_keeps_the_function():
    trunk, copy, clips = shipped(), shipped(), generated(4)
    with torch.no_grad():
        trunk.convs[1].weight *= torch.linspace(0.5, 2, 32)[:, None, None, None]
    copy.load_state_dict(distil.shipped_state(trunk))
    assert copy.convs[1].weight.flatten(1).norm(dim=1).std() < 0.01
    before, after = describe(trunk, clips), describe(copy, clips)
    assert (after - before).norm() < 0.01 * before.norm()


def test_components_are_half_whitened():
    spreads = torch.linspace(1, 9, 256)
    rows = torch.cat([torch.diag(spreads), -torch.diag(spreads)])
    variances = (rows @ distil.components(rows)).square().mean(dim=0)
    torch.testing.assert_close(variances, spreads / spreads.mean())


def test_degrading_adds_faint_noise_or_cuts_only_the_top_bands():
    torch.manual_seed(0)
    power = distil.degrade(torch.zeros(200, 64, 8)).exp()
    kept = power[:, :48].mean(dim=(1, 2))
    assert 1 == kept.min() < 1.03 < kept.max() < 1.1
    assert 25 < (power[:, -1, 0] == 0).sum() < 75


def test_training_goes_on_after_a_break_as_if_there_had_been_none(tmp_path, monkeypatch):
    monkeypatch.setattr(distil, "_BATCH", 4)
    monkeypatch.setattr(distil, "_CHECKPOINT_STEPS", 2)
    given = distil.Lessons(torch.randn(8, 64, 32), torch.randn(8, 4, 5), torch.randn(8, 5))

    def train(name, on_loss):
        return distil.distil(given, SETTINGS, steps=5, checkpoint=tmp_path / name, on_loss=on_loss)

    def interrupt(done, loss):
        raise KeyboardInterrupt

    whole, reports = train("whole.pt", lambda done, loss: None), []
    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", interrupt)
    resumed = train("broken.pt", lambda done, loss: reports.append(done))
    assert reports == [4, 6]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_each_step_learns_what_the_teacher_heard_at_its_time(tmp_path, monkeypatch):
    class Clock:
        rate_hz, step_s = 16_000, 0.02

        def __call__(self, clips):
            return (torch.arange(102) * 0.02).expand(len(clips), -1)[..., None]

    monkeypatch.setattr(lessons, "SHARD_SCENES", 16)
    sources = scenes.Pools(*([x] for x in generated(4)))
    path = tmp_path / "shard.safetensors"
    lessons.write_shard(path, np.random.default_rng(0), sources, Clock(), SETTINGS.frontend)
    shard = load_file(path)
    assert shard["mels"].shape == (16, 64, 128)
    assert shard["mels"].isfinite().all()
    assert shard["targets"][0, 1:, 0].tolist() == pytest.approx(np.arange(1, 16) * 0.128, abs=0.005)


def test_only_freely_licensed_files_are_taken(tmp_path):
    (tmp_path / "doc/game").mkdir(parents=True)
    (tmp_path / "doc/game/copyright").write_text(
        "Files: *\nCopyright: A\nLicense: GPL-2+\n\n"
        "Files: ./sfx/*\nCopyright:\n B\n C\nLicense: GPL-3 or CC-BY-3.0\n\n"
        "Files: sfx/alike.ogg\n sfx/big bang.ogg\nCopyright: D\nLicense: CC-BY-SA-3.0\n"
    )
    (tmp_path / "sfx").mkdir()
    for name in ("theme.ogg", "sfx/free.ogg", "sfx/alike.ogg", "sfx/big bang.ogg", "sfx/a.png"):
        (tmp_path / name).write_bytes(b"sound")
    assert list(recordings.licensed(tmp_path, "game")) == [
        ("game/sfx/free.ogg", "CC-BY-3.0", "B C", b"sound")
    ]


def test_no_number_is_spoken():
    listed = "cat\nseven\nsixteen\nwon\ntoo\nfor\nate\nParis\ncat's\ntook\n"
    assert speech.vocabulary(listed) == ["cat", "took"]


def test_cached_clips_are_made_once_and_keep_their_order(tmp_path):
    clips = [np.full(n + 1, n, np.float32) for n in range(12)]
    pools.cached(tmp_path / "pool.npz", lambda: clips)
    again = pools.cached(tmp_path / "pool.npz", lambda: pytest.fail("made twice"))
    assert [x.tolist() for x in again] == [x.tolist() for x in clips]
