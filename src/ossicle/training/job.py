"""One training run, as plain data that can be sent to another process. Needs no torch."""

import math
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from ossicle.config import Settings
from ossicle.data.features import Stretch
from ossicle.runtime.modelfile import ModelInfo

STARTER = Path(__file__).parents[1] / "assets" / "starter.safetensors"
# A cluster's worker may have several threads, but torch has one random generator for a process.
_ONE_AT_A_TIME = threading.Lock()


class Lesson(msgspec.Struct, frozen=True):
    """Altered copies of one clip, end to end, and a row of the teacher's embedding for each."""

    copies: Stretch
    embeddings: Stretch


class Example(msgspec.Struct, frozen=True):
    """A clip's features and its classes; it is background if it has none."""

    stretch: Stretch
    targets: tuple[int, ...]
    focus: tuple[int, int] | None = None  # the marked frames, where the rest is only their context
    presumed: bool = False  # background only because nobody marked it
    lesson: Lesson | None = None
    taught: tuple[float, ...] = ()  # for an altered copy: soft targets, then an embedding


class Generated(msgspec.Struct, frozen=True):
    """Generated clips, end to end and all equally loud."""

    noise: Stretch
    sounds: Stretch


class Job(msgspec.Struct, frozen=True, kw_only=True):
    name: str  # also names its files in `scratch`
    settings: Settings  # with nothing left to follow the data
    classes: tuple[str, ...]
    multi_label: bool
    examples: tuple[Example, ...]
    held_out: tuple[Example, ...]  # scored, and never learnt from
    generated: Generated | None
    seed: int

    @property
    def background(self) -> bool:
        """Whether the network has an output for background."""
        return self.generated is not None or any(not example.targets for example in self.examples)

    @property
    def steps(self) -> int:
        recipe = self.settings.recipe
        if recipe.epochs:
            return recipe.epochs * math.ceil(len(self.examples) / recipe.batch)
        clips = self.count_clips(self.examples)
        return recipe.steps or max(1, round(recipe.effort * math.sqrt(min(max(clips, 64), 50_000))))

    def count_clips(self, examples: Iterable[Example]) -> float:
        """Without background."""
        step_s = self.settings.frontend.step_s
        return count_clips(each.stretch.frames * step_s for each in examples if each.targets)


def count_clips(lengths_s: Iterable[float]) -> float:
    """A long recording counts as a clip for every ten seconds."""
    return sum(max(1, seconds / 10) for seconds in lengths_s)


def by_class(examples: Iterable[Example]) -> list[list[Example]]:
    """Those of each class that has any."""
    members: dict[int, list[Example]] = {}
    for example in examples:
        for target in example.targets:
            members.setdefault(target, []).append(example)
    return list(members.values())


class Curve(msgspec.Struct, frozen=True):
    """(step, value) pairs. They are only shown: nothing is chosen by them."""

    name: str
    loss: list[tuple[int, float]]
    accuracy: list[tuple[int, float]]  # on held-out clips


class Suspect(msgspec.Struct, frozen=True):
    """Unmarked time that resembles a class, and so was not learnt as background."""

    example: int  # its place in the job's examples
    target: int
    score: float


class Fitted(msgspec.Struct, frozen=True, kw_only=True):
    graph: bytes  # ONNX, not yet calibrated
    info: ModelInfo
    weights: bytes  # safetensors
    logits: list[list[float]]  # the graph's, for each held-out clip
    float_logits: list[list[float]]  # the same before the weights were rounded
    blank_logits: list[list[float]]  # for silence, hum and hiss
    suspects: list[Suspect]
    curve: Curve
    step_seconds: float


def run(job: Job, threads: int, scratch: Path) -> Fitted:
    """Train, export and score. `scratch` holds the job's checkpoint and its count of steps."""
    from ossicle.training.fit import fit

    with _ONE_AT_A_TIME:
        return fit(job, threads, scratch)


def prepare_lessons(*arguments: Any, **options: Any) -> list[Lesson]:
    """`lessons.make_lessons`, for a caller that does not import torch itself."""
    from ossicle.training.lessons import make_lessons

    return make_lessons(*arguments, **options)


def warm_up() -> None:
    """Import torch in a worker while its parent is still reading audio."""
    import ossicle.training.fit  # noqa: F401


def steps_file(name: str, scratch: Path) -> Path:
    """Its size in bytes is the number of steps done, which any process can read at any time."""
    return scratch / f"{name}.steps"
