"""The result of `train` and of `crossval`."""

import msgspec

from ossicle.config import Settings
from ossicle.runtime.modelfile import ModelInfo
from ossicle.scoring.results import Evaluation
from ossicle.training.job import Curve


class Fold(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    accuracy: float | None
    interval: tuple[float, float] | None
    macro_f1: float | None
    clips: int


class Run(Evaluation, frozen=True, kw_only=True):
    """An `Evaluation` over all the held-out clips, and how it came about."""

    folds: tuple[Fold, ...]
    rounding_cost: float | None  # accuracy with float32 weights, less that with the stored ones
    model: ModelInfo
    output: str | None  # the run folder
    preset: str
    seed: int
    settings: Settings
    recordings: dict[str, int]  # how many each class has
    curves: tuple[Curve, ...]
    seconds: float
    step_seconds: float  # the part of `seconds` in which networks were being trained
