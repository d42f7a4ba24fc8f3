"""Run a plan's jobs on workers, with one progress figure, keeping each result as it comes."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Executor, wait
from pathlib import Path

import msgspec
import numpy as np

from ossicle import parallel
from ossicle.config import Settings
from ossicle.data.cache import cache_folder, trim
from ossicle.errors import TrainingError, WorkerLostError, require_extra
from ossicle.files import unwritable, write
from ossicle.progress import Note, Progress, Step
from ossicle.training.job import Fitted, Job, run, steps_file, warm_up
from ossicle.workflows.parts import FINAL
from ossicle.workflows.plan import Plan
from ossicle.workflows.teach import teach

Results = tuple[list[Fitted], float]  # each job's, and the seconds during which any took steps
_ENOUGH_STEPS = 100  # to have learnt something


@contextlib.contextmanager
def trainer(
    settings: Settings, jobs: int | None, scheduler: str | None, progress: Progress
) -> Iterator[Callable[[Plan, int, Path], Results]]:
    """Yield `fit(plan, seed, scratch)`. Make the plan inside, while the workers load torch."""
    if settings.recipe.teacher:
        require_extra("teacher", "A teacher")
    cores = parallel.core_count(jobs)
    # A small network gains little from a second thread.
    workers = min(cores, 6, settings.recipe.folds + 1) if settings.recipe.parallel_folds else 1
    threads = 1 if scheduler else cores // workers

    def fit(plan: Plan, seed: int, scratch: Path) -> Results:
        try:
            work = plan.jobs(seed, teach(plan, executor, threads=threads, progress=progress))
            results = run_jobs(work, executor, threads=threads, scratch=scratch, progress=progress)
        except BrokenExecutor as error:
            raise WorkerLostError(
                "A training process was killed, most likely for lack of memory. Repeat the command "
                "with fewer --jobs to go on, or with --overwrite and a smaller recipe.batch."
            ) from error
        for job, fitted in zip(work, results[0], strict=True):
            _check_learning(job, fitted, progress)
        return results

    with parallel.cluster(scheduler) if scheduler else parallel.processes(workers) as executor:
        for _ in range(0 if scheduler else workers):
            executor.submit(warm_up)
        yield fit
    trim(cache_folder())


def _check_learning(job: Job, fitted: Fitted, progress: Progress) -> None:
    """A high rate can kill every hidden unit. In a fold that is a result; in a model, a fault."""
    chance = math.log(len(job.classes) + job.background)
    if job.steps < _ENOUGH_STEPS or not job.settings.network.hidden or job.multi_label:
        return
    if np.median([loss for _, loss in fitted.curve.loss[-5:]]) > 0.98 * chance:
        remedy = "learnt nothing: its loss stayed at chance. Lower recipe.rate"
        if job.name == FINAL:
            raise TrainingError(f"The network {remedy}. No model was saved.")
        progress(Note(f"The network of {job.name} {remedy}.", warning=True))


def run_jobs(
    jobs: Sequence[Job], executor: Executor, *, threads: int, scratch: Path, progress: Progress
) -> Results:
    """A job whose result is already in `scratch` is not run again."""
    saved = {job.name: scratch / f"{job.name}.result" for job in jobs}
    total, done, busy_s = sum(job.steps for job in jobs), 0, 0.0
    try:
        # Longest first, so that no core is left alone with it at the end.
        pending = {
            executor.submit(run, job, threads, scratch): job.name
            for job in sorted(jobs, key=lambda job: -job.steps)
            if not saved[job.name].exists()
        }
        while pending:
            started = time.perf_counter()
            for future in wait(pending, timeout=0.25, return_when=FIRST_EXCEPTION).done:
                write(saved[pending.pop(future)], msgspec.msgpack.encode(future.result()))
            before, done = done, sum(_size(steps_file(job.name, scratch)) for job in jobs)
            busy_s += (time.perf_counter() - started) * (done > before)
            progress(Step("Training", done, total))
    except OSError as error:
        raise unwritable(error.filename or scratch, error) from error
    return [msgspec.msgpack.decode(p.read_bytes(), type=Fitted) for p in saved.values()], busy_s


def _size(path: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
