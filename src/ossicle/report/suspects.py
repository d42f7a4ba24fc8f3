"""The mistakes, in the order in which their labels deserve a second look."""

import math
from typing import NamedTuple

from ossicle.scoring.results import Evaluation, Outcome

_FLOOR = 1e-5  # to which scores are rounded
_DOUBTFUL_ODDS = 10


class Suspect(NamedTuple):
    """A clip on which the model and the label disagree."""

    outcome: Outcome
    said: str | None  # the class that the model heard and the label lacks
    missed: str | None  # the class that the label has and the model did not hear
    log_odds: float  # of the model's opinion against the label

    @property
    def doubtful(self) -> bool:
        """The model is so sure that the label may be what is wrong."""
        return self.log_odds >= math.log(_DOUBTFUL_ODDS)


def suspects(result: Evaluation) -> list[Suspect]:
    """Every mistake, the one whose label the model finds least likely first."""
    independent = result.multi_label or len(result.classes) == 1
    judge = _each_class_alone if independent else _one_of_all
    found = (
        judge(each, dict(zip(result.classes, each.scores, strict=True))) for each in result.outcomes
    )
    return sorted(filter(None, found), key=lambda suspect: -suspect.log_odds)


def _one_of_all(outcome: Outcome, scores: dict[str, float]) -> Suspect | None:
    if not outcome.truth:
        # Scores take for granted that there is a class, so they give no odds against background.
        return Suspect(outcome, outcome.top, None, scores[outcome.top]) if outcome.labels else None
    if outcome.top in outcome.truth:
        return None
    missed = max(outcome.truth, key=scores.__getitem__)
    return Suspect(outcome, outcome.top, missed, _log_odds(scores[outcome.top], scores[missed]))


def _each_class_alone(outcome: Outcome, scores: dict[str, float]) -> Suspect | None:
    wrong = [
        Suspect(outcome, name, None, _log_odds(score, 1 - score))
        if name in outcome.labels
        else Suspect(outcome, None, name, _log_odds(1 - score, score))
        for name, score in scores.items()
        if (name in outcome.labels) != (name in outcome.truth)
    ]
    return max(wrong, key=lambda suspect: suspect.log_odds, default=None)


def _log_odds(one: float, other: float) -> float:
    return math.log((one + _FLOOR) / (other + _FLOOR))
