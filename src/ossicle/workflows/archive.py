"""Run a model over many files."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

import msgspec

from ossicle import parallel
from ossicle.audio.find import find_audio
from ossicle.errors import AudioError
from ossicle.runtime import scores
from ossicle.runtime.classifier import Classifier, Heard, Prediction


class Analysed(msgspec.Struct, frozen=True, kw_only=True):
    """What came of one file."""

    path: str
    error: str | None = None
    prediction: Prediction | None = None
    warnings: Sequence[str] = ()


def find_inputs(paths: Sequence[Path]) -> list[Path]:
    found = (find_audio(path) or [path] if path.is_dir() else [path] for path in paths)
    return list(dict.fromkeys(file for files in found for file in files))


def predict_files(
    files: Sequence[Path],
    model: Classifier,
    *,
    threshold: float | None,
    channel: int | None,
    jobs: int | None,
) -> Iterator[Analysed]:
    scores.thresholds(model.info, threshold)

    def work(path: Path) -> Analysed:
        heard, name = Heard(), os.fspath(path)
        try:
            frames = model.frames(path, channel=channel, progress=heard.note, heard=heard)
            prediction = model.classify(frames, path=name, threshold=threshold)
        except AudioError as error:
            return Analysed(path=name, error=str(error))
        return Analysed(path=name, prediction=prediction, warnings=heard.warnings)

    waiting: deque[Future[Analysed]] = deque()
    with parallel.threads(jobs) as pool:
        for file in files:
            waiting.append(pool.submit(work, file))
            if len(waiting) > 256:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
