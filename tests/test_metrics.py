import numpy as np
import pytest
from scipy import stats
from sklearn import calibration
from sklearn import metrics as reference

from ossicle.scoring import metrics


@pytest.mark.parametrize("right", [0, 1, 37, 50])
def test_independent_clips_get_wilsons_interval(right):
    expected = stats.binomtest(right, 50).proportion_ci(method="wilson")
    estimate = metrics.accuracy(np.arange(50) < right)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((right / 50, *expected))


@pytest.mark.parametrize("correct", [[True, False, True, True], [True] * 4])
def test_copies_of_a_clip_add_no_certainty(correct):
    copied = metrics.accuracy(np.repeat(correct, 30), np.repeat(list("abcd"), 30))
    assert copied == metrics.accuracy(correct)
    assert copied.high - copied.low > 0.4


@pytest.mark.parametrize(
    ("groups", "size", "mean", "correlation"),
    [(6, 150, 0.8, 0.1), (20, 10, 0.9, 0.4), (100, 4, 0.6, 0.3), (30, 10, 0.8, 0.001)],
)
def test_the_interval_covers_the_truth(groups, size, mean, correlation):
    rng = np.random.default_rng(0)
    spread = 1 / correlation - 1
    covered = 0
    for _ in range(500):
        member = np.repeat(np.arange(groups), rng.geometric(1 / size, groups))
        chance = rng.beta(mean * spread, (1 - mean) * spread, groups)[member]
        estimate = metrics.accuracy(rng.random(len(member)) < chance, member)
        covered += estimate.low <= mean <= estimate.high
    assert 0.92 <= covered / 500 <= 0.995


def table(scores):
    return np.array([(each.precision, each.recall, each.f1, each.support) for each in scores]).T


def test_single_label_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([0, 1, 2, 3], 80), rng.choice([0, 1, 2, 4], 80)
    confusion = metrics.confusion_matrix(truth, predicted, 6)
    assert (confusion == reference.confusion_matrix(truth, predicted, labels=range(6))).all()
    scores = metrics.class_scores(confusion)
    expected = reference.precision_recall_fscore_support(
        truth, predicted, labels=range(6), average=None, zero_division=0
    )
    np.testing.assert_allclose(table(scores), expected)
    assert metrics.macro_f1(scores) == pytest.approx(
        reference.f1_score(truth, predicted, average="macro")
    )


def test_multi_label_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random((60, 4)) < [0.5, 0.2, 0.1, 0]
    scores = (0.3 * truth + 0.7 * rng.random(truth.shape)).round(1)  # rounded, to have ties
    np.testing.assert_allclose(
        table(metrics.multilabel_scores(truth, scores > 0.5)),
        reference.precision_recall_fscore_support(
            truth, scores > 0.5, average=None, zero_division=0
        ),
    )
    assert metrics.mean_average_precision(truth, scores) == pytest.approx(
        reference.average_precision_score(truth[:, :3], scores[:, :3])
    )


def test_reliability_matches_scikit_learn():
    rng = np.random.default_rng(0)
    confidence = np.append(rng.uniform(0.3, 1, 200), [0.5, 1.0])
    correct = rng.random(202) < confidence**2
    bins = metrics.reliability(confidence, correct)
    np.testing.assert_allclose(
        [[each.accuracy for each in bins], [each.confidence for each in bins]],
        calibration.calibration_curve(correct, confidence, n_bins=10, strategy="uniform"),
    )


def test_calibration_error_weighs_bins_by_their_clips():
    error = metrics.calibration_error([0.95, 0.95, 0.95, 0.55], [True, True, False, True])
    assert error == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.45)
