"""Audacity label tracks and Raven selection tables."""

import itertools
import re
from pathlib import Path, PureWindowsPath

from ossicle.data.assemble import mark, some
from ossicle.data.dataset import Clip
from ossicle.data.labels import folders_near
from ossicle.data.locate import locate
from ossicle.data.tables import (
    TITLE_LINES,
    Table,
    check_size,
    key,
    parse_seconds,
    parse_table,
    read_bytes,
    read_text,
    read_times,
    split_lines,
)
from ossicle.errors import DataError

_RAVEN_LABELS = ("annotation", "label", "commonname", "class", "species")
_RAVEN_OTHERS = re.compile(
    r"selection|view|channel|(begin|end|delta|low|high|file).*|notes?|comments?|score|confidence|"
)
# Typed by hand, or saved again from a spreadsheet, a label track has another separator.
_AUDACITY_ROWS = (
    re.compile(r"([^\t]*)\t([^\t]*)(?:\t(.*))?"),
    re.compile(r"([^;]*);([^;]*);(.*)"),
    re.compile(r"([\d.]+),([\d.]+),(\D.*|\d+)"),
    re.compile(r"(\d+[.,]\d+) +(\d+[.,]\d+)(?: +(.*))?"),
)
_IGNORED = re.compile(r'[\s,;"]*(?:[\\#].*)?', re.DOTALL)  # empty, frequencies, or a comment


def _is_raven_header(keys: set[str]) -> bool:
    return keys >= {"begintimes", "endtimes"}


def _head(path: Path) -> list[str]:
    # Only a glance, so that notes in any encoding can be told from annotations, which are then
    # read strictly. NUL is every other byte of UTF-16.
    text = read_bytes(path, at_most=16_384).decode("ascii", errors="ignore").replace("\0", "")
    return list(itertools.islice(split_lines(text), TITLE_LINES))


def is_blank(path: Path) -> bool:
    return not "".join(_head(path)).strip()


def is_annotation(path: Path) -> bool:
    """Whether a text file holds marks, or a Raven header, rather than someone's notes."""
    head = _head(path)
    is_raven = any(_is_raven_header(set(map(key, re.split("[\t,;|]", line)))) for line in head)
    return is_raven or any(map(_audacity_cells, head))


def read_annotation(path: Path, recording: Path | None) -> list[Clip] | None:
    """The marks in a file that lies beside `recording`.

    None if there is no such recording, and the file names none that exists.
    """
    text = read_text(path)
    if table := parse_table(path, text, _is_raven_header):
        return _raven(table, recording)
    return None if recording is None else _audacity(path, text, recording)


def _audacity_cells(line: str) -> tuple[str, str, str] | None:
    """Start, end and label, if the line starts as a label does."""
    line = line.strip(" \r\n")
    for pattern in _AUDACITY_ROWS:
        if match := pattern.fullmatch(line):
            start, end, label = (_unquoted(cell or "") for cell in match.groups())
            if parse_seconds(start.lstrip("-")) is None:
                continue
            if match[3] is None and parse_seconds(end) is None:  # the old form: a time and a text
                return (start, start, end) if re.fullmatch(r"\d+[.,]\d+", start) else None
            if re.match(r"-?[\d.,]", end):
                return start, end, label
    return None


def _has_a_time(line: str) -> bool:
    cells = re.split("[\t;]", line, maxsplit=2)
    return len(cells) > 1 and any(parse_seconds(cell.strip()) is not None for cell in cells[:2])


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _audacity(path: Path, text: str, recording: Path) -> list[Clip]:
    rows: dict[int, tuple[str, str, str]] = {}
    for number, line in enumerate(split_lines(text), start=1):
        if cells := _audacity_cells(line):
            rows[number] = cells
            check_size(path, len(rows))
        elif not _IGNORED.fullmatch(line) and (rows or _has_a_time(line)):  # else it is a title
            raise DataError(
                f"{path}, line {number}: {line.strip()[:40]!r} is not a label. "
                "Write a start, an end and a text, with tabs between them."
            )
    starts, ends = read_times(
        path,
        list(rows),
        # Audacity lets a label begin before the recording does.
        ["0" if start.startswith("-") else start for start, _, _ in rows.values()],
        [end for _, end, _ in rows.values()],
    )
    return [
        mark(recording, label, start, end, where=f"{path}, line {number}")
        for (number, (_, _, label)), start, end in zip(rows.items(), starts, ends, strict=True)
    ]


def _raven(table: Table, recording: Path | None) -> list[Clip] | None:
    names = table.column("beginpath" if any(table.column("beginpath")) else "beginfile")
    times = table.times(*map(table.column, ("begintimes", "endtimes", "fileoffsets")))
    several = len(set(names) - {""}) > 1
    if several and not (all(names) and None not in times[2]):
        raise DataError(
            f"{table.path}: covers several recordings, but does not place every selection in one. "
            'In Raven, add the measurements "Begin Path" and "File Offset (s)", and save it again.'
        )
    paths: dict[str, Path] | None
    if recording is not None and not several:
        paths = dict.fromkeys(names, recording)
    else:
        paths = _raven_files(table, names) if all(names) else None
    if paths is None:
        return None
    clips = []
    for (line, _), name, label, begin, end, offset in zip(
        table.rows, names, _raven_labels(table), *times, strict=True
    ):
        # Begin and End run on across all the files of a table; only the offset is within the file.
        if offset is not None and begin is not None and end is not None and offset != begin:
            begin, end = offset, round(offset + end - begin, 9)
        clips.append(mark(paths[name], label, begin, end, where=f"{table.path}, line {line}"))
    return clips


def _raven_files(table: Table, names: list[str]) -> dict[str, Path] | None:
    if paths := locate(names, folders_near(table.path)):
        return paths
    bare = {name: PureWindowsPath(name).name for name in names}
    beside = locate(bare.values(), [table.path.parent])
    if beside is None or len(beside) < len(bare):
        return None
    return {name: beside[bare[name]] for name in bare}


def _raven_labels(table: Table) -> list[str]:
    """The label column is the user's own: a well-known one, or else the only one they added."""
    filled = {
        title: cells
        for index, title in enumerate(table.header)
        if not _RAVEN_OTHERS.fullmatch(key(title))
        and any(cells := [row[index] for _, row in table.rows])
    }
    known = {key(title): cells for title, cells in filled.items()}
    for name in _RAVEN_LABELS:
        if name in known:
            return known[name]
    # Raven's measurements have their unit in brackets.
    added = {title: cells for title, cells in filled.items() if not title.endswith(")")}
    if len(added) > 1:
        raise DataError(
            f"{table.path}: the columns {some(added)} could each hold the labels. "
            "Name the right one 'Annotation'."
        )
    return next(iter(added.values()), [""] * len(table.rows))
