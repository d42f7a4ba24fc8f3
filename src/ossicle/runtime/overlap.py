"""Several cores for one recording: each stage works a little ahead of the next."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ossicle.audio.blocks import Block
from ossicle.audio.frontend import Frames, log_mel, resample
from ossicle.config import Frontend
from ossicle.parallel import core_count

T = TypeVar("T")

_AHEAD = 6


def overlapped_log_mel(
    blocks: Iterable[Block], frontend: Frontend, jobs: int | None
) -> Iterator[Frames]:
    """`log_mel`, to the last bit, on up to `jobs` cores, of which the caller keeps one."""
    if jobs == 1 or (cores := core_count(jobs)) == 1:
        return log_mel(blocks, frontend)
    rate_hz = frontend.sample_rate_hz
    chunks = _ahead(resample(_ahead(blocks) if cores > 3 else blocks, rate_hz))
    frames = log_mel((Block(chunk, rate_hz) for chunk in chunks), frontend)
    return _ahead(frames) if cores > 2 else frames


def _ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items, none of which may be None, made by a thread of their own."""
    source = iter(items)
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, source, None) for _ in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
