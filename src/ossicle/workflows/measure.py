"""From the jobs' held-out scores to a calibration and to honest figures."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ossicle.runtime.graph import Logits
from ossicle.runtime.modelfile import ModelInfo
from ossicle.scoring.calibration import calibrate
from ossicle.scoring.results import Evaluation, Outcome, judge, summarise
from ossicle.training.job import Fitted
from ossicle.training.run import Fold
from ossicle.workflows.parts import FINAL
from ossicle.workflows.plan import Plan


def measure(
    plan: Plan, fitted: Sequence[Fitted]
) -> tuple[Evaluation, tuple[Fold, ...], float | None, ModelInfo]:
    """The figures in all, each fold's, the cost of rounding, and the last model's metadata.

    Clips are judged under a calibration fitted to other folds, never to themselves.
    """
    folds = [index for index, part in enumerate(plan.parts) if part.name != FINAL]
    tested = len(folds) < len(fitted) and bool(plan.parts[-1].held_out)
    reported = [len(fitted) - 1] if tested else folds if plan.measured else []

    def calibrated(index: int, others: list[int]) -> ModelInfo:
        info = fitted[index].info
        if not plan.settings.recipe.calibrate:
            return info
        others = [other for other in others if fitted[other].info.background == info.background]
        judges = (index, *others)  # no fold has judged its own held-out clips
        doubtful = {plan.parts[i].training[s.example] for i in judges for s in fitted[i].suspects}
        clips = [clip for other in others for clip in plan.parts[other].held_out]
        truth = np.array([[name in clip.labels for name in plan.classes] for clip in clips], bool)
        logits = _array([row for other in others for row in fitted[other].logits], info)
        # Calls that nobody marked would pass for false alarms, and drive the thresholds up.
        sure = np.array([clip not in doubtful for clip in clips], bool)
        truth, blanks = truth.reshape(-1, len(plan.classes)), fitted[index].blank_logits
        return calibrate(logits[sure], truth[sure], info, blanks=_array(blanks, info))

    outcomes: list[Outcome] = []
    exact: list[Outcome] = []
    figures = []
    for index in reported:
        part, info = plan.parts[index], calibrated(index, [i for i in folds if i != index])
        own = judge(part.held_out, _array(fitted[index].logits, info), info)
        exact += judge(part.held_out, _array(fitted[index].float_logits, info), info)
        outcomes += own
        each = summarise(own, info, method="")
        figures.append(
            Fold(
                name="test" if tested else part.name,
                accuracy=each.accuracy,
                interval=each.interval,
                macro_f1=each.macro_f1,
                clips=each.clips,
            )
        )
    info = calibrated(len(fitted) - 1, folds)
    evaluation = replace(
        summarise(outcomes, info, method=plan.method), failures=plan.corpus.failures
    )
    unrounded, cost = summarise(exact, info, method="").accuracy, None
    if unrounded is not None and evaluation.accuracy is not None:
        cost = unrounded - evaluation.accuracy
    return evaluation, tuple(figures), cost, info


def _array(rows: list[list[float]], info: ModelInfo) -> Logits:
    return np.array(rows, np.float32).reshape(-1, len(info.classes) + info.background)
