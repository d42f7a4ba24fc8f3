"""Scores for clips. Classes are integers from 0; nothing here needs more than NumPy."""

import math

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.959963984540054


class Estimate(msgspec.Struct, frozen=True):
    """A proportion and its 95% interval."""

    value: float
    low: float
    high: float


class ClassScore(msgspec.Struct, frozen=True):
    """A ratio with nothing to count is 0, so a class that is never predicted scores 0."""

    precision: float
    recall: float
    f1: float
    support: int  # how many are truly of this class
    predicted: int  # how many were said to be

    @classmethod
    def from_counts(cls, hits: int, support: int, predicted: int) -> ClassScore:
        f1 = 2 * hits / max(support + predicted, 1)
        return cls(hits / max(predicted, 1), hits / max(support, 1), f1, support, predicted)


class ReliabilityBin(msgspec.Struct, frozen=True):
    """The clips whose confidence is above `low` and at most `high`."""

    low: float
    high: float
    confidence: float  # their mean
    accuracy: float
    clips: int


def accuracy(correct: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """The share of `correct` (one truth value a clip), with an interval that respects `groups`.

    Clips of one recording or speaker succeed and fail together, so they are worth fewer
    independent ones. The interval is Wilson's on that effective number, p(1 - p) / variance, where
    the variance comes from leaving out one group at a time.
    """
    hits = np.asarray(correct, dtype=bool)
    if hits.size == 0:
        raise ValueError("accuracy needs at least one clip")
    share = float(hits.mean())
    members = np.arange(hits.size) if groups is None else np.unique(groups, return_inverse=True)[1]
    size = _effective_size(np.bincount(members, hits), np.bincount(members))
    z = Z_95
    centre = (share + z * z / (2 * size)) / (1 + z * z / size)
    half = z * math.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2) / (1 + z * z / size)
    return Estimate(share, min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half)))


def _effective_size(hits: NDArray[np.number], sizes: NDArray[np.integer]) -> float:
    total, count = float(sizes.sum()), len(sizes)
    # If each group were all right or all wrong, it would count as one clip (Kish's number).
    least = total**2 / float(np.square(sizes, dtype=float).sum())
    share = float(hits.sum()) / total
    if count == 1 or share in (0.0, 1.0):  # nothing shows how alike a group's clips are
        return least
    without_each = (hits.sum() - hits) / (total - sizes)
    variance = (count - 1) * float(np.mean((without_each - share) ** 2))
    measured = max(variance / (share * (1 - share)), 1 / total)
    # Only groups with errors show how errors cluster, and a few of them understate it. So the
    # worst case is mixed in, with the weight of half a group.
    evidence = int(min((hits < sizes).sum(), (hits > 0).sum()))
    return max(least, (evidence + 0.5) / (evidence * measured + 0.5 / least))


def confusion_matrix(truth: ArrayLike, predicted: ArrayLike, classes: int) -> NDArray[np.int64]:
    """Counts, with a row for each true class and a column for each predicted one."""
    rows, columns = np.asarray(truth, dtype=np.int64), np.asarray(predicted, dtype=np.int64)
    cells = np.ravel_multi_index((rows, columns), (classes, classes))
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes).astype(np.int64)


def class_scores(confusion: ArrayLike) -> tuple[ClassScore, ...]:
    """Precision, recall and F1 of each class of a confusion matrix."""
    counts = np.asarray(confusion)
    return _scores(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))


def multilabel_scores(truth: ArrayLike, predicted: ArrayLike) -> tuple[ClassScore, ...]:
    """The same from two (clips, classes) arrays of truth values."""
    true, said = np.asarray(truth, dtype=bool), np.asarray(predicted, dtype=bool)
    return _scores((true & said).sum(axis=0), true.sum(axis=0), said.sum(axis=0))


def _scores(*counts: NDArray[np.integer]) -> tuple[ClassScore, ...]:
    return tuple(map(ClassScore.from_counts, *(column.tolist() for column in counts), strict=True))


def macro_f1(scores: tuple[ClassScore, ...]) -> float:
    """The mean F1 of the classes that occur or were predicted."""
    present = [score.f1 for score in scores if score.support or score.predicted]
    return sum(present) / max(len(present), 1)


def average_precision(truth: ArrayLike, scores: ArrayLike) -> float:
    """The area under one class's precision-recall steps. Equal scores are one step."""
    true = np.asarray(truth, dtype=bool)
    _, step = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
    found = np.bincount(step, true)
    precision = found.cumsum() / np.bincount(step).cumsum()
    return float(found @ precision) / max(int(true.sum()), 1)


def mean_average_precision(truth: ArrayLike, scores: ArrayLike) -> float:
    """The mean over the classes that occur, from two (clips, classes) arrays."""
    columns = zip(np.asarray(truth, dtype=bool).T, np.asarray(scores).T, strict=True)
    present = [average_precision(true, score) for true, score in columns if true.any()]
    return sum(present) / max(len(present), 1)


def reliability(
    confidence: ArrayLike, correct: ArrayLike, *, bins: int = 10
) -> tuple[ReliabilityBin, ...]:
    """Accuracy against the top class's probability, in the equal-width bins that hold a clip."""
    sure, hits = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=bool)
    place = np.searchsorted(np.arange(1, bins) / bins, sure)
    return tuple(
        ReliabilityBin(
            low=index / bins,
            high=(index + 1) / bins,
            confidence=float(sure[inside].mean()),
            accuracy=float(hits[inside].mean()),
            clips=int(inside.sum()),
        )
        for index in range(bins)
        if (inside := place == index).any()
    )


def calibration_error(confidence: ArrayLike, correct: ArrayLike, *, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, bin by bin."""
    filled = reliability(confidence, correct, bins=bins)
    gaps = sum(each.clips * abs(each.accuracy - each.confidence) for each in filled)
    return gaps / max(sum(each.clips for each in filled), 1)
