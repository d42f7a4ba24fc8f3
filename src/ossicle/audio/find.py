"""The recordings in a folder, among whatever else people and their systems leave there."""

import os
import re
from collections import deque
from pathlib import Path

from ossicle.errors import AudioError, DataError

_AUDIO = (
    "3g2 3gp aac ac3 aif aifc aiff amr ape au bwf caf flac m4a m4b mka mp2 mp3 mpga oga ogg opus "
    "rf64 snd sph spx w64 wav wave weba wma wv"
)
_VIDEO = "avi m4v mkv mov mp4 mpeg mpg mts webm wmv"
EXTENSIONS = frozenset(f".{extension}" for extension in f"{_AUDIO} {_VIDEO} npy".split())

_LITTER = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "desktop.ini",
    "lost+found",
    "system volume information",
    "thumbs.db",
}
_SIGNATURE = re.compile(
    rb"(RIFF|RF64|BW64)....WAVE|riff\x2e\x91|FORM....AIF[FC]|fLaC|OggS\0|caff\0|ID3[\2-\4]|\.snd\0"
    rb"|#!AMR|....ftyp(M4A|mp4|iso|3gp)|\x1a\x45\xdf\xa3|\xff[\xe2\xe3\xf0-\xf3\xf8-\xfb]",
    re.DOTALL,
)


def find_audio(folder: Path) -> list[Path]:
    """Every recording and `.npy` array in `folder` and below it, sorted."""
    return [path for path in find_files(folder) if is_audio(path)]


def recordings_at(path: Path) -> list[Path]:
    """The file `path`, or the recordings in that folder, of which there must be some."""
    files = find_audio(path) if path.is_dir() else [path] * path.exists()
    if not files:
        raise DataError(f"{path}: no recordings there. Give a recording, or a folder of them.")
    return files


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left there by a system."""
    return name.startswith(".") or name.lower() in _LITTER


def is_audio(path: Path) -> bool:
    """Judge by the extension or, where there is none, by the first bytes."""
    suffix = path.suffix.lower()
    # "06.30.00" and "St. Kilda" have a dot, but no extension.
    if suffix[1:].isalnum() and not suffix[1:].isdigit():
        return suffix in EXTENSIONS
    try:
        with path.open("rb") as file:
            return _SIGNATURE.match(file.read(12)) is not None
    except OSError:
        return False


def find_files(folder: Path) -> list[Path]:
    """Every file in `folder` and below it, sorted, but for hidden ones and systems' litter.

    Links are followed, and each folder is listed once, by its direct path if it has one. A broken
    link is listed too, so that reading it reports the loss.
    """
    files: list[Path] = []
    # A link to a folder above is a loop as well: it would bring in all of that folder.
    seen = set(folder.resolve().parents)
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        try:
            if (real := current.resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            raise AudioError(f"{current}: cannot be listed: {error.strerror}.") from error
        for entry in entries:
            if is_litter(entry.name):
                continue
            path = current / entry.name
            if entry.is_symlink():
                if path.is_dir():
                    waiting.append(path)
                elif path.is_file() or not path.exists():
                    files.append(path)
            elif entry.is_dir():
                waiting.appendleft(path)
            elif entry.is_file():
                files.append(path)
    return sorted(files, key=lambda path: path.parts)
