"""`demo`: the main job on made-up sounds, with nothing to download."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ossicle.data.toy import KINDS, toy_wav
from ossicle.errors import OutputError, require_extra
from ossicle.files import write
from ossicle.progress import Progress, silent
from ossicle.runtime.classifier import Prediction, load
from ossicle.scoring.results import Evaluation
from ossicle.training.run import Run
from ossicle.workflows.evaluate import evaluate
from ossicle.workflows.train import train

_CLIPS_A_CLASS = {"recordings": 20, "test": 10, "new": 1}
_README = "Made by `ossicle demo`. The sounds are synthetic, and this folder can be deleted.\n"


class Places(NamedTuple):
    recordings: Path
    test: Path
    new: Path
    model: Path


class Demo(msgspec.Struct, frozen=True):
    run: Run
    evaluation: Evaluation  # on clips made apart from the training ones
    predictions: tuple[Prediction, ...]


def demo(
    output: str | os.PathLike[str] = "ossicle-demo",
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Demo:
    """Make four classes of sound in `output`, train on them, evaluate, and predict new ones."""
    at = prepare(Path(output))
    run = train(
        at.recordings,
        at.model,
        resume=not overwrite,
        overwrite=overwrite,
        jobs=jobs,
        progress=progress,
    )
    model = load(at.model)
    predictions = tuple(model.predict(path) for path in sorted(at.new.glob("*.wav")))
    return Demo(run, evaluate(at.test, model, jobs=jobs, progress=progress), predictions)


def prepare(folder: Path) -> Places:
    """Write the sounds that are not there yet, into a folder that is new or the demo's own."""
    require_extra("train", "The demo")
    readme = folder / "README.txt"
    ours = readme.is_file() and readme.read_bytes() == _README.encode()
    if not ours and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder}: holds other things. Give the demo a new folder with -o.")
    write(readme, _README)
    for part, (name, count) in enumerate(_CLIPS_A_CLASS.items()):
        for number, kind in enumerate(KINDS):
            for index in range(count):
                path = folder / name / kind / f"{kind}_{index + 1:03}.wav"
                path = folder / name / f"{kind}.wav" if count == 1 else path
                if not path.exists():
                    write(path, toy_wav(kind, np.random.default_rng([part, number, index])))
    return Places(*(folder / name for name in Places._fields))
