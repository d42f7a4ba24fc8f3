"""From logits to probabilities, and to a label or "unknown". The last axis runs over outputs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.errors import SettingsError
from ossicle.runtime.graph import Graph, Logits
from ossicle.runtime.modelfile import ModelInfo

Scores = NDArray[np.float64]


def sigmoid(x: NDArray[np.floating]) -> Scores:
    return np.asarray(np.exp(-np.logaddexp(0, -x.astype(np.float64))))


def probabilities(logits: Logits, info: ModelInfo) -> Scores:
    """Each class's calibrated probability, given that the sound is one of the classes.

    A multi-label model, or one with a single class, has no such condition.
    """
    scaled = logits[..., : len(info.classes)].astype(np.float64) / info.calibration.temperature
    if info.multi_label:
        return sigmoid(scaled)
    if len(info.classes) == 1:
        return sigmoid(familiarity(logits, info) / info.calibration.temperature)[..., None]
    odds = np.exp(scaled - scaled.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def familiarity(logits: Logits, info: ModelInfo) -> Scores:
    """The network's own log odds of its top class against background and the rival classes.

    A foreign sound is often a little like several classes, and not much like background.
    """
    ranked = np.sort(logits[..., : len(info.classes)].astype(np.float64))
    if not info.background:
        return ranked[..., -1]
    rivals = -np.inf if info.multi_label else np.logaddexp.reduce(ranked[..., :-1], -1)
    return np.asarray(ranked[..., -1] - np.logaddexp(logits[..., -1], rivals))


def confidences(logits: Logits, info: ModelInfo) -> Scores:
    """What a threshold is compared with: probability × the chance that the sound is familiar."""
    scores = probabilities(logits, info)
    if not info.background or len(info.classes) == 1:
        return scores
    known = sigmoid(familiarity(logits, info) + info.calibration.background_offset)
    return scores * known[..., None]


def thresholds(info: ModelInfo, threshold: float | None) -> Scores:
    """Each class's threshold: the model's own, unless one is given."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise SettingsError(f"A threshold is a probability from 0 to 1, not {threshold}.")
    chosen = info.calibration.thresholds if threshold is None else threshold
    return np.ones(len(info.classes)) * chosen


def accepted(logits: Logits, info: ModelInfo, threshold: float | None = None) -> NDArray[np.bool_]:
    """Which classes are named: none for "unknown", and at most one unless multi-label."""
    scores = confidences(logits, info)
    passed = scores >= thresholds(info, threshold)
    if not info.multi_label:
        passed &= np.arange(len(info.classes)) == scores.argmax(-1)[..., None]
    return passed


def span_weights(logits: Logits, info: ModelInfo) -> Scores:
    """What each span of a long clip counts for."""
    if not info.background:
        return np.ones(len(logits))
    return sigmoid(familiarity(logits, info)) ** 2 + 1e-12


def clip_logits(graph: Graph, frames: Iterable[Frames]) -> Logits:
    """One verdict on a clip of any length.

    Up to the model's span, the network pools it whole. Beyond, spans that overlap by half are
    averaged, each by how familiar it sounds, so that a long quiet does not outvote one call.
    """
    info = graph.info
    total: Scores = np.zeros(len(info.classes) + info.background)
    peak, weight = total - np.inf, 0.0
    for windows in graph.scan(frames, steps=info.span_steps, hop=max(1, info.span_steps // 2)):
        weights = span_weights(windows.logits, info)
        total, weight = total + weights @ windows.logits, weight + weights.sum()
        peak = np.maximum(peak, windows.logits.max(0))
    return (peak if info.multi_label else total / weight).astype(np.float32)
