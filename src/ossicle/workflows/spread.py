"""Analyse files on an executor, and give their results in order."""

import contextlib
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, Executor, Future

from msgspec.structs import replace

from ossicle.errors import OssicleError
from ossicle.progress import Note, Progress, Step
from ossicle.runtime.analysis import Analysed, Analysis, Input

_IN_FLIGHT = 512  # files: enough that the other cores go on while one is held up by a long one


def spread(
    analysis: Analysis,
    files: Sequence[Input],
    executor: Executor,
    *,
    cores: int | None,
    progress: Progress,
) -> Generator[tuple[Analysed, Input], None, None]:
    """`cores` is how many `executor` has on this machine, or None for a cluster."""
    closed = threading.Event()
    waiting: deque[Future[Analysed]] = deque()

    def watch(step: Step | Note) -> None:
        if closed.is_set():  # or Ctrl-C would wait for the end of a night's recording
            raise CancelledError
        if len(files) == 1:
            progress(step)

    def submit(file: Input) -> Future[Analysed]:
        if cores is None:
            return executor.submit(analysis.run, replace(file, place=file.place.absolute()))
        return executor.submit(analysis.run, file, max(1, cores // len(files)), watch)

    try:
        for index, file in enumerate(files):
            with _cluster_errors(file) if cores is None else contextlib.nullcontext():
                waiting.extend(map(submit, files[index + len(waiting) : index + _IN_FLIGHT]))
                done = waiting.popleft().result()
            progress(Step("Analysing", index + 1, len(files)))
            yield done, file
    finally:
        closed.set()


@contextlib.contextmanager
def _cluster_errors(file: Input) -> Generator[None, None, None]:
    try:
        yield
    except OssicleError:
        raise
    except Exception as error:  # Dask's errors share no narrower base.
        raise OssicleError(
            f"{file.path}: the cluster gave no result ({type(error).__name__}: {error}). "
            "See that it is running, with this Ossicle on every worker, then use --resume."
        ) from error
