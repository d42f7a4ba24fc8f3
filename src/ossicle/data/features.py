"""Log-mel features, computed once and cached by content and settings.

An entry holds float32 frames, then its `Facts` as JSON, then that JSON's length in four bytes.
"""

import contextlib
import hashlib
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from ossicle import parallel
from ossicle.audio.arrays import is_array, read_array
from ossicle.audio.blocks import Block
from ossicle.audio.decode import read_blocks
from ossicle.audio.frontend import Frames, log_mel
from ossicle.audio.mixing import Probe
from ossicle.config import Frontend
from ossicle.data.cache import SUFFIX, cache_folder
from ossicle.errors import AudioError
from ossicle.files import replacing
from ossicle.progress import Note, Progress, Step, silent

_VERSION = 1  # raise it when decoding or the front end gives other values than before
_ELSEWHERE = "repeat the command, or set OSSICLE_CACHE to a folder on another disk"


class Facts(msgspec.Struct, kw_only=True):
    """What was learnt about a recording while reading it."""

    frames: int = 0
    bands: int = 0
    seconds: float = 0.0
    rate_hz: int = 0  # 0 for an array
    channels: int = 0
    peak: float = 0.0
    clipped_share: float = 0.0  # of the samples are at full scale
    digest: str = ""  # of the decoded sound, so that a WAV and its FLAC have the same
    file_digest: str = ""  # of its bytes, since processors decode a lossy file to other bits
    warnings: list[str] = []


class Stretch(msgspec.Struct, frozen=True):
    """Frames in the cache. Only those that are read come into memory."""

    file: str
    bands: int
    first: int
    frames: int

    def part(self, start: int, stop: int) -> Stretch:
        """At least one frame, whatever is asked for."""
        start = min(max(start, 0), self.frames - 1)
        frames = min(max(stop - start, 1), self.frames - start)
        return Stretch(self.file, self.bands, self.first + start, frames)

    def read(self) -> Frames:
        # `np.memmap` is slow enough to open that a batch of crops would feel it.
        with open(self.file, "rb", buffering=0) as file:  # noqa: PTH123
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        count, offset = self.frames * self.bands, self.first * self.bands * 4
        return np.frombuffer(mapped, np.float32, count, offset).reshape(-1, self.bands)

    def blocks(self) -> Iterator[Frames]:
        return (self.part(start, start + 4096).read() for start in range(0, self.frames, 4096))


class Recording(msgspec.Struct, frozen=True):
    facts: Facts
    stretch: Stretch


def cached(key: bytes, make: Callable[[Facts], Iterable[Frames]], folder: Path) -> Recording:
    """The entry for `key`. If there is none, `make` yields its frames and fills in its facts."""
    path = folder / f"{hashlib.sha256(b'%d' % _VERSION + key).hexdigest()[:40]}{SUFFIX}"
    facts = _read_facts(path)
    if facts is None:
        facts = Facts()
        with replacing(path, _ELSEWHERE) as temporary, temporary.open("wb") as file:
            for frames in make(facts):
                file.write(frames.tobytes())
                facts.frames, facts.bands = facts.frames + len(frames), frames.shape[1]
            trailer = msgspec.json.encode(facts)
            file.write(trailer + len(trailer).to_bytes(4))
    return Recording(facts, Stretch(str(path), facts.bands, 0, facts.frames))


def extract(path: Path, frontend: Frontend, folder: Path) -> Recording:
    """One file's features. An array is taken as it is."""
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror}. Check the path.") from error
    make = _from_array if is_array(path) else _from_audio
    key = content + msgspec.json.encode(frontend)
    recording = cached(key, lambda facts: make(path, frontend, facts), folder)
    recording.facts.file_digest = content.hex()[:24]
    return recording


def extract_all(
    paths: Sequence[Path],
    frontend: Frontend,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> dict[Path, Recording | AudioError]:
    """Each distinct file's features, or why it has none."""
    folder, distinct = cache_folder(), list(dict.fromkeys(paths))

    def attempt(path: Path) -> Recording | AudioError:
        try:
            return extract(path, frontend, folder)
        except AudioError as error:
            return error

    results = {}
    with parallel.threads(jobs) as pool:
        for path, result in zip(distinct, pool.map(attempt, distinct), strict=True):
            results[path] = result
            progress(Step("Reading", len(results), len(distinct)))
    return results


def _read_facts(path: Path) -> Facts | None:
    """None if the entry is missing, or was damaged by something other than us."""
    with contextlib.suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        size = int.from_bytes(file.read(4))
        end = file.seek(-4 - size, os.SEEK_END)
        facts = msgspec.json.decode(file.read(size), type=Facts)
        os.utime(path)
        return facts if end == facts.frames * facts.bands * 4 else None
    return None


def _from_array(path: Path, frontend: Frontend, facts: Facts) -> Iterator[Frames]:
    frames = np.ascontiguousarray(read_array(path))
    facts.seconds = len(frames) * frontend.array_step_s
    facts.digest = hashlib.sha256(frames.data).hexdigest()[:24]
    yield frames


def _from_audio(path: Path, frontend: Frontend, facts: Facts) -> Iterator[Frames]:
    probe, digest = Probe(), hashlib.sha256()

    def keep_warning(update: Step | Note) -> None:
        if isinstance(update, Note):  # without the name: a copy elsewhere shares this entry
            facts.warnings.append(update.text.removeprefix(f"{path}: "))

    def observed() -> Iterator[Block]:
        for block in read_blocks(path, progress=keep_warning, probe=probe):
            digest.update(block.samples.tobytes())
            facts.seconds += len(block.samples) / block.rate_hz
            facts.rate_hz = block.rate_hz
            facts.peak = max(facts.peak, float(np.abs(block.samples).max(initial=0)))
            yield block

    yield from log_mel(observed(), frontend)
    facts.digest = digest.hexdigest()[:24]
    facts.channels, facts.clipped_share = probe.channels, probe.clipped / max(probe.samples, 1)
