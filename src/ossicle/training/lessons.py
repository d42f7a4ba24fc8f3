"""`--preset best`: a large encoder hears altered copies of each clip, for the network to imitate.

What it makes of a clip depends on that clip alone, so all folds share it. All that is fitted to
several clips, the head and the principal components, is fitted for each job on its own.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import scipy.signal
import scipy.special
import soxr
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from ossicle.audio import synth
from ossicle.audio.blocks import Samples
from ossicle.audio.frontend import spectrogram
from ossicle.audio.spans import read_spans
from ossicle.config import Settings
from ossicle.data.features import cached
from ossicle.training.job import Example, Job, Lesson
from ossicle.training.teacher import Teacher

_RATE_HZ = Teacher.rate_hz
_LONGEST_S = 60
_COMPONENTS = 96
_SHARPNESS = 8  # turns the head's regression on 0 and 1 into logits
_TRUST = 0.4  # in the teacher's verdict on a copy, against the clip's own label

_teacher = functools.lru_cache(1)(Teacher)


def make_lessons(
    path: Path,
    key: str,
    spans: Sequence[tuple[float, float]],
    *,
    settings: Settings,
    copies: int,
    threads: int,
    folder: Path,
) -> list[Lesson]:
    """A lesson for each span, in seconds, of one file. `key` identifies the file's audio."""
    torch.set_num_threads(threads)
    recipe, frontend = settings.recipe, settings.frontend
    bounded = [(start, min(end, start + _LONGEST_S)) for start, end in spans]
    clips = functools.cache(lambda: dict(read_spans(path, bounded, _RATE_HZ)))

    def lesson(index: int) -> Lesson:
        window_s = recipe.detect_s
        name = msgspec.json.encode([key, spans[index], frontend, window_s, recipe.teacher, copies])

        @functools.cache
        def altered() -> NDArray[np.float32]:
            rng, clip = np.random.default_rng(list(name)), clips()[index]
            length = min(round(window_s * _RATE_HZ), round(1.15 * len(clip)))
            return np.stack([_alter(rng, clip, length) for _ in range(copies)])

        def embed(_: object) -> list[NDArray[np.float32]]:
            frames = _teacher(recipe.teacher)(altered())
            return [torch.cat([frames.mean(1), frames.std(1)], 1).numpy()]

        heard = cached(b"teacher" + name, embed, folder)
        seen = cached(
            name, lambda _: (spectrogram(x, _RATE_HZ, frontend) for x in altered()), folder
        )
        return Lesson(seen.stretch, heard.stretch)

    return [lesson(index) for index in range(len(spans))]


def taught_examples(job: Job) -> list[Example]:
    """The altered copies of the job's clips, each with the teacher's verdict and embedding."""
    copies, rows = [], []
    for example in job.examples:
        if lesson := example.lesson:
            frames = lesson.copies.frames // lesson.embeddings.frames
            starts = range(0, lesson.copies.frames, frames)
            copies += [Example(lesson.copies.part(s, s + frames), example.targets) for s in starts]
            rows.append(lesson.embeddings.read().copy())
    if not copies:
        return []
    x = np.concatenate(rows)
    x = (x - x.mean(0)) / (x.std(0) + 1e-3)
    labels = np.array([[k in c.targets for k in range(len(job.classes))] for c in copies], float)
    if not job.multi_label:
        verdicts = Ridge(alpha=len(x)).fit(x, labels).predict(x).reshape(labels.shape)
        labels += _TRUST * (scipy.special.softmax(_SHARPNESS * verdicts, axis=1) - labels)
    components = PCA(min(_COMPONENTS, *x.shape), svd_solver="randomized", random_state=0)
    reduced = components.fit_transform(x)
    reduced /= np.sqrt(reduced.std(0) + 1e-6)  # half whitened: the small components matter too
    taught = np.hstack([labels, np.zeros((len(x), int(job.background))), reduced / reduced.std()])
    pairs = zip(copies, taught.tolist(), strict=True)
    return [msgspec.structs.replace(copy, taught=tuple(row)) for copy, row in pairs]


def _alter(rng: np.random.Generator, clip: Samples, length: int) -> Samples:
    """A loud part of the clip at another speed, perhaps in a room, perhaps over noise."""
    speed = 1.2 ** rng.uniform(-1, 1)
    needed = round(length * speed)
    weights = (np.abs(clip) + 1e-9).cumsum(dtype=np.float64)
    anchor = int(weights.searchsorted(rng.uniform(0, weights[-1])))
    start = max(min(anchor - round(needed * rng.uniform(0.1, 0.9)), len(clip) - needed), 0)
    x = soxr.resample(clip[start : start + needed], _RATE_HZ * speed, _RATE_HZ)[:length]
    before = rng.integers(length - len(x) + 1)
    x = np.pad(x, (before, length - len(x) - before))
    if rng.random() < 0.3:
        tail = np.exp(-np.linspace(0, 7, round(rng.uniform(0.1, 0.6) * _RATE_HZ)))
        tail *= rng.normal(size=len(tail))
        x = x + scipy.signal.fftconvolve(x, tail / np.linalg.norm(tail))[:length] * rng.random()
    if rng.random() < 0.3:
        noise = synth.noise(rng, length, _RATE_HZ)
        x = x + noise * x.std() / (noise.std() + 1e-9) * 10 ** (-rng.uniform(10, 35) / 20)
    return np.asarray(x, np.float32)
