"""Finding the files that a table names, though it was written on another computer."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath


def fold(name: str) -> str:
    """A name without its letter case and Unicode form, as Windows and macOS compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def locate(names: Iterable[str], folders: Sequence[Path]) -> dict[str, Path] | None:
    """Each name's path from the first of `folders` that holds any of them; None if none does.

    One folder serves the whole table, so a missing file is never taken for a namesake elsewhere.
    """
    distinct = dict.fromkeys(names)
    for folder in folders:
        finder = _Finder(folder)
        found = {name: finder.find(name) for name in distinct}
        if any(found.values()):
            return {name: path or folder / _slashed(name) for name, path in found.items()}
    return None


def _slashed(name: str) -> str:
    return name.replace("\\", "/").replace("\0", "\ufffd")


class _Finder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._moved_from: tuple[str, ...] | None = None

    def find(self, name: str) -> Path | None:
        path = self._folder / _slashed(name)
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            return path
        written = PureWindowsPath(name)
        if not written.root:
            return self._loosely(written.parts)
        # An absolute path from before the folder was moved. Its tail is still right, and the same
        # head must come off every path, or two sites' files of one name would become one.
        for cut in range(1, len(written.parts)):
            head, tail = written.parts[:cut], written.parts[cut:]
            if self._moved_from in (None, head) and (found := self._loosely(tail)):
                self._moved_from = head
                return found
        return None

    def _loosely(self, parts: Sequence[str]) -> Path | None:
        path = self._folder
        for part in parts:
            spellings = [part] if part == ".." else self._listing(path).get(fold(part), [])
            if part not in spellings and len(spellings) != 1:
                return None
            path /= part if part in spellings else spellings[0]
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                for entry in folder.iterdir():
                    listing.setdefault(fold(entry.name), []).append(entry.name)
            except OSError:
                return listing
        return self._listings[folder]
