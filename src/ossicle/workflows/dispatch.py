"""Run training jobs on an executor, with one progress figure, keeping each result as it comes."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Executor, wait
from pathlib import Path

import msgspec

from ossicle.errors import TrainingError
from ossicle.files import unwritable, write
from ossicle.progress import Progress, Step
from ossicle.training.job import Fitted, Job, run, steps_file


def run_jobs(
    jobs: Sequence[Job], executor: Executor, *, threads: int, scratch: Path, progress: Progress
) -> tuple[list[Fitted], float]:
    """The jobs' results, and the seconds during which any was taking steps.

    A job whose result is already in `scratch` is not run again.
    """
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
    except BrokenExecutor as error:
        raise TrainingError(
            "A training process was killed, most likely for lack of memory. "
            "Try again with fewer --jobs or a smaller recipe.batch."
        ) from error
    except OSError as error:
        raise unwritable(error.filename or scratch, error) from error
    return [msgspec.msgpack.decode(p.read_bytes(), type=Fitted) for p in saved.values()], busy_s


def _size(path: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
