"""The measures of texture, and the discriminant that reads them."""

import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ossicle
from ossicle.nn.texture import MEASURES, Texture
from ossicle.nn.trunk import Trunk
from ossicle.presets import load_settings
from ossicle.training.texture import _SHRINKAGE, discriminant


def test_measures_equal_a_plain_loop():
    x = np.random.default_rng(0).normal(size=(6, 40))
    trunk = Trunk(load_settings("scene").network, bands=6)
    measured = Texture(trunk, bands=6, outputs=2).measure(torch.tensor(x)[None, None])
    expected = [x[:, 16:24].mean(1)]
    for lag in (1, 4):
        change = np.array([x[:, t : t + lag] - x[:, t - lag : t] for t in range(16, 24)]).mean(2)
        for part in (change, change - change.mean(1, keepdims=True)):
            expected.append(np.log(abs(part).mean(0) + 0.01))
    assert measured[0, 2].reshape(6, MEASURES).numpy() == pytest.approx(np.transpose(expected))


def test_scores_are_those_of_scikit_learn_but_for_a_scale():
    rng, targets = np.random.default_rng(0), np.arange(48) % 4
    x = (rng.normal(size=(4, 9))[targets] + rng.normal(size=(48, 9))) @ rng.normal(size=(9, 9))

    class Shrunk(EmpiricalCovariance):
        def fit(self, rows):
            super().fit(rows)
            self.covariance_ += np.diag(_SHRINKAGE * 9 / 48 * (x.std(0, ddof=1) + 1e-3) ** 2)
            return self

    weight, bias = discriminant([torch.tensor(x[targets == k]) for k in range(4)])
    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunk()).fit(x, targets)
    ours, theirs = (
        scores - scores[:, :1]
        for scores in (x @ weight.numpy().T + bias.numpy(), reference.decision_function(x))
    )
    assert ours == pytest.approx(theirs * ours[0, 1] / theirs[0, 1], abs=1e-5)


def test_classes_that_do_not_differ_get_no_say():
    rows = torch.randn(20, 9, dtype=torch.double, generator=torch.manual_seed(0))
    weight, _ = discriminant([rows, rows + 1e-4])
    assert weight.abs().max() < 0.01


def test_it_hears_one_band_that_the_trunk_has_had_no_time_for(tmp_path):
    rng = np.random.default_rng(0)
    for band in range(3):
        (tmp_path / f"band{band}").mkdir()
        for take in range(12):
            frames = rng.normal(size=(20, 120)) + rng.normal()
            frames[8 + band] *= 2
            np.save(tmp_path / f"band{band}" / f"{'abcdefghijkl'[take]}{band}.npy", frames)
    with_it, without = (
        ossicle.crossval(
            tmp_path, preset="scene", settings={"steps": 2, "folds": 3, "texture": clips}, jobs=1
        ).accuracy
        for clips in (200, 0)
    )
    assert with_it >= 0.9 > 0.6 >= without
