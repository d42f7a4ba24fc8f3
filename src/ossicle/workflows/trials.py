"""One preset of a study, measured: for accuracy, for accuracy in noise, or for cost."""

import math
import timeit
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ossicle.data.layouts import read_dataset
from ossicle.errors import DataError
from ossicle.files import write
from ossicle.presets import load_settings
from ossicle.progress import Progress
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import ModelInfo
from ossicle.runtime.scores import clip_logits
from ossicle.scoring.results import Evaluation, Outcome, summarise
from ossicle.studies.results import Row
from ossicle.workflows.dispatch import trainer
from ossicle.workflows.noise import SNRS_DB, Noise, accuracy_in_noise
from ossicle.workflows.plan import Plan
from ossicle.workflows.train import crossval

_CLIP_S, _TIMINGS = 5, 10


class Trial(NamedTuple):
    row: Row  # with no figures yet
    settings: Mapping[str, object]
    folder: Path


class Bench(NamedTuple):
    """What all the trials of a study share."""

    data: Path
    seed: int
    overwrite: bool
    jobs: int | None
    scheduler: str | None
    progress: Progress

    def accuracy(self, trial: Trial) -> Row:
        run = crossval(
            self.data,
            trial.folder,
            preset=trial.row.preset,
            settings=trial.settings,
            seed=self.seed,
            resume=True,
            overwrite=self.overwrite,
            jobs=self.jobs,
            scheduler=self.scheduler,
            progress=self.progress,
        )
        epochs = run.settings.recipe.epochs
        return replace(
            _filled(trial.row, run, run.model),
            accuracy_curve=_mean_curve([curve.accuracy for curve in run.curves], epochs),
            loss_curve=_mean_curve([curve.loss for curve in run.curves], epochs),
            curve_unit="epoch" if epochs else "step",
            failures=run.failures,
        )

    def in_noise(self, trial: Trial, noise: Noise) -> list[Row]:
        """A row without noise, then one for each SNR. `crossval` would keep no fold's network."""
        settings = load_settings(trial.row.preset, {**trial.settings, "calibrate": False})
        dataset = read_dataset(self.data)
        noise.recordings(settings.frontend.sample_rate_hz)  # bad noise must fail before training
        with trainer(settings, self.jobs, self.scheduler, self.progress) as fit:
            plan = Plan(
                dataset,
                settings,
                background=None,
                keep_model=False,
                jobs=self.jobs,
                progress=self.progress,
            )
            if plan.settings.frontend.arrays or not plan.measured:
                raise DataError(
                    f"{self.data}: this study needs audio, in several recordings a class."
                )
            scratch = trial.folder.absolute() / plan.fingerprint(self.seed)[:16]
            write(scratch / "README", "Each fold's network, kept so that the study can resume.\n")
            fitted, _ = fit(plan, self.seed, scratch)
        outcomes: dict[float, list[Outcome]] = {snr_db: [] for snr_db in (math.inf, *SNRS_DB)}
        for part, fold in zip(plan.parts, fitted, strict=True):
            results = accuracy_in_noise(
                Graph(fold.graph, name=scratch),
                part.held_out,
                noise,
                snrs_db=list(outcomes),
                seed=self.seed,
                jobs=self.jobs,
                progress=self.progress,
            )
            for snr_db, result in results.items():
                outcomes[snr_db] += result.outcomes
        info, row = fitted[0].info, replace(trial.row, failures=plan.corpus.failures)
        return [
            replace(
                _filled(row, summarise(pooled, info, method=plan.method), info),
                value=None if snr_db == math.inf else snr_db,
            )
            for snr_db, pooled in outcomes.items()
        ]

    def cost(self, trial: Trial) -> Row:
        from ossicle.training.fit import untrained

        classes = len(read_dataset(self.data).classes)
        content, info = untrained(load_settings(trial.row.preset, trial.settings), classes)
        graph = Graph(content, name=Path(trial.row.preset))
        shape = info.frontend.frames(_CLIP_S), info.frontend.bands
        clip = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        times = timeit.repeat(lambda: clip_logits(graph, [clip]), number=1, repeat=_TIMINGS)
        return replace(
            trial.row,
            parameters=info.parameters,
            macs_per_second=info.macs_per_second,
            latency_ms=round(1000 * min(times), 3),
            method=f"one thread, from the log-mel of {_CLIP_S} s to the scores of {classes} "
            f"classes, as the best of {_TIMINGS} runs",
        )


def _filled(row: Row, result: Evaluation, info: ModelInfo) -> Row:
    return replace(
        row,
        accuracy=result.accuracy,
        interval=result.interval,
        clips=result.clips,
        method=result.method,
        parameters=info.parameters,
        macs_per_second=info.macs_per_second,
    )


def _mean_curve(
    folds: Sequence[Sequence[tuple[int, float]]], epochs: int
) -> tuple[tuple[float, float], ...]:
    """Point by point over folds, against epochs if the recipe counts in those."""
    points = [np.mean(same, axis=0).tolist() for same in zip(*filter(None, folds), strict=False)]
    return tuple((step * epochs / points[-1][0] if epochs else step, y) for step, y in points)
