"""The hidden file beside the results of `predict` and `detect` that says what was written."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ossicle.errors import OutputError
from ossicle.files import to_json
from ossicle.workflows.inputs import absolute

_OF_A_FOLDER = ".status.ossicle"


class Head(msgspec.Struct, frozen=True):
    """The first line."""

    fingerprint: str
    earlier: list[str]  # files for single recordings that runs before this one wrote,
    replacing: list[str]  # and those of them that this one was told to replace


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """The line for one recording."""

    key: str
    version: tuple[int, int]  # the recording's size and time of change
    path: str
    status: str
    seconds: float
    rows: int
    message: str
    file: str  # its own results, if it has a file to itself
    size: int  # otherwise the length of the common file with its rows,
    checksum: int  # and the CRC of so much of it


def journal_of(output: Path, *, mirrored: bool) -> Path:
    return output / _OF_A_FOLDER if mirrored else output.with_name(f".{output.name}.ossicle")


def lines(*items: Head | Entry) -> bytes:
    return b"".join(to_json(item) + b"\n" for item in items)


def read_journal(path: Path) -> tuple[Head | None, list[Entry]]:
    if not path.is_file():
        return None, []
    try:
        # What follows the last line break was cut short.
        head, *entries = map(json.loads, path.read_bytes().split(b"\n")[:-1])
        return msgspec.convert(head, Head), msgspec.convert(entries, list[Entry])
    except ValueError as error:
        raise OutputError(f"{path}: is damaged. Write the results somewhere else.") from error


def own_files(head: Head | None, entries: Iterable[Entry]) -> set[str]:
    """The files for single recordings that were written below a journal's folder."""
    return {*(head.earlier if head else ()), *(entry.file for entry in entries)} - {""}


def not_ours(paths: Iterable[Path]) -> list[Path]:
    """Those of `paths` that exist, though no run wrote them, singly or into a folder above."""
    below = functools.cache(lambda folder: own_files(*read_journal(folder / _OF_A_FOLDER)))

    def is_ours(path: Path) -> bool:
        return journal_of(path, mirrored=False).is_file() or any(
            path.relative_to(folder).as_posix() in below(folder) for folder in path.parents
        )

    return [path for path in paths if path.exists() and not is_ours(Path(absolute(path)))]
