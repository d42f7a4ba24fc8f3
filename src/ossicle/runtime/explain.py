"""Where in a clip a model found a class. Needs no gradient: the graph outputs the evidence."""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.config import Frontend
from ossicle.errors import AudioError, ModelError, SettingsError
from ossicle.runtime import scores
from ossicle.runtime.graph import Graph, Logits
from ossicle.runtime.modelfile import ModelInfo

View = Literal["evidence", "gradcam", "mask"]
LONGEST_S = 3600


class Explanation(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """A map over a clip's spectrogram.

    Its rows divide the mel bands evenly, lowest first, and column `i` is centred on
    `start_s + i * step_s`. In the view "evidence", `values.sum() + bias == logit`.
    """

    label: str
    score: float  # the class's probability, as `predict` gives it
    logit: float
    bias: float | None  # None in the other views
    values: NDArray[np.float32]  # (rows, columns)
    start_s: float
    step_s: float
    frames: Frames  # the log-mel that the model heard
    frontend: Frontend
    view: View = "evidence"
    feature_map: int | None = None  # the trunk's channel, in the view "mask"


def explain(
    graph: Graph, frames: Frames, label: str | None = None, *, start_s: float = 0
) -> Explanation:
    """The evidence for `label`, or for the top class."""
    info, logits = graph.info, scores.clip_logits(graph, [frames])
    index = class_index(info, logits, label)
    values = evidence(graph, frames, index)
    return Explanation(
        label=info.classes[index],
        score=float(scores.probabilities(logits, info)[index]),
        logit=float(logits[index]),
        bias=float(logits[index] - values.sum(dtype=np.float64)),
        values=values,
        start_s=start_s,
        step_s=info.step_s,
        frames=frames,
        frontend=info.frontend,
    )


def evidence(graph: Graph, frames: Frames, output: int) -> NDArray[np.float32]:
    """(rows, steps): each place's share of one of the logits that `scores.clip_logits` gives."""
    info = graph.info
    logits, shares, starts = [], [], []
    for windows in graph.scan([frames], steps=info.span_steps, hop=max(1, info.span_steps // 2)):
        if windows.evidence is None:
            raise ModelError(
                f"{graph.name}: a pyramid gives no exact evidence. Use the view gradcam."
            )
        logits.append(windows.logits)
        shares += list(windows.evidence[:, output].copy())
        starts += windows.starts.tolist()
    weights = _window_weights(np.concatenate(logits), output, info)
    rows, steps = shares[0].shape
    values = np.zeros((rows, starts[-1] + steps), np.float32)
    for start, share, weight in zip(starts, shares, weights, strict=True):
        values[:, start : start + steps] += weight * share
    return values


def has_evidence(graph: Graph, frames: Frames) -> bool:
    """False for a pyramid. Tried on the first of `frames`."""
    steps = graph.info.span_steps
    first = frames[: steps * graph.info.stride_frames]
    return next(graph.scan([first], steps=steps, hop=steps)).evidence is not None


def class_index(info: ModelInfo, logits: Logits, label: str | None) -> int:
    """The class of that name, in any letter case; with no name, the top one."""
    if label is None:
        return int(logits[: len(info.classes)].argmax())
    if label in info.classes:
        return info.classes.index(label)
    folded = [name.casefold() for name in info.classes]
    if label.casefold() not in folded:
        raise SettingsError(f"The model has no class {label!r}. `ossicle info` lists its classes.")
    return folded.index(label.casefold())


def gather(
    parts: Iterable[Frames], step_s: float, start_s: float, end_s: float | None, *, name: object
) -> Frames:
    """The frames from `start_s` to `end_s`. Reading stops there."""
    if not 0 <= start_s < (math.inf if end_s is None else end_s):
        raise SettingsError("The start must be 0 s or later, and before the end.")
    first, most = round(start_s / step_s), round(LONGEST_S / step_s) + 2
    stop = math.inf if end_s is None else end_s / step_s + 1.5
    kept, read = [], 0
    for part in parts:
        if read + len(part) > first:
            kept.append(part[max(0, first - read) : int(min(len(part), stop - read))])
        read += len(part)
        if min(read, stop) - first > most:
            raise AudioError(
                f"{name}: at most an hour can be explained at once. Give a start and an end."
            )
        if read + 1 > stop:
            break
    if not kept:
        raise AudioError(f"{name}: ends before {start_s:g} s. Give an earlier start.")
    return np.concatenate(kept)


def _window_weights(logits: Logits, output: int, info: ModelInfo) -> scores.Scores:
    """What each window counts for in `scores.clip_logits`."""
    if info.multi_label:
        return np.asarray(np.arange(len(logits)) == logits[:, output].argmax(), np.float64)
    weights = scores.span_weights(logits, info)
    return np.asarray(weights / weights.sum())
