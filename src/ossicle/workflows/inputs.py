"""From the paths that a user gives to the recordings of an archive."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from ossicle.audio.find import find_audio
from ossicle.errors import AudioError
from ossicle.runtime.analysis import Analysed, Input


def find_inputs(paths: Sequence[Path]) -> tuple[list[Input], list[Analysed]]:
    """Each recording once, in the order given, and a failure for each folder that has none."""
    files: dict[str, Path] = {}
    failures, folders = [], []
    for path in paths:
        is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises for a name too long)
        folders.append(_parts(path) if is_folder else _parts(path)[:-1])
        try:
            found = find_audio(path) if is_folder else [path]
            if not found:
                raise AudioError(f"{path}: holds no recordings. Check the path.")
        except AudioError as error:
            failures.append(Analysed(path=str(path), error=str(error)))
            continue
        for file in found:
            files.setdefault(absolute(file), file)
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    names = _distinct([PurePath(*_parts(file)[depth:]) for file in files.values()])
    pairs = zip(files.values(), names, strict=True)
    return [Input(str(file), file, name) for file, name in pairs], failures


def absolute(path: str | Path) -> str:
    """One spelling of a path, whatever the working folder. Links keep the names that they have."""
    return os.path.abspath(path)  # noqa: PTH100


def _parts(path: Path) -> tuple[str, ...]:
    """With a drive as a plain folder, for inputs that lie on several."""
    root, *rest = PurePath(absolute(path)).parts
    return ("".join(filter(str.isalnum, root)), *rest)


def _distinct(paths: Sequence[PurePath]) -> list[PurePath]:
    """Without their extensions, but for those such as a.wav and A.flac that would then clash."""

    def key(path: PurePath) -> str:
        return unicodedata.normalize("NFC", str(path)).casefold()

    stems = [path.parent / path.stem for path in paths]
    taken = Counter(map(key, stems)) + Counter(key(path) for path in paths if path.suffix)
    return [
        stem if taken[key(stem)] == 1 else path for stem, path in zip(stems, paths, strict=True)
    ]
