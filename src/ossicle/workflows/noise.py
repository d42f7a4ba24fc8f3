"""Accuracy in noise: held-out clips, mixed as waveforms with recordings of a background."""

import math
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from ossicle import parallel
from ossicle.audio.blocks import Block, Samples
from ossicle.audio.find import recordings_at
from ossicle.audio.frontend import log_mel
from ossicle.audio.spans import read_spans
from ossicle.data.dataset import Clip
from ossicle.data.marks import widened
from ossicle.errors import DataError, SettingsError
from ossicle.progress import Progress, Step, silent
from ossicle.runtime.graph import Graph, Logits
from ossicle.runtime.scores import clip_logits
from ossicle.scoring.results import Evaluation, judge, summarise

SNRS_DB = (20, 15, 10, 5, 0, -5)
_BLOCK_S, _GATE_DB = 0.1, 30
_MOST_SAMPLES = 32_000_000  # of noise in memory, shared equally among its files


class NoiseLevel(msgspec.Struct, frozen=True):
    """An evaluation at one signal-to-noise ratio, in short."""

    snr_db: float
    accuracy: float | None
    interval: tuple[float, float] | None
    labelled: int  # clips that got a label, and not "unknown"


class NoisyEvaluation(Evaluation, frozen=True, kw_only=True):
    """An `Evaluation` of the clean clips, and their figures in noise."""

    noise: tuple[NoiseLevel, ...]

    @classmethod
    def of(cls, clean: Evaluation, noisy: dict[float, Evaluation]) -> NoisyEvaluation:
        levels = (NoiseLevel(db, e.accuracy, e.interval, e.labelled) for db, e in noisy.items())
        return cls(**clean.fields(), noise=tuple(levels))


class Noise:
    """A file or a folder of noise. Keep one to decode it only once for several models."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = recordings_at(path)
        self._read: dict[int, list[Samples]] = {}

    def recordings(self, rate_hz: int) -> list[Samples]:
        """Each file without its digital silence, which no gain would turn into noise."""
        if rate_hz not in self._read:
            span = (0.0, _MOST_SAMPLES / rate_hz / len(self._files))
            whole = (x for file in self._files for _, x in read_spans(file, [span], rate_hz))
            self._read[rate_hz] = [kept for x in whole if len(kept := x[x != 0])]
        if not self._read[rate_hz]:
            raise DataError(f"{self.path}: is silent. Give recordings of noise.")
        return self._read[rate_hz]


def active_power(samples: Samples, rate_hz: int) -> float:
    """The mean power of the tenths of a second that lie within 30 dB of the loudest one.

    The silence around a single bark therefore does not make the bark count as quiet.
    """
    blocks = np.array_split(samples, max(1, round(len(samples) / rate_hz / _BLOCK_S)))
    powers = np.array([block @ block / max(len(block), 1) for block in blocks], np.float64)
    return float(powers[powers >= powers.max() * 10 ** (-_GATE_DB / 10)].mean())


def mixtures(
    samples: Samples, noise: Samples, snrs_db: Sequence[float], rate_hz: int
) -> Iterator[Samples]:
    """`samples`, at its own level, with `noise` of the same length at each SNR."""
    equal = math.sqrt(active_power(samples, rate_hz) / max(active_power(noise, rate_hz), 1e-30))
    return (samples + noise * (equal * 10 ** (-snr_db / 20)) for snr_db in snrs_db)


def accuracy_in_noise(
    graph: Graph,
    clips: Sequence[Clip],
    noise: Noise,
    *,
    snrs_db: Sequence[float] = SNRS_DB,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> dict[float, Evaluation]:
    """The labelled `clips` at each SNR. To pool folds, `summarise` their `outcomes`.

    A clip's stretch of noise depends only on its name and the seed, so it is the same at every
    SNR and for every model. An SNR of `math.inf` is the clean clip.
    """
    info, rate_hz = graph.info, graph.info.frontend.sample_rate_hz
    if info.frontend.arrays:
        raise SettingsError("Noise is mixed into audio, and this model is for .npy log-mels.")
    recordings = noise.recordings(rate_hz)
    by_file: dict[Path, list[Clip]] = {}
    for clip in clips:
        if clip.labels:
            by_file.setdefault(clip.path, []).append(clip)

    def score(path: Path) -> list[tuple[Clip, list[Logits]]]:
        own, rows = by_file[path], []
        wide = [widened(clip, info.span_steps * info.step_s) for clip in own]
        spans = [(c.start_s or 0, math.inf if c.end_s is None else c.end_s) for c in wide]
        for index, samples in read_spans(path, spans, rate_hz):
            name = ascii((path.parts[-2:], spans[index]))
            random = np.random.default_rng([seed, zlib.crc32(name.encode())])
            source = recordings[random.integers(len(recordings))]
            start = random.integers(max(1, len(source) - len(samples)))
            stretch = np.resize(source[start : start + len(samples)], len(samples))
            logits = [
                clip_logits(graph, log_mel([Block(mixed, rate_hz)], info.frontend))
                for mixed in mixtures(samples, stretch, snrs_db, rate_hz)
            ]
            rows.append((own[index], logits))
        return rows

    scored: list[tuple[Clip, list[Logits]]] = []
    with parallel.threads(jobs) as pool:
        for done, rows in enumerate(pool.map(score, by_file), start=1):
            scored += rows
            progress(Step("Scoring in noise", done, len(by_file)))
    heard = [clip for clip, _ in scored]
    table = np.array([logits for _, logits in scored])
    return {
        snr_db: summarise(
            judge(heard, table[:, index], info) if heard else [],
            info,
            method=f"with noise at an SNR of {snr_db:g} dB",
        )
        for index, snr_db in enumerate(snrs_db)
    }
