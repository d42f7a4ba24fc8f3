"""Events as they happen, and a word on the state of the input."""

import contextlib
import itertools
import math
import queue
import threading
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from datetime import datetime
from typing import Any, Literal

import msgspec
import numpy as np

from ossicle.audio.blocks import Block
from ossicle.audio.frontend import Frames
from ossicle.audio.live import Status
from ossicle.runtime.events import Tracker

SILENCE_S = 3.0
UNKNOWN_S = 30.0
_SILENT = 1e-7  # under the last bit of 24
_LEVEL_CHANGE_DB = 10.0  # makes unknown sound worth a second mention
_HICCUP_S = 0.25  # a loss shorter than this is within the error of measuring it
_BACKLOG = 256  # lines; a reader that falls further behind holds up the input

State = Literal["lost", "resumed", "silent", "sound", "unknown"]


class Notice(msgspec.Struct, frozen=True, kw_only=True):
    """One line of `listen`. Times are seconds from the first sample, lost sound included."""

    kind: Literal["start", "end", "status"]
    path: str  # the source, with no password
    start: float
    end: float | None = None  # in an "end" alone
    label: str | None = None  # in a "start" or an "end", as is the score
    score: float | None = None
    status: State | None = None
    message: str | None = None
    clock: datetime  # when this was noticed, by the computer's clock


class Listener:
    """Works on a thread of its own, so that a status gets out while the model waits for sound."""

    def __init__(
        self,
        tracker: Tracker,
        hear: Callable[[Iterable[Block]], Iterable[Frames]],
        name: str,
        classes: Collection[str],
    ) -> None:
        """Only `classes` get lines, but the sound of the others is not unknown."""
        self._tracker, self._hear, self._name, self._classes = tracker, hear, name, classes
        self._notices: queue.Queue[Notice | BaseException | None] = queue.Queue(_BACKLOG)
        self._now_s = 0.0
        self._owed_s = 0.0  # lost in hiccups, and not yet counted in `_now_s`
        self._open = 0  # events
        self._silent_s = 0.0
        self._unknown_s = self._energy = 0.0  # of the sound since the last event or status
        self._reported_db: float | None = None

    def run(self, items: Iterator[Block | Status], stop: threading.Event) -> Generator[Notice]:
        """`items` must end soon after `stop` is set."""
        thread = threading.Thread(target=self._work, args=(items,), daemon=True)
        thread.start()
        try:
            while True:
                try:  # with a timeout, or Windows would not deliver Ctrl-C
                    notice = self._notices.get(timeout=1)
                except queue.Empty:
                    continue
                if notice is None:
                    return
                if isinstance(notice, BaseException):
                    raise notice
                yield notice
        finally:
            stop.set()
            while thread.is_alive():
                with contextlib.suppress(queue.Empty):
                    self._notices.get(timeout=0.01)

    def _work(self, items: Iterator[Block | Status]) -> None:
        failure: list[Exception] = []

        def until_failure() -> Iterator[Block | Status]:
            try:
                yield from items
            except Exception as error:  # raised again once the open events are closed
                failure.append(error)

        try:
            source = until_failure()
            while (first := next(source, None)) is not None:
                if isinstance(first, Status):
                    self._interrupted(first)
                else:
                    self._follow(self._unbroken(first, source))
        except Exception as error:
            failure.append(error)
        self._notices.put(failure[0] if failure else None)

    def _follow(self, blocks: Iterator[Block]) -> None:
        changes = self._tracker.follow(self._hear(blocks), offset_s=self._now_s, eager=True)
        for kind, event in changes:
            self._open += 1 if kind == "start" else -1
            self._reported_db = None
            if event.label not in self._classes:
                continue
            end = event.end if kind == "end" else None
            self._put(kind=kind, start=event.start, end=end, label=event.label, score=event.score)

    def _unbroken(self, first: Block, items: Iterator[Block | Status]) -> Iterator[Block]:
        """Blocks up to a loss of sound. A delay that lost none must not cut an event in two."""
        for item in itertools.chain([first], items):
            if isinstance(item, Block):
                self._watch(item)
                yield item
            elif self._interrupted(item):
                return

    def _interrupted(self, status: Status) -> bool:
        """Pass on a status, and say whether sound was lost."""
        self._owed_s += status.lost_s
        lost = self._owed_s > _HICCUP_S
        if lost:
            self._now_s, self._owed_s = self._now_s + self._owed_s, 0.0
        self._status(status.kind, status.text, self._now_s)
        return lost

    def _watch(self, block: Block) -> None:
        length_s = len(block.samples) / block.rate_hz
        power = float(np.dot(block.samples, block.samples)) / max(1, len(block.samples))
        silent, before_s = power < _SILENT**2, self._silent_s
        self._silent_s = before_s + length_s if silent else 0.0
        if before_s < SILENCE_S <= self._silent_s:
            text = "The input is digital silence. Check the microphone, and that it is not muted."
            self._status("silent", text, self._now_s - before_s)
        elif before_s >= SILENCE_S > self._silent_s:
            self._status("sound", f"Sound is back after {before_s:.0f} s of silence.", self._now_s)
        self._now_s += length_s
        if self._open or self._silent_s >= SILENCE_S:
            self._unknown_s = self._energy = 0.0
            return
        self._unknown_s, self._energy = self._unknown_s + length_s, self._energy + power * length_s
        if self._unknown_s >= UNKNOWN_S:
            level_db = 10 * math.log10(self._energy / self._unknown_s + _SILENT**2)
            if self._reported_db is None or abs(level_db - self._reported_db) >= _LEVEL_CHANGE_DB:
                text = f"{UNKNOWN_S:.0f} s of sound with no event, at {level_db:.0f} dBFS."
                self._status("unknown", text, self._now_s - self._unknown_s)
                self._reported_db = level_db
            self._unknown_s = self._energy = 0.0

    def _status(self, state: State, text: str, at_s: float) -> None:
        self._put(kind="status", start=round(max(at_s, 0), 3), status=state, message=text)

    def _put(self, **fields: Any) -> None:
        self._notices.put(Notice(path=self._name, clock=datetime.now().astimezone(), **fields))
