"""Let one stage of a pipeline work on another core, a little ahead of the next."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_AHEAD = 6


def ahead(items: Iterable[T]) -> Iterator[T]:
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
