"""Several cores for one recording: each stage works a little ahead of the next."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ossicle.audio.blocks import Block
from ossicle.audio.frontend import Frames, log_mel, log_mel_pieces
from ossicle.config import Frontend
from ossicle.parallel import core_count

_AHEAD = 12


def overlapped_log_mel(
    blocks: Iterable[Block], frontend: Frontend, jobs: int | None
) -> Iterator[Frames]:
    """`log_mel`, to the last bit, on up to `jobs` cores, of which the caller keeps one.

    The transform is the one stage that either neighbour can take on, so it evens out their work.
    """
    if jobs == 1 or (cores := core_count(jobs)) == 1:
        return log_mel(blocks, frontend)
    pieces = log_mel_pieces(_ahead(blocks) if cores > 3 else blocks, frontend)
    ready = _ahead(map(functools.cache, pieces), in_spare_time=lambda piece: piece())
    frames = (piece() for piece in ready)
    return _ahead(frames) if cores > 2 else frames


def _ahead[T](items: Iterable[T], in_spare_time: Callable[[T], object] = id) -> Iterator[T]:
    """The same items, none of which may be None, made by a thread of their own."""
    source, taken = iter(items), 0

    def make(number: int) -> T | None:
        item = next(source, None)
        if item is not None and number - taken > _AHEAD // 2:
            in_spare_time(item)
        return item

    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(make, number) for number in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(make, taken + _AHEAD))
            taken += 1
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
