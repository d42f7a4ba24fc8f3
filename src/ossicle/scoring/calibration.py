"""Fit the temperature and the rule for "unknown" to scores of clips that were not trained on."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ossicle.runtime import scores
from ossicle.runtime.graph import Logits
from ossicle.runtime.modelfile import Calibration, ModelInfo

Truth = NDArray[np.bool_]  # (clips, classes); a row with none is background

KEPT = 0.91  # of clips of the model's own classes should get a label
_TEMPERATURES = np.geomspace(0.2, 5, 65)
# The most familiarity that is asked for, as a share of the weakest class's: where clips are alike,
# a few must not be turned away for nothing. `detect` asks more, as a share of a typical clip's, of
# sound that does not stand out.
_DEMAND, _STEADY_DEMAND = 0.3, 0.8
_MOST_LENIENT = 2.0  # unless rivals are many
_BLANK_MARGIN = 0.2
_LONG_SPAN = 2.5  # windows
# With so many clips of the user's own background, of which at most this share may get a label:
_SITE_CLIPS, _SITE_PASSING = 12, 0.25
_SITE_KEPT, _SITE_LENIENT = 0.98, 1.6


def calibrate(
    logits: Logits, truth: Truth, info: ModelInfo, *, blanks: Logits | None = None
) -> ModelInfo:
    """`info` with a calibration. With no clips to fit to, it is a plain threshold of a half.

    `blanks` are the model's own logits for silence, hum and hiss.
    """
    info = replace(info, calibration=Calibration(thresholds=(0.5,)))
    own = truth.any(1)
    if not own.any():
        return info
    info = min(
        (_using(info, temperature=float(value)) for value in _TEMPERATURES),
        key=lambda tried: _loss(logits, truth, tried),
    )
    if info.multi_label or len(info.classes) == 1:
        columns = zip(scores.confidences(logits, info).T, truth.T, strict=True)
        return _using(info, thresholds=tuple(_best_threshold(*column) for column in columns))
    top = scores.probabilities(logits[own], info).max(1)
    info = _using(info, thresholds=(min(0.5, float(np.quantile(top, (1 - KEPT) / 2))),))
    if not info.background:
        return info
    return _with_offsets(logits, truth, info, logits[:0] if blanks is None else blanks)


def _using(info: ModelInfo, **values: object) -> ModelInfo:
    return replace(info, calibration=replace(info.calibration, **values))


def _with_offsets(logits: Logits, truth: Truth, info: ModelInfo, blanks: Logits) -> ModelInfo:
    """Settle how familiar a sound must be: the most that keeps enough of the classes' clips."""
    own = truth.any(1)
    # The rule also judges `detect`'s windows, which are less clear than a far longer clip.
    clearness = min(1, (_LONG_SPAN * info.window_steps / info.span_steps) ** 0.5)
    familiar = scores.familiarity(logits, info) * clearness
    typical = max(float(np.median(familiar[own])), 0)
    weakest = max(min(np.median(familiar[column]) for column in truth.T if column.any()), 0)
    lenient = _most_lenient(info, blanks)
    offsets = np.linspace(min(-_DEMAND * weakest, lenient), lenient, 100)
    rules = (_using(info, background_offset=x) for x in offsets.tolist())
    named = np.array([scores.accepted(logits, rule).any(1) for rule in rules])
    kept, steady = named[:, own].mean(1), _STEADY_DEMAND
    offset = float(offsets[kept >= KEPT].min(initial=lenient))
    if (~own).sum() >= _SITE_CLIPS:
        # The network has learnt what else there is to hear, so the rule need not guess as much.
        quiet = offsets[named[:, ~own].mean(1) <= _SITE_PASSING].max(initial=-np.inf)
        if quiet >= offset:
            wanted = offsets[kept >= _SITE_KEPT].min(initial=lenient)
            offset, steady = max(offset, min(wanted, quiet, _SITE_LENIENT)), _DEMAND
    return _using(info, background_offset=float(offset), steady_offset=-steady * typical)


def _most_lenient(info: ModelInfo, blanks: Logits) -> float:
    """An offset that lets in no blank, but for those that the user has taught as a class."""
    familiar, threshold = scores.familiarity(blanks, info), info.calibration.thresholds[0]
    needed = np.log(threshold / (1 - threshold)) - familiar[familiar < 0] - _BLANK_MARGIN
    return float(needed.min(initial=max(_MOST_LENIENT, np.log(len(info.classes)))))


def _loss(logits: Logits, truth: Truth, info: ModelInfo) -> float:
    """Cross-entropy, as if one clip more were wrong: no errors in 20 clips is not certainty."""
    said = scores.probabilities(logits, info).clip(1e-9, 1 - 1e-9)
    doubt = 1 / (len(logits) + 2)
    if info.multi_label or len(info.classes) == 1:
        target = np.where(truth, 1 - doubt, doubt)
        return float(-(target * np.log(said) + (1 - target) * np.log(1 - said)).mean())
    own = truth.any(1)
    right, top = (said * truth).sum(1)[own], said.max(1)[own]
    return float(-((1 - doubt) * np.log(right) + doubt * np.log(1 - top)).mean())


def _best_threshold(confidence: NDArray[np.float64], truth: Truth) -> float:
    """The one with the best F1, and among equals the one nearest a half."""
    tried = np.array(sorted(np.linspace(0.2, 0.9, 15), key=lambda value: abs(value - 0.5)))
    said = confidence >= tried[:, None]
    f1 = 2 * (said & truth).sum(1) / np.maximum(said.sum(1) + truth.sum(), 1)
    return float(tried[f1.argmax()])
