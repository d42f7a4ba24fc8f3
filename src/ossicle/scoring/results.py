"""What a model made of clips that it did not learn from, one by one and in all."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from ossicle.data.dataset import Clip
from ossicle.runtime import scores
from ossicle.runtime.graph import Logits
from ossicle.runtime.modelfile import ModelInfo
from ossicle.scoring import metrics
from ossicle.scoring.events import EventScores
from ossicle.scoring.metrics import ClassScore, Estimate


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """One clip's result."""

    path: str
    start_s: float | None
    end_s: float | None
    group: str
    tags: tuple[tuple[str, str], ...]
    truth: tuple[str, ...]  # none for background
    top: str
    labels: tuple[str, ...]  # none for "unknown"
    scores: tuple[float, ...]  # in the order of the classes


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    """Figures are None where they cannot be measured. Shares run from 0 to 1."""

    accuracy: float | None = None  # of the top class, whether or not it was named
    interval: tuple[float, float] | None = None  # 95%, allowing for clips that share a recording
    macro_f1: float | None = None
    clips: int = 0
    method: str  # how it was measured, in words
    classes: tuple[str, ...]
    multi_label: bool = False
    labelled: int = 0  # clips that got a label, and not "unknown"
    labelled_accuracy: float | None = None
    background_clips: int = 0  # not among `clips`
    false_alarms: int = 0  # background clips that got a label
    false_alarms_per_hour: float | None = None  # in long recordings; clips that touch count once
    calibration_error: float | None = None
    mean_average_precision: float | None = None  # if multi-label
    per_class: dict[str, ClassScore] = {}
    confusion: tuple[tuple[int, ...], ...] = ()  # a row for each true class, unless multi-label
    by_tag: dict[str, dict[str, Estimate]] = {}  # such as by_tag["device"]["a"]
    events: dict[str, EventScores] = {}  # `detect` on annotated recordings, by way of matching
    left_out: int = 0  # clips that the model had learnt from
    failures: tuple[str, ...] = ()  # one line for each file that could not be read
    outcomes: tuple[Outcome, ...] = ()

    @property
    def from_marks(self) -> bool:
        """Whether calls that nobody marked may be among the false alarms."""
        return any(each.truth and each.end_s for each in self.outcomes)

    def fields(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


def judge(clips: Sequence[Clip], logits: Logits, info: ModelInfo) -> list[Outcome]:
    """Each clip's outcome, from its (clips, outputs) logits."""
    rows = zip(
        clips, scores.probabilities(logits, info), scores.accepted(logits, info), strict=True
    )
    return [
        Outcome(
            path=str(clip.path),
            start_s=clip.start_s,
            end_s=clip.end_s,
            group=clip.group or str(clip.path),
            tags=clip.tags,
            truth=clip.labels,
            top=info.classes[row.argmax()],
            labels=tuple(info.classes[index] for index in np.flatnonzero(named)),
            scores=tuple(row.round(5).tolist()),
        )
        for clip, row, named in rows
    ]


def summarise(outcomes: Sequence[Outcome], info: ModelInfo, *, method: str) -> Evaluation:
    """With one class there is no other to confuse it with, so accuracy is recall."""
    classes = info.classes
    own = [outcome for outcome in outcomes if outcome.truth]
    quiet = [outcome for outcome in outcomes if not outcome.truth]
    timed = [outcome for outcome in quiet if outcome.end_s]
    hours = sum((outcome.end_s or 0) - (outcome.start_s or 0) for outcome in timed) / 3600
    alarms = [outcome for outcome in timed if outcome.labels]
    ends = {(each.path, each.end_s, each.labels) for each in alarms}
    bouts = sum((each.path, each.start_s, each.labels) not in ends for each in alarms)
    base = Evaluation(
        method=method,
        classes=classes,
        multi_label=info.multi_label,
        background_clips=len(quiet),
        false_alarms=sum(bool(each.labels) for each in quiet),
        false_alarms_per_hour=bouts / hours if hours else None,
        outcomes=tuple(outcomes),
    )
    if not own:
        return base
    named = np.array([bool(outcome.labels) for outcome in own])
    right = named if len(classes) == 1 else np.array([each.top in each.truth for each in own])
    groups = np.array([outcome.group for outcome in own])
    confusion, precision = np.zeros((0, 0), int), None
    if info.multi_label or len(classes) == 1:
        truth = np.array([[name in each.truth for name in classes] for each in outcomes])
        said = np.array([[name in each.labels for name in classes] for each in outcomes])
        per_class = metrics.multilabel_scores(truth, said)
        precision = metrics.mean_average_precision(truth, [each.scores for each in outcomes])
    else:
        place = {name: index for index, name in enumerate(classes)}
        actual = [place[each.top if each.top in each.truth else each.truth[0]] for each in own]
        confusion = metrics.confusion_matrix(actual, [place[each.top] for each in own], len(place))
        per_class = metrics.class_scores(confusion)
    by_tag: dict[str, dict[str, Estimate]] = {}
    for tag in sorted({tag for outcome in own for tag in outcome.tags}):
        tagged = np.array([tag in outcome.tags for outcome in own])
        by_tag.setdefault(tag[0], {})[tag[1]] = metrics.accuracy(right[tagged], groups[tagged])
    estimate = metrics.accuracy(right, groups)
    return msgspec.structs.replace(
        base,
        accuracy=estimate.value,
        interval=(estimate.low, estimate.high),
        macro_f1=metrics.macro_f1(per_class),
        clips=len(own),
        labelled=int(named.sum()),
        labelled_accuracy=float(right[named].mean()) if named.any() else None,
        calibration_error=metrics.calibration_error([max(each.scores) for each in own], right),
        mean_average_precision=precision,
        per_class=dict(zip(classes, per_class, strict=True)),
        confusion=tuple(map(tuple, confusion.tolist())),
        by_tag=by_tag,
    )
