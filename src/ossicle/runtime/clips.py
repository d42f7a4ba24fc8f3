"""Save each event's sound, in a folder for each label, as `train` reads them."""

import re
import wave
from collections.abc import Iterable
from pathlib import Path, PurePath
from urllib.parse import unquote

import numpy as np

from ossicle.audio.blocks import Block, Samples
from ossicle.audio.frontend import resample
from ossicle.files import replacing
from ossicle.runtime.events import Event

MARGIN_S = 0.25  # on either side, so that a soft attack or an echo is not cut off
LONGEST_S = 60.0

# What some file system forbids or drops, or what would hide a folder or climb out of one.
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]\Z|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z)).',
    re.IGNORECASE,
)
_TIMES = re.compile(r"_\d+\.\d+s-\d+\.\d+s\.wav$")


def folder_name(label: str) -> str:
    """`label`, with whatever cannot be in a folder's name written as in a URL."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label) or "%"


def folder_label(name: str) -> str:
    """The reverse of `folder_name`. A name that it would not write, such as "a%20b", stands."""
    label = unquote(name)
    return label if folder_name(label) == name else name


def save_clips(
    blocks: Iterable[Block], rate_hz: int, events: Iterable[Event], folder: Path, name: PurePath
) -> None:
    """Write `folder/label/name_12.30s-14.10s.wav` for `events`, which are in order of start."""
    chunks = resample(blocks, rate_hz)
    held: list[Samples] = []
    read = 0  # samples so far, of which `held` are the last
    labels, written = set(folder.glob("*/")), set()
    for event in events:
        first = max(0, round((event.start - MARGIN_S) * rate_hz))
        last = round((min(event.end, event.start + LONGEST_S) + MARGIN_S) * rate_hz)
        while read < last and (chunk := next(chunks, None)) is not None:
            read += len(chunk)
            held = [*held, chunk] if read > first else []
        samples = np.concatenate([np.empty(0, np.float32), *held])
        held = [samples[max(0, first - read + len(samples)) :]]
        own, file = (
            folder / folder_name(event.label),
            f"{name}_{event.start:.2f}s-{event.end:.2f}s.wav",
        )
        # Under another label from before, it was moved there by hand: that correction stands.
        if file in written or not any((other / file).exists() for other in labels - {own}):
            _write_wav(own / file, held[0][: last - first], rate_hz)
            written.add(file)


def clipped_recordings(folder: Path) -> set[PurePath]:
    """The names of the recordings of which `folder` holds clips, under any label."""
    inner = (PurePath(*path.relative_to(folder).parts[1:]) for path in folder.glob("*/**/*.wav"))
    return {PurePath(_TIMES.sub("", str(path))) for path in inner if _TIMES.search(path.name)}


def _write_wav(path: Path, samples: Samples, rate_hz: int) -> None:
    scale = 32768 / np.abs(samples).max(initial=1)  # floats may pass full scale
    with replacing(path) as temporary, temporary.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, rate_hz, len(samples), "NONE", ""))
        wav.writeframes((samples * scale).round().clip(max=32767).astype(np.int16).tobytes())
