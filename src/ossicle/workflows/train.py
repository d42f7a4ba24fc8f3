"""`train` and `crossval`: the same work, except that only `train` keeps a model."""

import contextlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from ossicle.config import Settings
from ossicle.data.cache import scratch_folder
from ossicle.data.groups import name_digest
from ossicle.data.layouts import read_dataset
from ossicle.errors import ModelError, SettingsError, TrainingError, WorkerLostError, require_extra
from ossicle.files import to_json
from ossicle.presets import load_settings
from ossicle.progress import Note, Progress, silent
from ossicle.runtime import runfolder
from ossicle.runtime.modelfile import FORMAT_VERSION, MODEL_NAME
from ossicle.runtime.runfolder import Record, RunFolder
from ossicle.training.job import Fitted
from ossicle.training.run import Run
from ossicle.workflows.dispatch import trainer
from ossicle.workflows.measure import measure
from ossicle.workflows.plan import Plan
from ossicle.workflows.review import Row, review_rows, review_table

PathLike = str | os.PathLike[str]


class Options(TypedDict, total=False):
    preset: str
    settings: Mapping[str, object]  # overrides, such as {"recipe.steps": 500}
    seed: int
    background: PathLike | None  # recordings of the site, without the classes
    teacher: str | None  # a hub name or a folder
    resume: bool
    overwrite: bool
    jobs: int | None  # at most so many cores
    scheduler: str | None  # a Dask scheduler's address
    progress: Progress


def train(data: PathLike, output: PathLike, **options: Unpack[Options]) -> Run:
    """Train on all of `data` that is not marked as test, and save a run folder at `output`.

    The accuracy comes from the test clips, or else from folds, each with a network of its own.
    """
    return _run(Path(data), Path(output), keep_model=True, **options)


def crossval(data: PathLike, output: PathLike | None = None, **options: Unpack[Options]) -> Run:
    """Measure a recipe on the folds of `data`, or on its test clips. `output` gets the report."""
    return _run(Path(data), None if output is None else Path(output), keep_model=False, **options)


def _run(
    data: Path,
    output: Path | None,
    *,
    keep_model: bool,
    preset: str = "default",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    background: PathLike | None = None,
    teacher: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Run:
    started = time.perf_counter()
    require_extra("train", "Training")
    chosen = load_settings(
        preset, {**(settings or {}), **({"teacher": teacher} if teacher else {})}
    )
    check_seed(seed)
    dataset = read_dataset(data)
    with contextlib.ExitStack() as stack:
        place = output or stack.enter_context(scratch_folder())
        folder = RunFolder(place, data=data if output else None, resume=resume, overwrite=overwrite)
        fit = stack.enter_context(trainer(chosen, jobs, scheduler, progress))
        plan = Plan(
            dataset,
            chosen,
            background=None if background is None else Path(background),
            keep_model=keep_model,
            jobs=jobs,
            progress=progress,
        )
        fingerprint = plan.fingerprint(seed)
        settled = replace(plan.settings, frontend=plan.frontends[-1])
        progress(Note(_hearing(settled)))
        if not folder.begin(fingerprint):
            return msgspec.convert(json.loads((place / runfolder.METRICS).read_bytes()), Run)
        try:
            fitted, step_seconds = fit(plan, seed, folder.scratch)
        except WorkerLostError:
            raise
        except TrainingError, SettingsError, ModelError:
            folder.discard()  # going on from here would only fail again
            raise
        except KeyboardInterrupt:
            if output:
                progress(Note("Stopped. To go on from here, repeat the command."))
            raise
        evaluation, folds, rounding_cost, info = measure(plan, fitted)
        run = Run(
            **evaluation.fields(),
            folds=folds,
            rounding_cost=rounding_cost,
            model=info,
            output=None if output is None else str(output),
            preset=preset,
            seed=seed,
            settings=settled,
            recordings=plan.recordings(),
            curves=tuple(each.curve for each in fitted),
            seconds=time.perf_counter() - started,
            step_seconds=step_seconds,
        )
        if output:
            review = (
                review_rows(fitted[-1].suspects, plan.learn, plan.classes) if keep_model else []
            )
            _save(folder, run, plan, fitted, review, keep_model, fingerprint)
            progress(Note(f"Report: {output / runfolder.REPORT}"))
            if count := len(review):
                text = f"Unmarked time resembles a class in {count:,} places, and was left out"
                progress(Note(f"{text}. Listen to them: {output / runfolder.REVIEW}"))
    return run


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise SettingsError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")


def _hearing(settings: Settings) -> str:
    frontend, span = settings.frontend, f"{settings.recipe.span_s:g} s at a time"
    if frontend.arrays:
        return (
            f"Input: {frontend.bands} bands, a frame every {frontend.step_s * 1000:g} ms "
            f"(frontend.array_step_s), {span}"
        )
    return f"Hears: {frontend.low_hz:,.0f} to {frontend.top_hz:,.0f} Hz, {span}"


def _save(
    folder: RunFolder,
    run: Run,
    plan: Plan,
    fitted: list[Fitted],
    review: list[Row],
    keep: bool,
    fingerprint: str,
) -> None:
    import onnx

    from ossicle.training.onnxfile import stamp
    from ossicle.workflows.report import run_report

    final = fitted[-1] if keep else None
    report = run_report(run, plan.corpus, [part.held_out for part in plan.parts], fitted)
    files = {runfolder.METRICS: to_json(run), runfolder.REPORT: report}
    if final:
        files[MODEL_NAME] = stamp(onnx.load_from_string(final.graph), run.model)
        files[runfolder.WEIGHTS] = final.weights
    if review:
        files[runfolder.REVIEW] = review_table(review)
    learnt = plan.learn if final else ()
    record = Record(
        ossicle_format=FORMAT_VERSION,
        fingerprint=fingerprint,
        preset=run.preset,
        seed=run.seed,
        settings=run.settings,
        files=(*files, runfolder.RECORD),
        trained_on=tuple(sorted({x for clip in learnt for x in plan.corpus.known_by(clip)})),
        trained_names=tuple(sorted({name_digest(clip.path.stem) for clip in learnt})),
    )
    folder.finish(files, record)
