import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from ossicle.scoring.events import Recording, Span, event_scores, overlap_scores, segment_scores


def case(seed):
    """Three crowded minutes, with times on a 50 ms grid so that some gaps equal the collar."""
    draw = random.Random(seed).random  # the one method whose sequence Python keeps stable

    def span(start, length, label):
        start = max(0, round(start * 20)) / 20
        return Span(start, start + max(1, round(length * 20)) / 20, label)

    recordings = []
    for _ in range(3):
        reference = [span(50 * draw(), 3 * draw(), "abc"[int(3 * draw())]) for _ in range(60)]
        detected = [
            span(each.start + 0.6 * draw() - 0.3, (each.end - each.start) * 2 * draw(), each.label)
            for each in reference * 2
            if draw() < 0.6 and each.label != "c"
        ]
        recordings.append(Recording(reference, detected, 60))
    return recordings


# Precision, recall, F and class-wise average F from sed_eval 0.2.1, with "zero_score".
@pytest.mark.parametrize(
    ("seed", "score", "settings", "expected"),
    [
        (0, event_scores, {}, (0.31126, 0.26111, 0.28399, 0.22456)),
        (
            0,
            event_scores,
            {"collar_s": 0.25, "length_share": 0.2},
            (0.25166, 0.21111, 0.22961, 0.18171),
        ),
        (0, event_scores, {"length_share": None}, (0.54305, 0.45556, 0.49547, 0.39181)),
        (0, segment_scores, {}, (0.91005, 0.58904, 0.71518, 0.59569)),
        (0, segment_scores, {"resolution_s": 0.1}, (0.81272, 0.5338, 0.64438, 0.53599)),
        (1, event_scores, {}, (0.35252, 0.27222, 0.30721, 0.2592)),
        (
            1,
            event_scores,
            {"collar_s": 0.25, "length_share": 0.2},
            (0.28058, 0.21667, 0.24451, 0.21246),
        ),
        (1, event_scores, {"length_share": None}, (0.60432, 0.46667, 0.52665, 0.44378)),
        (1, segment_scores, {}, (0.875, 0.52128, 0.65333, 0.56681)),
        (1, segment_scores, {"resolution_s": 0.1}, (0.79383, 0.45362, 0.57733, 0.50626)),
    ],
)
def test_scores_agree_with_sed_eval(seed, score, settings, expected):
    got = score(case(seed), **settings)
    assert (got.precision, got.recall, got.f1, got.macro_f1) == pytest.approx(expected, abs=1e-5)


SPANS = st.lists(
    st.builds(
        lambda start, length, label: Span(start, start + length, label),
        st.integers(0, 15),
        st.integers(1, 8),
        st.sampled_from("ab"),
    ),
    min_size=1,
)


@given(SPANS, SPANS)
def test_overlaps_are_paired_in_the_best_way(reference, detected):
    fits = [
        [a.label == b.label and a.start < b.end and b.start < a.end for b in detected]
        for a in reference
    ]
    best = sum(fits[i][j] for i, j in zip(*linear_sum_assignment(fits, True), strict=True))
    got = overlap_scores([Recording(reference, detected, 30)])
    assert (got.hits, got.misses) == (best, len(reference) - best)


def test_false_alarms_count_against_all_the_time_heard():
    noisy = Recording([], [Span(5, 8, "dog"), Span(20, 21, "owl")], 600)
    quiet = Recording([], [], 1200)
    assert overlap_scores([noisy, quiet]).false_alarms_per_hour == 4
    assert segment_scores([noisy, quiet]).false_alarms == 4
    assert event_scores([quiet]).f1 == 0
