"""Live sound -> mono blocks, with a word whenever the input is lost and when it is back."""

import contextlib
import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from ossicle.audio import sources
from ossicle.audio.blocks import Block
from ossicle.audio.mixing import Channels, mix
from ossicle.audio.sources import Connection, DroppedError, redacted
from ossicle.audio.wav import CUT_SHORT, Warn
from ossicle.errors import AudioError, SettingsError, require_extra
from ossicle.progress import Note, Progress, silent

__all__ = ["Status", "live_blocks", "redacted"]

_POLL_S = 0.2  # how soon a request to stop is seen
_SETTLE_S = 0.5  # for sound that was only held up to arrive, before the rest counts as lost
_RETRY_S, _MAX_RETRY_S = 0.25, 4.0
_BACKLOG = 120  # batches of a quarter of a second
_DRIFT = 1e-3  # the most by which a sound card's clock runs slow


class Status(msgspec.Struct, frozen=True):
    """A break in the input: "lost" when it is noticed, and "resumed" just before the next block.

    The time of a sample is the length of all earlier blocks plus every earlier `lost_s`.
    """

    kind: Literal["lost", "resumed"]
    text: str
    lost_s: float = 0.0


def live_blocks(
    source: str | None,
    *,
    rate_hz: int | None = None,
    channels: int = 1,
    channel: int | None = None,
    progress: Progress = silent,
    stop: threading.Event | None = None,
    stall_s: float = 3.0,
) -> Generator[Block | Status]:
    """Listen to a microphone (None, a name or a number), a stream's URL, or "-" for a pipe.

    `rate_hz` and `channels` describe raw 16-bit PCM in a pipe, or are asked of a microphone.
    A source that cannot be opened is an `AudioError`; one that worked is retried for ever. Input
    counts as lost once none has come for `stall_s`. The blocks end when a pipe does, or soon after
    `stop` is set, which is how a Ctrl-C handler lets everything downstream finish.
    """
    name = redacted(source)
    connect: Callable[[Warn], Connection]
    release_s = 2 * _POLL_S
    if source == "-":
        connect = partial(sources.read_pipe, rate_hz, channels)
    elif source is not None and "://" in source:
        connect = partial(sources.read_stream, source)
    elif source and os.path.isfile(source):  # noqa: PTH113
        raise SettingsError(f"{source}: is a file. Use `detect` for recordings.")
    else:
        require_extra("mic", "Listening to a microphone")
        release_s = 30  # PortAudio deadlocks if the program exits while a stream is still closing

        def connect(_: Warn) -> Connection:
            return sources.read_microphone(source, rate_hz, max(channels, channel or 1))

    feed = _Feed(connect, name, progress, stop or threading.Event())
    try:
        while True:
            yield from mix(feed.until_break(stall_s), name, channel)
            if feed.ended:
                return
            yield Status("lost", f"Input lost: {feed.cause}.")
            lost_s = feed.recover()
            if lost_s is None:
                return
            yield Status("resumed", f"Input is back; {lost_s:.1f} s of sound were lost.", lost_s)
    finally:
        feed.close(release_s)


class _Arrival(NamedTuple):
    batch: Channels
    at_s: float  # on the monotonic clock

    @property
    def length_s(self) -> float:
        return float(self.batch.samples.shape[1] / self.batch.rate_hz)


class _Feed:
    """Reads a source on a thread of its own, so that a stall is seen while it lasts."""

    def __init__(
        self,
        connect: Callable[[Warn], Connection],
        name: str,
        progress: Progress,
        stop: threading.Event,
    ) -> None:
        self.ended = False
        self.cause = ""  # of the last break
        self._name, self._progress, self._stop = name, progress, stop
        self._due_s = math.inf  # when the last sample was recorded, judged by the promptest batch
        self._held: deque[_Arrival | DroppedError] = deque()
        self._queue: queue.Queue[_Arrival | Note | Exception | None] = queue.Queue(_BACKLOG)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._pump, args=(connect,), daemon=True)
        self._thread.start()

    def until_break(self, stall_s: float) -> Iterator[Channels]:
        """Yield batches until the source stalls, drops or ends."""
        while True:
            wait_s = stall_s if self._due_s < math.inf else 2 * stall_s  # opening takes a while
            item = self._held.popleft() if self._held else self._next(wait_s)
            if not isinstance(item, _Arrival):
                self.cause = str(item or "no sound is arriving")
                return
            self._due_s = min(self._due_s + item.length_s * (1 + _DRIFT), item.at_s)
            yield item.batch

    def recover(self) -> float | None:
        """Wait for sound, and return the seconds lost; None if the source ends first."""
        while not self.ended:
            first = self._next(math.inf)
            if not isinstance(first, _Arrival):
                continue
            arrivals = [first]
            deadline_s = time.monotonic() + _SETTLE_S
            while isinstance(item := self._next(deadline_s - time.monotonic()), _Arrival):
                arrivals.append(item)
                if time.monotonic() > deadline_s or len(arrivals) > _BACKLOG:
                    break
            if isinstance(item, DroppedError) and len(arrivals) == 1:
                continue  # the last scrap of a connection that had stalled
            self._held.extend([*arrivals, item] if isinstance(item, DroppedError) else arrivals)
            heard_s = sum(arrival.length_s for arrival in arrivals)
            lost_s = max(0.0, arrivals[-1].at_s - heard_s - self._due_s)
            self._due_s += lost_s
            return lost_s
        return None

    def close(self, wait_s: float) -> None:
        """Release the source. A thread that waits on a silent one is left to end by itself."""
        self._closed.set()
        with contextlib.suppress(queue.Empty):
            while True:
                self._queue.get_nowait()
        self._thread.join(wait_s)

    def _next(self, wait_s: float) -> _Arrival | DroppedError | None:
        """The next batch or drop; None after `wait_s`, or at the end."""
        deadline_s = time.monotonic() + wait_s
        while not self.ended:
            if self._stop.is_set():
                self.ended = True
                break
            try:
                item = self._queue.get(timeout=min(max(deadline_s - time.monotonic(), 0), _POLL_S))
            except queue.Empty:
                if time.monotonic() >= deadline_s:
                    break
                continue
            if isinstance(item, _Arrival | DroppedError):
                return item
            if isinstance(item, Exception):
                raise item
            if item is None:
                self.ended = True
            else:
                self._progress(item)
        return None

    def _pump(self, connect: Callable[[Warn], Connection]) -> None:
        try:
            self._read(connect)
        except Exception as error:  # raised again on the listener's thread
            self._put(error)
        else:
            self._put(None)

    def _read(self, connect: Callable[[Warn], Connection]) -> None:
        heard, retry_s = False, _RETRY_S
        while True:
            try:
                with contextlib.closing(connect(self._warn)) as connection:
                    for batch in connection:
                        if self._closed.is_set():
                            return
                        if batch.samples.size:
                            heard, retry_s = True, _RETRY_S
                            self._put(_Arrival(batch, time.monotonic()))
            except DroppedError as error:
                if not heard:
                    raise AudioError(f"{self._name}: cannot be opened: {error}.") from None
                self._put(error)
            else:
                if not heard:
                    raise AudioError(
                        f"{self._name}: ended before any sound came. Check its source."
                    )
                return
            if self._closed.wait(retry_s):
                return
            retry_s = min(2 * retry_s, _MAX_RETRY_S)

    def _warn(self, problem: str) -> None:
        if problem != CUT_SHORT:  # which is how live sound always ends
            self._put(Note(f"{self._name}: {problem}", warning=True))

    def _put(self, item: _Arrival | Note | Exception | None) -> None:
        if not self._closed.is_set():
            self._queue.put(item)
