"""Where parallel work runs: always behind `concurrent.futures.Executor`."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

from ossicle.errors import SettingsError, require_extra

# glibc otherwise gives each large tensor back to the system and faults it in again on every step.
# The thresholds belong to a whole process, so they are raised only in our own workers.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


def core_count(jobs: int | None) -> int:
    """The cores to use: those that this process may run on, but at most `jobs`."""
    if jobs is not None and jobs < 1:
        raise SettingsError(f"jobs must be at least 1, not {jobs}.")
    cores = os.process_cpu_count() or 1
    return min(cores, jobs or cores)


@contextlib.contextmanager
def threads(jobs: int | None) -> Iterator[Executor]:
    """For decoding and inference, whose libraries release the interpreter lock."""
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(core_count(jobs))
    with threadpool_limits(1, user_api="blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def processes(workers: int) -> Iterator[Executor]:
    """For training. Workers neither fork the caller nor import its `__main__`."""
    import loky

    pool = loky.get_reusable_executor(
        workers,
        timeout=30,
        env=_ALLOCATOR | _ONE_BLAS_THREAD,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
    )
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of a Dask scheduler. They must see the same files under the same paths."""
    require_extra("cluster", "--scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"{address}: no Dask scheduler answers there. Start one with `dask scheduler`."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop if it is killed."""
    import signal

    from loky import process_executor

    # loky takes 300 MB of growth for a leak, restarts the worker and warns; training needs more.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(0.2)
        os._exit(1)

    # On Windows a launcher may stand between the two, and a parent's id never changes.
    started_by = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
