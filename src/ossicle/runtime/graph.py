"""Slide the exported graph over any number of frames, in bounded memory."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames
from ossicle.errors import ModelError
from ossicle.runtime.modelfile import open_graph, read_info

Logits = NDArray[np.float32]

BLOCK_FRAMES = 2048  # few enough to stay in the cache, and many beside the overlap of blocks


class Windows(NamedTuple):
    """Consecutive windows of one recording. Step `i` is centred on `i * info.step_s` seconds."""

    starts: NDArray[np.int64]  # (windows,), in steps from the start of the recording
    steps: int  # their length: less than was asked for only if the recording is shorter
    logits: Logits  # (windows, outputs)
    # (windows, outputs, bands of the trunk, steps): each place's share of each logit, which the
    # shares and a bias add up to. None for a pyramid.
    evidence: NDArray[np.float32] | None
    frames: Frames  # all that these windows see, and perhaps more
    first_frame: int  # the place of `frames` in the recording


class Graph:
    """A loaded model file. Threads may share it."""

    def __init__(self, content: bytes, *, name: Path) -> None:
        self.name, self.content = name, content
        self._session = open_graph(content, name=name)
        self.info = read_info(self._session.get_modelmeta().custom_metadata_map, name=name)

    def __reduce__(self) -> tuple[Callable[[bytes, Path], Graph], tuple[bytes, Path]]:
        """A cluster's worker gets the model with each file, and opens it once."""
        return _reopen, (self.content, self.name)

    def scan(
        self, frames: Iterable[Frames], *, steps: int, hop: int, eager: bool = False
    ) -> Iterator[Windows]:
        """Score windows of `steps` steps, one every `hop`, and a last one that ends at the end.

        The result does not depend on how `frames` is cut. `eager` scores each window as soon as
        its frames are there, for live input.
        """
        stride = self.info.stride_frames
        margin = -(-self.info.reach_frames // stride)
        parts: list[Frames] = []
        origin = start = total = 0  # the step at which `parts` begins; the next window; all frames
        for part in frames:
            parts.append(part)
            total += len(part)
            last = total // stride - margin - steps
            if last >= start and (eager or (last - start) * stride >= BLOCK_FRAMES):
                held = np.concatenate(parts)
                starts = np.arange(start, last + 1, hop)
                yield self._run(held, origin, starts, steps)
                start = int(starts[-1]) + hop
                keep = max(0, start - hop - margin)
                parts, origin = [held[(keep - origin) * stride :]], keep
        total_steps = max(1, total // stride) if self.info.whole_steps else -(-total // stride)
        last = max(0, total_steps - steps)
        if total and last > start - hop:
            starts = np.append(np.arange(start, last, hop), last)
            yield self._run(np.concatenate(parts), origin, starts, min(steps, total_steps))

    def _run(self, frames: Frames, origin: int, starts: NDArray[np.int64], steps: int) -> Windows:
        info = self.info
        inputs = {
            "frames": at_least(frames, info.stride_frames),
            "starts": starts - origin,
            "steps": np.array(steps, np.int64),
        }
        try:
            logits, *rest = self._session.run(None, inputs)
            logits = logits.reshape(len(starts), len(info.classes) + info.background)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(
                f"{self.name}: its graph does not fit its metadata. Train it again."
            ) from error
        steps, evidence = (rest[0].shape[-1], rest[0]) if rest else (steps, None)
        return Windows(starts, steps, logits, evidence, frames, origin * info.stride_frames)


@functools.lru_cache(2)
def _reopen(content: bytes, name: Path) -> Graph:
    return Graph(content, name=name)


def at_least(frames: Frames, count: int) -> Frames:
    """Repeat a clip that is too short to make even one step."""
    return frames if len(frames) >= count else frames[np.arange(count) % len(frames)]
