"""Analyse files on this machine's cores or on a cluster, and give their results in order."""

import contextlib
import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future

from msgspec.structs import replace

from ossicle import parallel
from ossicle.errors import OssicleError
from ossicle.progress import Note, Progress, Step
from ossicle.runtime.analysis import Analysed, Analysis, Input

Results = Generator[tuple[Analysed, Input]]
Spread = Callable[[Analysis, Sequence[Input], Progress], Results]

_IN_FLIGHT = 512  # tasks: enough that the other cores go on while one is held up by a long file
# A fifth or so of a short clip's time holds the interpreter lock, which keeps two threads to 1.4
# times one. Processes have no such limit, but take as long to start as these files to analyse.
_FILES_A_PROCESS = 400
# Sending a task costs about as much as analysing a short clip, so those travel together.
_BATCH_FILES, _BATCH_BYTES = 32, 8_000_000


@contextlib.contextmanager
def workers(files: int, jobs: int | None, scheduler: str | None) -> Iterator[Spread]:
    """What suits so many files. A cluster that does not answer is an error at once."""
    cores = parallel.core_count(jobs)
    if scheduler:
        with parallel.cluster(scheduler) as executor:
            yield functools.partial(_in_batches, executor)
    elif (processes := min(cores, files // _FILES_A_PROCESS)) > 1:
        with parallel.processes(processes) as executor:
            yield functools.partial(_in_batches, executor)
    else:
        with parallel.threads(cores) as executor:
            yield functools.partial(_on_threads, executor, cores)


def _on_threads(
    executor: Executor, cores: int, analysis: Analysis, files: Sequence[Input], progress: Progress
) -> Results:
    closed = threading.Event()

    def watch(step: Step | Note) -> None:
        if closed.is_set():  # or Ctrl-C would wait for the end of a night's recording
            raise CancelledError
        if len(files) == 1:
            progress(step)

    def work(file: Input) -> list[Analysed]:
        return [analysis.run(file, max(1, cores // len(files)), watch)]

    try:
        yield from _in_order((executor.submit(work, file) for file in files), files, progress)
    finally:
        closed.set()


def _in_batches(
    executor: Executor, analysis: Analysis, files: Sequence[Input], progress: Progress
) -> Results:
    tasks = (executor.submit(_run_batch, analysis, batch) for batch in _batches(files))
    try:
        yield from _in_order(tasks, files, progress)
    except OssicleError:
        raise
    except Exception as error:  # The errors of Dask and of process pools share no narrower base.
        raise OssicleError(
            f"The workers gave no result ({type(error).__name__}: {error}). See that they are "
            "running and have this Ossicle, then go on with --resume."
        ) from error


def _in_order(
    tasks: Iterator[Future[list[Analysed]]], files: Sequence[Input], progress: Progress
) -> Results:
    waiting, count = deque(itertools.islice(tasks, _IN_FLIGHT)), 0
    while waiting:
        for done in waiting.popleft().result():
            count += 1
            progress(Step("Analysing", count, len(files)))
            yield done, files[count - 1]
        waiting.extend(itertools.islice(tasks, 1))


def _batches(files: Sequence[Input]) -> Iterator[list[Input]]:
    """With absolute paths, since a worker has a working folder of its own."""
    batch, size = [], 0
    for file in files:
        batch.append(replace(file, place=file.place.absolute()))
        with contextlib.suppress(OSError):  # the worker will say what is wrong
            size += file.place.stat().st_size
        if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _run_batch(analysis: Analysis, batch: Sequence[Input]) -> list[Analysed]:
    return [analysis.run(file) for file in batch]
