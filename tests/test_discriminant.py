import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ossicle
from ossicle.data.features import cached
from ossicle.nn.network import Head
from ossicle.presets import load_settings
from ossicle.training import augment
from ossicle.training.batches import Batches
from ossicle.training.discriminant import _SHRINKAGE, blend, discriminant
from ossicle.training.job import Example, Job


class Shrunk(EmpiricalCovariance):
    def fit(self, x):
        super().fit(x)
        self.covariance_ += _SHRINKAGE * np.eye(x.shape[1])
        return self


def test_rows_point_where_those_of_scikit_learn_do():
    rng, targets = np.random.default_rng(0), np.arange(24) % 4
    x = (rng.normal(size=(4, 30))[targets] + rng.normal(size=(24, 30))) @ rng.normal(size=(30, 30))
    fitted = discriminant(torch.tensor(x), torch.tensor(targets), _SHRINKAGE)
    weight, bias = (part.numpy() for part in fitted)
    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunk())
    reference.fit(x - x.mean(0), targets)
    lengths = np.sqrt(np.diag(reference.coef_ @ reference.covariance_ @ reference.coef_.T))
    expected = reference.coef_ / lengths[:, None]
    assert weight == pytest.approx(expected * weight[0, 0] / expected[0, 0])
    assert (x @ weight.T + bias).mean(0) == pytest.approx(0, abs=1e-9)
    assert (x @ weight.T + bias).argmax(1).tolist() == targets.tolist()


def test_it_names_sounds_that_gradients_have_had_no_time_for(sounds):
    brief = {"steps": 2, "folds": 1, "adam_rate": 1e-6}
    with_it, without = (
        ossicle.crossval(
            sounds.recordings, settings=brief | {"discriminant": clips}, jobs=1
        ).accuracy
        for clips in (48, 0)
    )
    assert with_it >= 0.8 > without


def test_with_a_site_it_trusts_less_what_the_site_drowns(tmp_path):
    rng, settings = np.random.default_rng(0), load_settings("default", {"span_s": 2.5, "noise": 1})

    def example(levels, *targets):
        frames = rng.normal(np.repeat(levels, 16), 0.1, (200, 64)).astype(np.float32)
        return Example(cached(rng.bytes(8), lambda _: [frames], tmp_path).stretch, targets)

    # The classes differ, faintly, in the lowest bands and in the highest. The site fills the first.
    clips = [example([level, 3, 3, level], k) for k, level in enumerate((-8, -5)) for _ in range(8)]

    def low_against_high(*site):
        job = Job(
            name="",
            settings=settings,
            classes=("a", "b"),
            multi_label=False,
            examples=(*clips, *site),
            held_out=(),
            generated=None,
            seed=0,
        )
        head = Head(settings.network, size=2, outputs=3).eval()
        torch.nn.init.zeros_(head.first.weight)
        blend(head, lambda x, _: x.mean(1)[:, [7, 56]] - x.mean(1)[:, [24, 40]], Batches(job))
        low, high = head.first.weight[1].tolist()
        return low / high

    assert low_against_high() == pytest.approx(1, abs=0.05)
    assert low_against_high(example([0, -15, -15, -15])) < 0.6


def test_pauses_do_not_make_a_sound_count_as_quiet():
    frontend = load_settings().frontend
    power = np.ones((2, 100, frontend.bands), np.float32)
    power[1, 10:] = 1e-5
    steady, brief = augment.active_loudness(power, frontend).ravel()
    assert brief == pytest.approx(steady)
    assert augment.loudness(power, frontend)[1] == pytest.approx(steady / 10, rel=1e-3)
