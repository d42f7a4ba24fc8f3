import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ossicle
from ossicle.presets import load_settings
from ossicle.training import augment
from ossicle.training.discriminant import _SHRINKAGE, discriminant


class Shrunk(EmpiricalCovariance):
    def fit(self, x):
        super().fit(x)
        self.covariance_ += _SHRINKAGE * np.eye(x.shape[1])
        return self


def test_rows_point_where_those_of_scikit_learn_do():
    rng, targets = np.random.default_rng(0), np.arange(24) % 4
    x = (rng.normal(size=(4, 30))[targets] + rng.normal(size=(24, 30))) @ rng.normal(size=(30, 30))
    weight, bias = (t.numpy() for t in discriminant(torch.tensor(x), torch.tensor(targets)))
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


def test_pauses_do_not_make_a_sound_count_as_quiet():
    frontend = load_settings().frontend
    power = np.ones((2, 100, frontend.bands), np.float32)
    power[1, 10:] = 1e-5
    steady, brief = augment.active_loudness(power, frontend).ravel()
    assert brief == pytest.approx(steady)
    assert augment.loudness(power, frontend)[1] == pytest.approx(steady / 10, rel=1e-3)
